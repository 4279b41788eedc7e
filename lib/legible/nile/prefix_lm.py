"""A generator made from an encoder, for languages that have no small pretrained one."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch

from legible.models.loading import pad


class PrefixLM(torch.nn.Module):
    """Reads its prompt in both directions, and writes on from left to right.

    It reads with the encoder's whole vocabulary, and writes only `vocabulary`, the tokens of its corpus:
    choosing among a multilingual model's 250,000 would cost more than all of its layers.
    """

    def __init__(self, encoder: Any, vocabulary: list[int]) -> None:
        super().__init__()
        self.encoder = encoder
        words = encoder.get_input_embeddings().weight
        self.vocabulary = torch.tensor(vocabulary, device=words.device)
        self.place_of = {token: place for place, token in enumerate(vocabulary)}
        width = encoder.config.hidden_size
        self.head = torch.nn.Sequential(
            torch.nn.Linear(width, width),
            torch.nn.GELU(),
            torch.nn.LayerNorm(width),
            torch.nn.Linear(width, len(vocabulary)),
        ).to(words.device)
        # RoBERTa's positions start after its padding token's number; BERT's start at 0.
        self.first_position = getattr(encoder.embeddings, "padding_idx", -1) + 1

    @torch.no_grad()
    def warm_start(self, targets: Sequence[list[int]]) -> None:
        """Starts the output layer from the encoder's own word vectors and the corpus's word counts."""
        words = self.encoder.get_input_embeddings().weight[self.vocabulary]
        seen = Counter(token for target in targets for token in target)
        counts = torch.tensor([seen[token] for token in self.place_of])
        self.head[-1].weight.copy_(torch.nn.functional.normalize(words - words.mean(0)))
        self.head[-1].bias.copy_((counts / counts.sum()).log())

    def _states(self, ids: torch.Tensor, visible: torch.Tensor, positions: torch.Tensor, **cache: Any) -> Any:
        bias = torch.where(visible, 0.0, -1e9)[:, None]
        positions = positions + self.first_position
        return self.encoder(
            input_ids=ids,
            attention_mask=bias,
            position_ids=positions,
            token_type_ids=torch.zeros_like(ids),
            **cache,
        )

    def summed_loss(self, sources: Sequence[list[int]], targets: Sequence[list[int]]) -> torch.Tensor:
        ids, real = pad([source + target[:-1] for source, target in zip(sources, targets, strict=True)], 0)
        place = torch.arange(ids.shape[1], device=ids.device)
        prompt = ids.new_tensor([len(source) for source in sources])[:, None]
        visible = (place < prompt)[:, None, :] | (place[None, :] <= place[:, None])
        states = self._states(ids, visible, place.expand_as(ids), use_cache=False)[0]
        wanted = ids.new_tensor([self.place_of[token] for target in targets for token in target])
        logits = self.head(states[(place >= prompt - 1) & real.bool()])
        return torch.nn.functional.cross_entropy(logits.float(), wanted, reduction="sum")

    @torch.no_grad()
    def write(self, sources: Sequence[list[int]], end: int, tokens: int) -> list[list[int]]:
        ids, real = pad(sources, 0, left=True)
        positions, cache, written = (real.cumsum(1) - 1).clamp(min=0), None, ids[:, :0]
        for _ in range(tokens):
            visible = real.bool()[:, None, :].expand(-1, ids.shape[1], -1)
            output = self._states(ids, visible, positions, cache=cache, use_cache=True)
            ids = self.vocabulary[self.head(output[0][:, -1:]).argmax(-1)]
            written = torch.cat([written, ids], dim=1)
            if (written == end).any(1).all():
                break
            cache, positions = output.cache, positions[:, -1:] + 1
            real = torch.cat([real, torch.ones_like(ids)], dim=1)
        return [row[: row.index(end)] if end in row else row for row in written.tolist()]

"""NILE's own kind of classifier: an encoder that reads its texts as one sequence, and is fine-tuned."""

from pathlib import Path

import pandas as pd
import torch

from legible.models.device import processes
from legible.models.loading import clip, load_encoder, load_tokenizer
from legible.nile.design import Design
from legible.nile.processors import LABEL_NAMES


class TunedEncoder(torch.nn.Module):
    def __init__(self, model: Path, design: Design) -> None:
        super().__init__()
        self.design, self.tokenizer = design, load_tokenizer(model)
        # On a processor, in bfloat16 and on short texts, the fused attention kernel is the slower one.
        attention = "eager" if processes().device.type == "cpu" else None
        self.encoder = load_encoder(model, design.layers, attn_implementation=attention)
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, 2, device=self.encoder.device)

    def clipped(self, texts: pd.Series) -> tuple[list[str], list[bool]]:
        return clip(self.tokenizer, texts, self.design.tokens)

    def forward(self, rows: pd.DataFrame) -> torch.Tensor:
        premises, hypotheses = rows["premise"].tolist(), rows["hypothesis"].tolist()
        if self.design.processor is None:
            return self._read(premises, hypotheses)
        pairs = [f"{p} {self.tokenizer.sep_token} {h}" for p, h in zip(premises, hypotheses, strict=True)]

        def encode(texts: list[str]) -> torch.Tensor:
            return self._read(pairs, texts) if "premise" in self.design.texts else self._read(texts)

        names = LABEL_NAMES[self.design.language]
        return self.design.processor(encode, rows["t_e"].tolist(), rows["t_c"].tolist(), names)

    def _read(self, *segments: list[str]) -> torch.Tensor:
        batch = self.tokenizer(*segments, padding=True, return_tensors="pt").to(self.encoder.device)
        mask = batch.attention_mask[..., None]
        return self.head((self.encoder(**batch)[0] * mask).sum(1) / mask.sum(1)).float()

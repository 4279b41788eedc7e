"""What each token of a vocabulary does to a readability score."""

from typing import Any

import torch

from legible.text import count_syllables

TRAITS = ("starts a word", "further syllables", "ends a sentence", "is a comma")
# About what each trait adds to the FRE of a short summary, in units of one syllable saved.
EASE = (0.35, -1.0, 1.0, 0.0)


def token_traits(tokenizer: Any, vocabulary: int) -> torch.Tensor:
    """A row for each token. The later pieces of a word have no traits, so that nothing pushes a name apart."""
    anchor = tokenizer("a", add_special_tokens=False).input_ids
    pairs = [[*anchor, token] for token in range(min(vocabulary, len(tokenizer)))]
    traits = torch.zeros(vocabulary, len(TRAITS))
    pieces = [
        text.lstrip().removeprefix("a") for text in tokenizer.batch_decode(pairs, skip_special_tokens=True)
    ]
    words = [piece[1:] if piece[:1] == " " and piece[1:2].isalpha() else "" for piece in pieces]
    traits[: len(pieces)] = torch.tensor(
        [
            [
                bool(word),
                min(count_syllables(word), 4) - 1 if word else 0,
                piece.strip() == ".",
                piece.strip() == ",",
            ]
            for piece, word in zip(pieces, words, strict=True)
        ]
    )
    return traits

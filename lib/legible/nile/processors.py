"""NILE's three explanation processors.

Each turns the explanations for entailment (`t_e`) and for contradiction (`t_c`) into those labels' scores.
`F` is the one shared encoder: it maps a list of texts to two numbers for each. Under `nile_ns` it also reads
each text's premise and hypothesis.
"""

from collections.abc import Callable

import torch

Encoder = Callable[[list[str]], torch.Tensor]
Processor = Callable[[Encoder, list[str], list[str], tuple[str, str]], torch.Tensor]

LABELS = ("entailment", "contradiction")
LABEL_NAMES = {"en": LABELS, "ko": ("수반", "모순")}
PAIR = ("premise", "hypothesis")
EXPLANATION_OF = {"entailment": "t_e", "contradiction": "t_c"}  # the columns of generated explanations


def independent(F: Encoder, t_e: list[str], t_c: list[str], names: tuple[str, str]) -> torch.Tensor:
    """A label is as good as its own explanation."""
    return torch.stack([F(t_e)[:, 0], F(t_c)[:, 0]], dim=1)


def aggregate(F: Encoder, t_e: list[str], t_c: list[str], names: tuple[str, str]) -> torch.Tensor:
    """A label gains from the evidence for its own explanation, and from the evidence against the other."""
    for_e, against_e = F(t_e).T
    for_c, against_c = F(t_c).T
    return torch.stack([torch.logaddexp(for_e, against_c), torch.logaddexp(for_c, against_e)], dim=1)


def append(F: Encoder, t_e: list[str], t_c: list[str], names: tuple[str, str]) -> torch.Tensor:
    """Both explanations in one sequence give both scores."""
    return F([f"{names[0]}: {e} {names[1]}: {c}" for e, c in zip(t_e, t_c, strict=True)])

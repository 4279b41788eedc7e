"""Which classifier is meant: what it reads, and how."""

from dataclasses import dataclass

from legible.nile.processors import Processor

PAIR, EXPLANATIONS = ("premise", "hypothesis"), ("t_e", "t_c")
READS = {
    "baseline": PAIR,
    "nile_ph": EXPLANATIONS,
    "nile_ns": PAIR + EXPLANATIONS,
    "nile": PAIR + EXPLANATIONS,
    "ours_baseline": PAIR,
    "ours": PAIR + EXPLANATIONS,
}


@dataclass(frozen=True)
class Design:
    variant: str
    processor: Processor | None
    language: str
    tokens: int  # for each of premise, hypothesis and the two explanations
    layers: int = 0  # a reader uses the encoder's first layers, and tuning trains its last; 0 is all
    frozen: bool = False  # a small reader on a frozen encoder, in place of a tuned one

    def __post_init__(self) -> None:
        if self.variant not in READS or (self.processor is None) != (READS[self.variant] == PAIR):
            raise ValueError(
                f"The variant is one of {', '.join(READS)}. All but the baselines take a processor."
            )

    @property
    def texts(self) -> tuple[str, ...]:
        return READS[self.variant]

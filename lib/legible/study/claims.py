"""The papers' claims, and the rule that gives each its verdict."""

import math
from typing import Any

import pandas as pd

from legible.data.published import CITATIONS
from legible.stats import Interval

PAPER = CITATIONS["ribeiro2023_control"]
STATEMENTS = {
    1: "Instructions control readability",
    2: "A score controls more finely than a category",
    3: "PPO improves control",
    4: "Lookahead controls best",
    5: "GFI and CLI move with FRE",
    6: "Control costs quality, most at the easiest level",
    7: "Easier summaries are less factual",
    8: "PPO keeps consistency and coherence best",
    9: "People find high-FRE summaries easier and less informative",
    10: "Every method controls better than a prompted general model",
    11: "Lookahead needs no training",
    12: "People find lookahead's summaries less informative than the instruction models'",
}
TALK = CITATIONS["yoon2022_nile"]
TALK_STATEMENTS = {
    1: "NS-Append is best, and beats the baseline",
    2: "PH falls far below the baseline in Korean, and much less so in English",
    3: "Word-for-word translation of figures of speech explains the Korean losses",
}
RE_ANALYSIS = "re-analysis only"
UNTESTABLE = "untestable at this scale"
WEAKEST_FIRST = ["not reproduced", UNTESTABLE, "inconclusive", RE_ANALYSIS, "reproduced"]


def verdict_on(ours: Interval, published: float) -> str:
    """Whether an effect points the published way, and could be at least half the published size."""
    near, far = sorted(bound * math.copysign(1, published) for bound in (ours.lo, ours.hi))
    if far < abs(published) / 2:
        return "not reproduced"
    return "reproduced" if near > 0 else "inconclusive"


def deciding_tests(tests: pd.DataFrame) -> pd.DataFrame:
    """One row for each claim. A claim holds only if all its parts do, so its weakest test decides it."""
    strength = tests["verdict"].map({verdict: place for place, verdict in enumerate(WEAKEST_FIRST)})
    # Version 0.1.0 named no training data and mixed our own systems in, so its rows all stay.
    earlier = tests.reindex(columns=["trained_on"])["trained_on"].isna()
    weakest = strength.fillna(0)[~earlier].groupby([tests["source"], tests["claim"]]).idxmin()
    return tests[earlier | tests.index.isin(weakest)]


def detectable(ours: Interval) -> float:
    """The smallest true effect whose 95% interval would exclude 0 four times in five, by the normal law."""
    standard_error = (ours.hi - ours.lo) / (2 * 1.96)
    return (1.96 + 0.84) * standard_error


def claim(
    number: int, measure: str, ours: Interval, verdict: str, published: float = math.nan, source: str = PAPER
) -> dict[str, Any]:
    """One test of a claim. `measure` says what `published` and `ours` are figures of."""
    return {
        "claim": number,
        "source": source,
        "statement": {PAPER: STATEMENTS, TALK: TALK_STATEMENTS}[source][number],
        "measure": measure,
        "published": published,
        "ours": ours.value,
        "lo": ours.lo,
        "hi": ours.hi,
        "verdict": verdict,
        "public_data": True,
    }

"""The paper's claims about controlling readability, each put to our systems' scores."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from legible.data.published import published
from legible.stats import Interval
from legible.study.claims import UNTESTABLE, claim, verdict_on
from legible.summaries.tables import correlation, easiest_less, paired_table

SCORE, PPO, LOOKAHEAD = "score_instruct", "score_instruct_ppo", "score_instruct_lookahead"
# Each of our own systems is held to the figure of the paper's system whose place it takes.
STANDS_FOR = {
    "steered_instruct": SCORE,
    "steered_instruct_ppo": PPO,
    "no_control_lookahead": LOOKAHEAD,
    "prompted": "gpt35",
}
LEAST_CONTROL = 0.2  # a system has control if the whole interval of its fre_r lies above this

# The claim, the measure, our figure, the published one, and the systems whose control it rests on.
_Test = tuple[int, str, Interval, float, list[str]]


def _published_levels() -> pd.DataFrame:
    levels = published("ribeiro2023_by_level").merge(published("ribeiro2023_factuality"), how="left")
    names = {"rouge_l": "rouge_lsum", "unieval_consistency": "consistency", "unieval_coherence": "coherence"}
    return levels.rename(columns=names).set_index(["system", "target"])


def _tests(scores: pd.DataFrame) -> Iterator[_Test]:
    levels = _published_levels()
    paper = (
        published("ribeiro2023_control").set_index("system").combine_first(levels.groupby("system").mean())
    )
    hardest, *middle, easiest = sorted(scores["target"].unique())

    def theirs(system: str, measure: str) -> float:
        return paper.loc[STANDS_FOR.get(system, system), measure]

    def follows(number: int, system: str, formula: str, needs: list[str]) -> _Test:
        measure = f"{formula}_r"
        return (
            number,
            f"{measure} of {system}",
            correlation(scores, system, formula),
            theirs(system, measure),
            needs,
        )

    def gap(number: int, measure: str, system: str, other: str, needs: list[str]) -> _Test:
        row = paired_table(scores, [(system, other)], (measure,)).iloc[0]
        ours, published_gap = (
            Interval(*row[["difference", "lo", "hi"]]),
            theirs(system, measure) - theirs(other, measure),
        )
        return number, f"{measure}: {system} less {other}", ours, published_gap, needs

    def at_easiest(number: int, measure: str, system: str, only_hardest: bool) -> _Test:
        own = levels.loc[STANDS_FOR.get(system, system), measure]
        ours = easiest_less(scores, system, measure, [hardest] if only_hardest else [hardest, *middle])
        published_gap = own[90] - (own[30] if only_hardest else own.drop(90).mean())
        others = "the hardest" if only_hardest else "the others"
        return (
            number,
            f"{measure} of {system}: the easiest target less {others}",
            ours,
            published_gap,
            [system],
        )

    for system in ("category_instruct", SCORE, "steered_instruct"):
        yield follows(1, system, "fre", [])
    yield gap(2, "fre_delta", SCORE, "category_instruct", [SCORE])
    for start in (SCORE, "steered_instruct"):
        yield gap(3, "fre_delta", f"{start}_ppo", start, [start])
        yield gap(4, "fre_delta", LOOKAHEAD, f"{start}_ppo", [f"{start}_ppo"])
        for measure in ("consistency", "coherence"):
            yield gap(8, measure, f"{start}_ppo", LOOKAHEAD, [f"{start}_ppo"])
    for system in ("category_instruct", SCORE, PPO, LOOKAHEAD, "steered_instruct", "steered_instruct_ppo"):
        yield gap(10, "fre_delta", system, "prompted", [system])
    for system in (SCORE, "steered_instruct", LOOKAHEAD):
        yield from (follows(5, system, formula, [system]) for formula in ("gfi", "cli"))
        yield gap(6, "rouge_lsum", system, "no_control", [system])
        yield at_easiest(6, "rouge_lsum", system, only_hardest=False)
        yield at_easiest(7, "consistency", system, only_hardest=True)
    yield follows(11, "no_control_lookahead", "fre", [])


def control_claims(scores: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for `claims.csv`. It takes two targets or more."""
    tests = list(_tests(scores))
    needed = {name for *_, needs in tests for name in needs}
    controlled = {name for name in needed if correlation(scores, name, "fre").lo > LEAST_CONTROL}
    rows = [
        claim(
            number,
            measure,
            ours,
            verdict_on(ours, theirs) if controlled >= set(needs) else UNTESTABLE,
            theirs,
        )
        for number, measure, ours, theirs, needs in tests
    ]
    return sorted(rows, key=lambda row: row["claim"])

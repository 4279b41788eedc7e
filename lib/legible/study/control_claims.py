"""The paper's claims about controlling readability, each put to our scores."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from legible.data.published import published
from legible.stats import Interval, bootstrap
from legible.study.claims import UNTESTABLE, claim, verdict_on
from legible.summaries.tables import correlation, with_misses

CATEGORY, SCORE = "category_instruct", "score_instruct"
PPO, LOOKAHEAD = "score_instruct_ppo", "score_instruct_lookahead"
METHODS = [CATEGORY, SCORE, PPO, LOOKAHEAD]
# Each of our other systems is held to the figure of the paper's system whose place it takes.
STANDS_FOR = {"prompted_llm": "gpt35", "grpo_start": SCORE, "grpo": PPO}
STANDS_FOR |= dict.fromkeys(["no_control_lookahead", "best_of_k", "extractive_select", "ours"], LOOKAHEAD)
LEAST_CONTROL = 0.2  # a system has control if the whole interval of its fre_r lies above this
NO_RESULT = Interval(np.nan, np.nan, np.nan)


class _Tests:
    """Each method is one test, and gives one row of claims."""

    def __init__(self, scores: pd.DataFrame, well_trained: bool) -> None:
        self.scores, self.well_trained = with_misses(scores), well_trained
        levels = published("ribeiro2023_by_level").merge(published("ribeiro2023_factuality"), how="left")
        names = {
            "rouge_l": "rouge_lsum",
            "unieval_consistency": "consistency",
            "unieval_coherence": "coherence",
        }
        self.levels = levels.rename(columns=names).set_index(["system", "target"])
        control = published("ribeiro2023_control").set_index("system")
        self.paper = control.combine_first(self.levels.groupby("system").mean())

    def ours(self, systems: Sequence[str], measure: str) -> pd.Series:
        """The systems' mean for each article and target that all of them have."""
        wide = self.scores.pivot(index=["id", "target"], columns="system", values=measure)
        return wide.reindex(columns=systems).astype(float).dropna().mean(axis=1)

    def theirs(self, systems: Sequence[str], measure: str) -> float:
        return self.paper.loc[[STANDS_FOR.get(system, system) for system in systems], measure].mean()

    def scale(self, measure: str) -> float:
        """A published ROUGE difference shrinks or grows with our base, which is `no_control`'s ROUGE."""
        base = ["no_control"]
        return (
            self.ours(base, measure).mean() / self.theirs(base, measure) if measure == "rouge_lsum" else 1.0
        )

    def row(self, number: int, measure: str, ours: Interval, theirs: float, rests_on: Sequence[str]) -> dict:
        controlled = all(correlation(self.scores, system, "fre").lo > LEAST_CONTROL for system in rests_on)
        verdict = verdict_on(ours, theirs) if controlled and np.isfinite(ours.lo) else UNTESTABLE
        return claim(number, measure, ours, verdict, theirs)

    def follows(self, number: int, system: str, formula: str) -> dict:
        # Finding no control refutes nothing if the model was barely trained.
        rests_on = [] if formula == "fre" and self.well_trained else [system]
        ours, measure = correlation(self.scores, system, formula), f"{formula}_r"
        return self.row(number, f"{measure} of {system}", ours, self.theirs([system], measure), rests_on)

    def gap(self, number: int, measure: str, systems: Sequence[str], others: Sequence[str]) -> dict:
        base = self.ours(others, measure)
        ours = _mean((self.ours(systems, measure) - base).dropna())
        theirs = (self.theirs(systems, measure) - self.theirs(others, measure)) * self.scale(measure)
        rests_on = [system for system in [*systems, *others] if system != "no_control"]
        row = self.row(number, f"{measure}: {_named(systems)} minus {_named(others)}", ours, theirs, rests_on)
        if others == ["prompted_llm"] and row["verdict"] != UNTESTABLE:
            # The published margin is over a far weaker model, so only its sign is put to the test.
            return row | {"verdict": verdict_on(ours, theirs * 1e-9)}
        no_room = measure == "fre_delta" and base.mean() < -theirs / 2  # even a perfect system would fail
        return row | {"verdict": UNTESTABLE} if no_room else row

    def easiest(self, number: int, measure: str, systems: Sequence[str], others: str) -> dict:
        def gap(by_target: pd.DataFrame) -> pd.Series:
            hardest, *middle, easiest = sorted(by_target.columns)
            return by_target[easiest] - by_target[
                [hardest] if others == "the hardest" else [hardest, *middle]
            ].mean(axis=1)

        ours = _mean(gap(self.ours(systems, measure).unstack()))
        theirs = gap(
            self.levels.loc[[STANDS_FOR.get(name, name) for name in systems], measure].unstack()
        ).mean()
        name = f"{measure} of {_named(systems)}: the easiest target minus {others}"
        return self.row(number, name, ours, theirs * self.scale(measure), systems)


def _mean(gaps: pd.Series) -> Interval:
    return bootstrap(gaps, groups=gaps.index.get_level_values("id")) if len(gaps) else NO_RESULT


def _named(systems: Sequence[str]) -> str:
    return systems[0] if len(systems) == 1 else f"the mean of {', '.join(systems)}"


def _of_the_paper(tests: _Tests) -> Iterator[dict[str, Any]]:
    yield from (tests.follows(1, system, "fre") for system in (SCORE, CATEGORY))
    yield tests.gap(2, "fre_delta", [SCORE], [CATEGORY])
    yield tests.gap(3, "fre_delta", [PPO], [SCORE])
    yield tests.gap(4, "fre_delta", [LOOKAHEAD], [PPO])
    yield from (tests.follows(5, SCORE, formula) for formula in ("gfi", "cli"))
    yield tests.gap(6, "rouge_lsum", METHODS, ["no_control"])
    yield tests.easiest(6, "rouge_lsum", METHODS, "the others")
    yield tests.easiest(7, "consistency", [SCORE, PPO, LOOKAHEAD], "the hardest")
    yield from (tests.gap(8, measure, [PPO], [SCORE, LOOKAHEAD]) for measure in ("consistency", "coherence"))
    yield from (tests.gap(10, "fre_delta", [system], ["prompted_llm"]) for system in METHODS)
    yield tests.follows(11, "no_control_lookahead", "fre")


def _of_our_own(tests: _Tests) -> Iterator[dict[str, Any]]:
    yield tests.gap(3, "fre_delta", ["grpo"], ["grpo_start"])
    yield from (
        tests.gap(4, "fre_delta", [system], [PPO]) for system in ("best_of_k", "extractive_select", "ours")
    )
    yield tests.easiest(7, "consistency", ["ours"], "the hardest")
    yield tests.gap(10, "fre_delta", ["ours"], ["prompted_llm"])


def control_claims(scores: pd.DataFrame, well_trained: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tests of the paper's own methods, and the same tests of our other systems. It takes two targets or more."""
    tests = _Tests(scores, well_trained)
    return pd.DataFrame(_of_the_paper(tests)), pd.DataFrame(_of_our_own(tests))

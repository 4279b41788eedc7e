import math

import numpy as np
import pandas as pd
import pytest

from legible.stats import Interval
from legible.study.claims import deciding_tests, detectable, verdict_on
from legible.study.control_claims import control_claims
from legible.study.nile_claims import translation_claim


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("lo", "hi", "verdict"),
    [
        (1, 6, "reproduced"),
        (-1, 6, "inconclusive"),
        (1, 4, "not reproduced"),
        (-9, -6, "not reproduced"),
        (math.nan, math.nan, "inconclusive"),
    ],
)
def test_the_rule_against_a_published_effect_of_ten(lo, hi, verdict, sign):
    assert verdict_on(Interval(0, *sorted([sign * lo, sign * hi])), sign * 10) == verdict


def test_an_effect_of_the_detectable_size_is_found_four_times_in_five():
    effect = detectable(Interval(5, 5 - 1.96 * 3, 5 + 1.96 * 3))
    estimates = np.random.default_rng(0).normal(effect, 3, 20_000)
    assert (estimates - 1.96 * 3 > 0).mean() == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    ("lo", "hi", "accuracy", "accuracy_lo", "possible", "verdict"),
    [
        (-1, 1, 80, 75, 7.5, "not reproduced"),
        (-7, -3, 80, 75, 7.5, "reproduced"),
        (-1, 1, 62, 57, 3, "untestable at this scale"),  # it cannot lose the 5 points that the rule asks for
        (-1, 1, 80, 49, 7.5, "untestable at this scale"),
        (-1, 1, 45, 40, 0, "untestable at this scale"),
        (-4, 6, 80, 75, 7.5, "inconclusive"),  # a loss of 5 would have been missed too often
    ],
)
def test_a_translation_gap_of_ten_is_ruled_out_only_by_a_test_that_could_find_half(
    lo, hi, accuracy, accuracy_lo, possible, verdict
):
    gap = {"n": 400, "difference": (lo + hi) / 2, "lo": lo, "hi": hi}
    row = translation_claim(
        "baseline", gap, 10, pd.Series({"n": 100, "accuracy": accuracy, "lo": accuracy_lo})
    )
    assert (row["possible_loss"], row["verdict"]) == (possible, verdict)


def claims_on(slopes, well_trained=True):
    """Each system follows the target with its slope, so it misses by 30 times one minus that."""
    rows = [
        (name, id, target, slope) for name, slope in slopes.items() for id in range(4) for target in (90, 30)
    ]
    scores = pd.DataFrame(rows, columns=["system", "id", "target", "slope"])
    fre = 60 + scores["slope"] * (scores["target"] - 60) + (scores["id"] - 1.5) / 100
    quality = dict.fromkeys(["consistency", "coherence"], -fre / 10)
    quality["rouge_lsum"] = np.where(scores["system"] == "no_control", 38.73 / 2, 17)
    measured = scores.assign(fre=fre, textstat_fre=fre, gfi=-fre, cli=fre, **quality)
    return (table.set_index("measure") for table in control_claims(measured, well_trained))


SLOPES = {"no_control": 0, "category_instruct": 0.5, "score_instruct": 0.5, "score_instruct_ppo": 0.75}
SLOPES |= {"score_instruct_lookahead": 0.99, "no_control_lookahead": 0.99, "prompted_llm": 0.6, "ours": 0.5}


def test_claims_on_systems_of_known_control():
    tests, extensions = claims_on(SLOPES)
    methods = "the mean of category_instruct, score_instruct, score_instruct_ppo, score_instruct_lookahead"
    paper_rouge = (37.9975 + 37.3625 + 32.885 + 33.6175) / 4
    for measure, published, ours, verdict in [
        ("fre_r of score_instruct", 0.62, 1, "reproduced"),
        ("fre_delta: score_instruct minus category_instruct", 15.1 - 15.8, 0, "not reproduced"),
        ("fre_delta: score_instruct_ppo minus score_instruct", 11.8 - 15.1, -7.5, "reproduced"),
        ("fre_delta: score_instruct minus prompted_llm", 15.1 - 24.2, 3, "not reproduced"),
        (f"rouge_lsum: {methods} minus no_control", (paper_rouge - 38.73) / 2, 17 - 38.73 / 2, "reproduced"),
        ("fre_delta: score_instruct_ppo minus prompted_llm", 11.8 - 24.2, -4.5, "reproduced"),
        ("cli_r of score_instruct", -0.58, 1, "not reproduced"),
    ]:
        assert tests.loc[measure, ["published", "ours"]].tolist() == pytest.approx(
            [published, ours], abs=1e-3
        )
        assert tests.loc[measure, "verdict"] == verdict
    assert not tests.index.str.contains("ours|grpo").any()
    assert extensions.loc["fre_delta: ours minus score_instruct_ppo", "verdict"] == "not reproduced"
    decided = deciding_tests(tests.reset_index().assign(trained_on="toys")).set_index("claim")
    assert decided.index.tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 10, 11]
    assert decided.loc[5, "measure"] == "cli_r of score_instruct"  # GFI follows, and CLI does not


@pytest.mark.parametrize(
    ("changed", "well_trained", "measure", "verdict"),
    [
        ({"score_instruct": 0}, True, "fre_r of score_instruct", "not reproduced"),
        ({"score_instruct": 0}, False, "fre_r of score_instruct", "untestable at this scale"),
        (
            {"prompted_llm": 0},
            True,
            "fre_delta: score_instruct minus prompted_llm",
            "untestable at this scale",
        ),
        # PPO misses by 3, so nothing can beat it by half of the paper's 7.3.
        (
            {"score_instruct_ppo": 0.9},
            True,
            "fre_delta: score_instruct_lookahead minus score_instruct_ppo",
            "untestable at this scale",
        ),
    ],
)
def test_a_barely_trained_model_a_broken_baseline_and_a_foregone_test_decide_nothing(
    changed, well_trained, measure, verdict
):
    tests, _ = claims_on(SLOPES | changed, well_trained)
    assert tests.loc[measure, "verdict"] == verdict

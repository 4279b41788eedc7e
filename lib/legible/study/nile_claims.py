"""The verdicts on the talk's claims. Each rule is stated in the notebook that applies it."""

import math
from typing import Any

import pandas as pd

from legible.data.published import published
from legible.nile.tables import accuracy_gap
from legible.stats import Interval
from legible.study.claims import TALK, UNTESTABLE, claim, detectable, verdict_on
from legible.study.explaining import LANGUAGES
from legible.study.run import Run

Cells = dict[tuple[str, str, str], pd.DataFrame]  # predictions by language, variant and processor
BASELINE, PH, NS = ("baseline", "none"), ("nile_ph", "append"), ("nile_ns", "append")


def talk_accuracy() -> pd.Series:
    return published("yoon2022_nile").set_index(["language", "variant", "processor"])["accuracy"].sort_index()


def trained_on(run: Run) -> str:
    english = {"flute": "FLUTE", "sample": "the built-in sample"}.get(run.settings.nli, "the user's rows")
    return f"{english}, in English and in Korean translation"


def _claim(
    number: int, measure: str, gap: dict, theirs: float, public: bool, obstacle: str = ""
) -> dict[str, Any]:
    ours = Interval(gap["difference"], gap["lo"], gap["hi"])
    verdict = obstacle or (verdict_on(ours, theirs) if gap["n"] else UNTESTABLE)
    return claim(number, measure, ours, verdict, theirs, TALK) | {"public_data": public}


def nile_claims(cells: Cells, explains: dict[str, bool]) -> list[dict[str, Any]]:
    """Claims 1 and 2. `explains` says for each language whether its generators beat a copy of their input."""
    talk, rows = talk_accuracy(), []
    for number, name, cell in [(1, "NS-Append", NS), (2, "PH-Append", PH)]:
        for code, language in LANGUAGES.items():
            gap = accuracy_gap(cells[code, *cell], cells[code, *BASELINE])
            theirs, obstacle = talk[code, *cell] - talk[code, *BASELINE], "" if explains[code] else UNTESTABLE
            rows.append(
                _claim(number, f"{name} minus the baseline, {language}", gap, theirs, code == "en", obstacle)
            )
    four = [(code, *cell) for code in ("ko", "en") for cell in (PH, BASELINE)]
    theirs = talk[four[0]] - talk[four[1]] - talk[four[2]] + talk[four[3]]
    obstacle = "" if all(explains.values()) else UNTESTABLE
    gap = accuracy_gap(*(cells[cell] for cell in four))
    return [*rows, _claim(2, "that gap in Korean minus that in English", gap, theirs, False, obstacle)]


def translation_claim(
    variant: str, gap: dict[str, Any], talks_gap: float, touched: pd.Series
) -> dict[str, Any]:
    """Claim 3: the cost of word-for-word hypotheses on all rows, against the talk's English minus its Korean.

    `touched` is the accuracy, on natural text, of the rows that have a literal rendering.
    """
    possible = max(touched["accuracy"] - 50, 0) * touched["n"] / gap["n"] if gap["n"] else math.nan
    smallest = detectable(Interval(gap["difference"], gap["lo"], gap["hi"]))
    testable = touched["lo"] > 50 and possible >= talks_gap / 2
    measure = f"{variant}: literal minus natural; the talk's Korean minus English"
    row = _claim(3, measure, gap, -talks_gap, False, "" if testable else UNTESTABLE)
    if row["verdict"] == "not reproduced" and smallest > talks_gap / 2:
        row["verdict"] = "inconclusive"
    return row | {"detectable": smallest, "possible_loss": possible}

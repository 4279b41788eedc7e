"""Asking for a summary: targets, warnings, and the command."""

import io
import json
import subprocess
import sys
import warnings

import pandas as pd
import pytest
from conftest import ROOT

import legible
from legible.study import cli
from legible.summaries.targets import target_of

EASY, HARD = (
    "The boat will not sail this week, as the wind is too strong.",
    "Authorities investigated irregular payments.",
)


@pytest.mark.parametrize(
    ("asked", "fre"),
    [({"target": "11-year-old"}, 90), ({"target": "Middle_School"}, 70), ({"target": "college"}, 30)]
    + [({"target": None, "grade": grade}, fre) for grade, fre in [(1, 100), (5, 95), (7, 75), (11, 55)]],
)
def test_names_and_grades_follow_the_papers_levels_and_fleschs_table(asked, fre):
    assert target_of(**asked) == fre


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a target or a grade"),
        ({"target": 70, "grade": 8}, "either a target or a grade"),
        ({"grade": 70}, "from 1 to 18"),
        ({"target": "hard"}, "'high school'"),
        ({"target": float("nan")}, "0 to 120"),
        ({"target": 70, "words": 0}, "10 to 300"),
        ({"target": 70, "words": 50, "method": "lookahead"}, "summary_tokens"),
    ],
)
def test_an_unclear_request_is_refused_before_a_model_is_loaded(options, message):
    with pytest.raises(ValueError, match=message):
        legible.summarize([EASY], model="no/such-model", **options)


def test_a_grade_given_as_a_target_gets_a_hint_and_a_miss_a_warning():
    with pytest.warns(UserWarning) as caught:
        legible.summarize([EASY], 5, method="compose")
    assert "grade=5" in str(caught[0].message) and caught[0].filename == __file__
    with pytest.warns(UserWarning, match=r"1 of 2 summaries missed .* articles\[1\] reached -"):
        legible.summarize([EASY, HARD], 105, method="compose")
    with warnings.catch_warnings(action="error"):
        assert legible.summarize([EASY], 105, method="compose") == [EASY]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "news").mkdir()
    (tmp_path / "news" / "boat.txt").write_text(EASY, "utf-8-sig")
    (tmp_path / "news" / "money.txt").write_text(HARD)

    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["legible", "summarize", "--method", "compose", *words])
        with warnings.catch_warnings(action="always"):
            assert cli.main() == status
        return capsys.readouterr()

    return run


def test_the_command_reads_a_file_a_folder_and_standard_input(command, monkeypatch):
    assert command("news/boat.txt", "--grade", "3").out == f"{EASY}\n"
    printed = command("news", "--target", "105")
    assert printed.out.startswith(f"boat (reading ease 109)\n{EASY}\n\nmoney")
    assert (
        "legible: 1 of 2 summaries missed" in printed.err
        and "'money'" in printed.err
        and "2/2" in printed.err
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EASY.encode("utf-8-sig"))))
    assert command("--level", "college").out == f"{EASY}\n"


def test_the_command_writes_a_table_whose_text_stays_text_and_overwrites_nothing(command, tmp_path):
    pd.DataFrame({"id": ["=1+1", "b"], "story": [EASY, HARD]}).to_csv("in.csv", index=False)
    asked = ("in.csv", "--column", "story", "--level", "college", "--out")
    command(*asked, "out.csv"), command(*asked, "out.jsonl")
    assert pd.read_csv("out.csv")[["id", "summary", "sources"]].iloc[0].tolist() == ["'=1+1", EASY, EASY]
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[1])["sources"] == [HARD]
    before = (tmp_path / "in.csv").read_bytes()
    assert (
        "exists" in command(*asked, "in.csv", status=1).err and (tmp_path / "in.csv").read_bytes() == before
    )


def test_the_command_names_the_article_that_it_cannot_summarize(command, tmp_path):
    (tmp_path / "news" / "school.txt").write_text("그녀는 학교에 갔다.", "utf-8")
    assert (
        "articles['school']: the readability formulas are for English"
        in command("news", "--grade", "8", status=1).err
    )


def labelled_rows():
    labels = pd.read_csv(ROOT / "outputs/summarize_labels.csv")
    labels = labels.assign(
        good=labels.eval("true * point * clear"), miss=(labels["fre"] - labels["target"]).abs()
    )
    for system in ("rewrite", "compose", "compose_0.1.0"):
        rows = labels[labels["system"] == system]
        for target, chosen in [("all", rows), ("90", rows[rows["target"] == 90])]:
            shares = " | ".join(f"{chosen[name].mean():.1%}" for name in ("true", "point", "clear", "good"))
            yield f"| `{system}` | {target} | {shares} | {chosen['miss'].mean():.1f} |"


def test_the_manuals_table_is_that_of_the_stored_labels():
    assert "\n".join(labelled_rows()) in (ROOT / "docs/summarize.md").read_text(encoding="utf-8")


def test_picking_sentences_does_not_wait_for_torch(articles):
    program = (
        "import sys, legible; legible.summarize([sys.argv[1]], 70, method='compose'); "
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, articles["article"].iloc[0]]).returncode == 0

"""The committed run: made by today's notebooks, whole, and what the README says of it."""

import os
import re
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from conftest import ROOT

from legible.data.rated import read_clear
from legible.data.sources import locate
from legible.study import places
from legible.study.record import Record
from legible.text import score_texts

PUBLISHED = ROOT / "outputs/cpu"
README = (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("source", places.notebooks(), ids=lambda path: path.stem)
def test_a_published_notebook_has_todays_cells_and_all_its_scores(source):
    ours, theirs = (
        [c.source for c in nbformat.read(path, 4).cells] for path in (source, PUBLISHED / source.name)
    )
    assert ours == theirs, "Replay it: legible run cpu --replay --out outputs/cpu"
    assert Record(PUBLISHED).damage(source.stem) is None


def table(name, *keys):
    return pd.read_csv(PUBLISHED / f"tables/{name}.csv").set_index(list(keys)).sort_index()


def with_interval(row, value, form=".1f"):
    plain = form.removeprefix("+")
    return f"{row[value]:{form}} ({row['lo']:{plain}} to {row['hi']:{plain}})"


def test_the_readmes_figures_of_control_are_the_tables():
    control, labels = table("control", "system"), table("summary_labels", "target", "system").loc["all"]
    listed = control[[f"| `{system}` |" in README for system in control.index]]
    assert len(listed) >= 10
    for system, row in listed.iterrows():
        paper = f"{row.published_fre_delta:.1f}".replace("nan", "")
        misses = (
            f"{with_interval(row, 'fre_delta')} | {row.textstat_fre_delta:.1f} | {paper} | {row.fre_r:z.2f}"
        )
        shares = f"{labels.true[system]:.1f} | {with_interval(labels.loc[system], 'good')}"
        assert f"| `{system}` | {row.n:.0f} | {misses} | {shares} |" in README
    for system in ("score_instruct", "score_instruct_ppo", "score_instruct_lookahead", "ours"):
        ours, theirs = control.loc[system, ["fre_delta", "textstat_fre_delta"]]
        assert f"by {ours:.1f} (independently {theirs:.1f}); {labels.good[system]:.1f}% good" in README
    gain = table("ppo_comparisons", "system", "measure").loc["score_instruct_ppo", "fre_delta"]
    assert with_interval(gain, "difference") in README


def test_the_readmes_figures_of_the_control_curve_are_the_tables():
    last = table("control_curve", "examples", "references", "prompt").loc[4096]
    assert len(last) == 4 and all(with_interval(row, "fre_r", ".2f") in README for _, row in last.iterrows())


def test_the_readmes_figures_of_the_metrics_are_the_tables():
    validity = table("metric_validity", "data", "metric")
    for key in [("qags", "consistency"), ("qags", "copied"), ("cefr", "predicted_easiness"), ("cefr", "fre")]:
        assert with_interval(validity.loc[key], "value", ".2f") in README


def test_each_of_the_fifteen_claims_has_one_verdict():
    claims = table("claims", "source", "claim")
    assert len(claims) == 15 and claims.index.is_unique and claims["trained_on"].notna().all()


def test_the_readmes_example_is_what_ours_wrote():
    written = pd.read_json(PUBLISHED / "examples/04_system_ours.jsonl", lines=True)
    for target in (90, 50):
        assert f"| {written[written['target'] == target]['summary'].iloc[0]} |" in README


def test_the_readmes_figures_of_inference_are_the_tables():
    accuracy = table("nile_accuracy", "variant", "language").query("processor in ['none', 'append']")
    for variant, rows in accuracy.groupby("variant"):
        cells = " | ".join(with_interval(row, "accuracy") for _, row in rows.iterrows())
        assert re.search(rf"\| `{variant}`(, append)? \| {re.escape(cells)} \|", README), variant
    controls = table("nile_controls", "control")["accuracy"]
    assert f"label scores {controls['majority']:.1f}." in README
    assert f"which scores {controls['hypothesis_only']:.1f}." in README
    assert f"would score {controls['gold']:.1f}," in README


def test_all_fourteen_classifiers_of_the_talk_are_published_and_the_main_two_have_three_seeds():
    cells = table("nile_accuracy", "variant", "processor").dropna(subset=["accuracy", "published_accuracy"])
    assert len(cells) == 14
    assert set(cells.query("seeds == 3").index) == {("baseline", "none"), ("nile_ns", "append")}


def test_the_readmes_figures_of_the_explanations_are_the_tables():
    ours = table("nile_ours", "language")
    assert f"In English that weight is {ours['weight']['en']:g}," in README
    assert f"`ours_baseline` by {with_interval(ours.loc['en'], 'difference', '+.1f')}" in README
    assert f"changes it by {with_interval(ours.loc['ko'], 'difference', '+.1f')}" in README
    for language in ("en", "ko"):
        gain = table("nile_comparisons", "language", "variant", "processor").loc[
            language, "nile_ns", "append"
        ]
        overlap = table("nile_explanations", "language", "source").loc[language, "generated"]
        labels = table("nile_explanation_labels", "language", "source").loc[language, "generated"]
        assert with_interval(gain, "difference", "+.1f") in README
        assert with_interval(overlap, "over_copy") in README
        assert labels["n"] == 100 and with_interval(labels, "sound", ".0f") in README


def test_the_readmes_figures_of_translation_are_the_tables():
    keys = "variant", "train_text", "test_text", "encoder"
    gaps = table("translation_comparisons", *keys, "type").loc["baseline", "literal", "literal"]
    reached = table("translation_effect", "type", *keys).loc["all", "baseline", "natural", "natural"]
    assert len(reached) == 3
    for encoder, accuracy in reached["accuracy"].items():
        changes = [gaps.loc[encoder, rows] for rows in ("all", "differing idiom", "differing metaphor")]
        cells = " | ".join(with_interval(change, "difference", "+.1f") for change in changes)
        assert f"| {encoder} | {accuracy:.1f} | {cells} |" in README
    rest = table("translation_gap", "korean", "rows").loc["natural", "with none"]
    assert f"{with_interval(rest, 'difference')} points on the {rest.n:,.0f} rows" in README
    detectable = table("claims_07", "measure")["detectable"].filter(like="baseline").item()
    assert f"a loss of {detectable:.1f}" in README
    aucs = table("translation_detectors", "subset", "data", "detector").loc["headline"]
    for key in [("tide", "token_gap"), ("tide", "weakest_match"), ("mqm_enko", "weakest_match")]:
        assert with_interval(aucs.loc[key], "auc", ".2f") in README
    alarms = table("audit_rates", "type")["false_alarms"]
    assert f"on {alarms['all']:.0f}% of the natural Korean rows, and on {alarms['metaphor']:.0f}%" in README


def right_answers(name):
    rows = pd.read_parquet(PUBLISHED / f"scores/07_predictions_{name}.parquet")
    rows = rows.merge(pd.read_parquet(PUBLISHED / "scores/07_rows.parquet"), on="id")
    return rows.assign(right=100 * (rows["predicted"] == rows["label"]))


def test_the_parts_of_the_gap_between_the_languages_are_those_of_the_predictions():
    english = right_answers("english")
    korean = right_answers("baseline_0").query("train_text == test_text == 'natural'")
    lost = (
        english.groupby("literal_differs")["right"].sum() - korean.groupby("literal_differs")["right"].sum()
    )
    parts = table("translation_gap", "korean", "rows").loc["natural", "part"]
    assert parts.to_dict() == pytest.approx(
        {"with a literal rendering": lost[True] / len(english), "with none": lost[False] / len(english)},
        abs=1e-4,
    )


def test_the_links_in_the_docs_lead_to_files():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_no_answer_of_goyals_is_set_aside_for_a_reprohum_rater_with_the_same_number():
    screened = table("rating_counts", "criterion")["screened"]
    assert screened[["overall_bbc", "overall_cnn"]].sum() == 0 < screened["coherence"]


def test_korean_unseen_premises_are_those_of_english():
    english, korean = (pd.read_parquet(PUBLISHED / f"scores/06_rows_{one}.parquet") for one in ("en", "ko"))
    left_out = [set(rows["id"][~rows["unseen_premise"]]) for rows in (english, korean)]
    assert left_out[0] == left_out[1] and len(left_out[0]) == 501


def test_our_fre_agrees_with_clears_flesch_column():
    """It needs CLEAR, in the data folder that LEGIBLE_TEST_DATA names. The next test runs everywhere."""
    data = Path(os.environ.get("LEGIBLE_TEST_DATA", "none"))
    if not (data / "clear").is_dir():
        pytest.skip("CLEAR is not at hand")
    clear = read_clear(locate("clear", data, places.cache()))
    ours = score_texts(clear["text"])["fre"]
    assert len(ours) == 4724 and ours.corr(clear["flesch"]) >= 0.98
    assert abs((ours - clear["flesch"]).mean()) < 4  # the two count syllables by different rules


# Counted without the scorer: a hyphen parts syllables, a space words, and a list's items are sentences.
COUNTED = [
    ["The fox ran up the hill.", "It was cold.", "He did not stop till he got home."],
    ["Mr. Gray o-pened his shop at sev-en.", '"Is the bread read-y?" asked a lit-tle girl.', "It wasn't."],
    ["The riv-er flood-ed the vil-lage on Mon-day, and peo-ple moved to the school.", "No-bod-y was hurt!"],
    ["Dr. Pa-tel stud-ied the re-sults care-ful-ly.", "She be-lieved that the ex-per-i-ment had failed."],
    [
        "The com-mit-tee rec-om-mend-ed an in-de-pen-dent in-ves-ti-ga-tion of the a-gen-cy.",
        "Its con-clu-sions (pub-lished yes-ter-day) were u-nan-i-mous; how-ev-er, op-po-si-tion con-tin-ues.",
    ],
]


@pytest.mark.parametrize("sentences", COUNTED, ids=range(len(COUNTED)))
def test_our_fre_agrees_with_independent_counts(sentences):
    words = " ".join(sentences).split()
    syllables = sum(1 + word.count("-") + (word in ("Mr.", "Dr.", "wasn't.")) for word in words)
    expected = 206.835 - 1.015 * len(words) / len(sentences) - 84.6 * syllables / len(words)
    assert score_texts([" ".join(words).replace("-", "")])["fre"].item() == pytest.approx(expected)


def test_the_published_notebooks_show_no_text_of_a_corpus():
    """A cell that reads a corpus shows nothing, so all text in them comes from the sample."""
    for source in places.notebooks():
        cells = nbformat.read(PUBLISHED / source.name, 4).cells
        outputs = [
            out for cell in cells if "compute" in cell.metadata.get("tags", []) for out in cell.outputs
        ]
        assert outputs == []


@pytest.mark.slow
def test_a_replay_rebuilds_every_published_table(fresh):
    shutil.copytree(PUBLISHED, fresh.out, ignore=shutil.ignore_patterns("tables", "text", "ratings"))
    fresh.profile = "cpu"
    fresh.run("--replay", env=fresh.environment | {"HF_HOME": str(fresh.folder / "no-models")})
    for path in (PUBLISHED / "tables").iterdir():
        pd.testing.assert_frame_equal(
            fresh.table(path.stem), pd.read_csv(path), rtol=1e-4, atol=1e-6, obj=path.name
        )
    assert not fresh.cache.exists()

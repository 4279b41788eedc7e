import math

import pandas as pd
import pytest
import tiny
from rouge_score.rouge_scorer import RougeScorer

import legible
from legible.data.selection import take
from legible.metrics.overlap import bertscorer, rouge_lsum
from legible.metrics.wording import copied, invented_words, repetition
from legible.summaries.instruct import encode_requests
from legible.summaries.prompts import level_of, score_prompt
from legible.summaries.requests import at_every_target
from legible.summaries.tables import (
    control_table,
    curve_table,
    interval_table,
    label_table,
    paired_table,
    with_labels,
)


def test_levels_meet_at_the_papers_bounds():
    levels = [level_of(fre) for fre in (80, 79.9, 60, 59.9, 40, 39.9, -20)]
    assert levels == ["11-year-old", *["middle school"] * 2, *["high school"] * 2, *["college"] * 2]


def test_the_article_is_cut_and_never_the_instruction_wherever_that_goes():
    words, asked = tiny.tokenizer(), ([score_prompt(70.4)], ["The river rose. " * 99])
    [before], [after] = (encode_requests(words, *asked, 40, in_decoder) for in_decoder in (False, True))
    assert len(before.source) == len(after.source) == 40 and before.source[-1] == words.eos_token_id
    assert words.decode(before.source).startswith("Reading ease 70: Summarize this article: The river")
    assert words.decode(after.source).startswith("Summarize this article: The river")
    assert not before.cue and words.decode(after.cue) == "Reading ease 70:"
    with pytest.raises(ValueError, match="source_tokens"):
        encode_requests(words, *asked, 5, False)


def test_rouge_is_summary_level_and_reads_any_script():
    reference, summary = (
        "Storms closed roads .\nCrews worked all night .",
        "Crews were working. A storm closed the road.",
    )
    theirs = RougeScorer(["rougeLsum", "rougeL"], use_stemmer=True).score(
        reference, summary.replace(". ", ".\n")
    )
    assert rouge_lsum(summary, reference) == pytest.approx(100 * theirs["rougeLsum"].fmeasure)
    assert theirs["rougeLsum"].fmeasure > theirs["rougeL"].fmeasure
    assert rouge_lsum("그녀는 학교에 갔다.", "그녀는 학교에 갔다.") == 100
    assert rouge_lsum("", reference) == 0


def test_wording_by_hand():
    article = "Mayor Okonkwolo opened the new bridge on Monday."
    assert copied("He opened the new bridge today.", article) == 2 / 4
    assert repetition("it rained and it rained and it") == pytest.approx(2 / 5)
    assert invented_words("Okonkwolo's bridge didn’t open in 2031, said Okonkwalo.", article) == ["okonkwalo"]


def test_bertscore_is_one_for_the_reference_and_lowest_for_nothing(models):
    same, other, empty = bertscorer(models / "bert", 1)(
        ["The river rose.", "No news.", " "], ["The river rose."] * 3
    )
    assert same == pytest.approx(1, abs=1e-5) and empty == 0 < other < 0.99


def scores(system, fre):
    others = [
        "gfi",
        "cli",
        "rouge_lsum",
        "bertscore",
        "invented_words",
        "copied",
        "repetition",
        "words",
        "seconds",
    ]
    columns = {"id": ["a"] * 4 + ["b"] * 4, "target": [90, 70, 50, 30] * 2, "fre": fre, "textstat_fre": fre}
    return pd.DataFrame(columns | dict.fromkeys(others, 1.0) | {"system": system, "article_cut": False})


def test_control_by_hand():
    deaf, failing = scores("deaf", [60.0] * 8), scores("failing", [91, 71, 51, 31, 91, 71, 51, math.nan])
    control = control_table(pd.concat([deaf, failing])).set_index("system")
    assert control["fre_delta"].tolist() == [20, (7 + 100) / 8]
    assert control["failures"].tolist() == [0, 1] and control["n"].tolist() == [2, 2]
    assert control.loc["failing", ["lo", "hi", "fre_r"]].tolist() == pytest.approx([1, 103 / 4, 1])
    intervals = interval_table(failing).set_index("measure")[["value", "lo", "hi"]]
    assert intervals.loc["textstat_fre_delta"].tolist() == pytest.approx([107 / 8, 1, 103 / 4])
    assert (
        intervals.loc["fre_r"].tolist() == pytest.approx([1, 1, 1]) and "consistency" not in intervals.index
    )
    gap = paired_table(pd.concat([deaf, failing.iloc[::-1]]), [("failing", "deaf")]).iloc[0]
    assert gap[["difference", "lo", "hi"]].tolist() == pytest.approx([107 / 8 - 20, -19, 103 / 4 - 20])


def test_labels_count_only_for_the_very_texts_that_were_labelled(tmp_path, monkeypatch):
    same, edited = (scores(name, [60.0] * 8).assign(crc32=range(8)) for name in ("same", "edited"))
    edited.loc[0, "crc32"] = 99
    labels = same[["id", "crc32"]].assign(true=[1, 1, 1, 0] * 2, point=1, clear=[0] + [1] * 7)
    labels.to_csv(tmp_path / "labels.csv", index=False)
    monkeypatch.setattr("legible.summaries.tables.LABELS", tmp_path / "labels.csv")
    table = label_table(with_labels(pd.concat([same, edited], ignore_index=True))).set_index("target")
    assert set(table["system"]) == {"same"} and table["good"].to_dict() == {
        "all": 62.5,
        90: 50,
        70: 100,
        50: 100,
        30: 0,
    }
    assert table.loc["all", ["n", "true", "clear", "lo", "hi"]].tolist() == [2, 75, 87.5, 50, 75]


def test_the_control_curves_interval_covers_a_seed_that_failed():
    learned, deaf = scores("", [90.0, 70, 50, 30] * 2), scores("", [50.0, 70, 70, 50] * 2)
    both = pd.concat([learned.assign(seed=0), deaf.assign(seed=1)])
    point = curve_table(both.assign(references="levels", prompt="score", examples=8)).iloc[0]
    assert point[["fre_delta", "lo", "hi"]].tolist() == pytest.approx([10, 0, 1])


def test_a_request_of_the_levels_corpus_has_cnns_reference_and_its_own_levels_summary():
    versions = pd.DataFrame({"level": [90, 30], "summary": ["Easy.", "Hard."], "highlights": "Theirs."})
    requests = at_every_target(versions.assign(id="a", group="a", article="Text."), [30, 80])
    assert requests[["reference", "levelled"]].to_numpy().tolist() == [
        ["Theirs.", "Hard."],
        ["Theirs.", "Easy."],
    ]


def test_requests_take_whole_held_out_articles_and_the_nearest_reference(articles):
    few, more = (take(articles, "validation", size, unit="groups") for size in (2, 5))
    assert set(few["id"]) < set(more["id"]) and set(more["split"]) == {"validation"}
    easy, hard = "The cat sat on the mat.", "The council investigated the irregular payments."
    versions = pd.DataFrame({"id": ["a1", "a2"], "group": "a", "article": "Text.", "summary": [hard, easy]})
    requests = at_every_target(versions, [90, 0])[["id", "target", "reference"]]
    assert requests.to_numpy().tolist() == [["a1", 90, easy], ["a1", 0, hard]]


def test_summarize_gives_one_summary_each_in_order(models, articles):
    texts = articles["article"].unique()[:3].tolist()
    options = {"model": models / "t5", "method": "lookahead", "summary_tokens": 8, "source_tokens": 32}
    with pytest.warns(UserWarning, match="of . articles were cut"):
        together = legible.summarize(texts, 70, **options)
        assert together == [legible.summarize([text], 70, **options)[0] for text in texts]
    assert all(together) and legible.summarize([], 70) == []


@pytest.mark.parametrize(
    ("texts", "target", "method", "message"),
    [
        ("One text.", 70, "lookahead", "list of texts"),
        (["Fine.", ""], 70, "lookahead", r"articles\[1\]"),
        (["그녀는 학교에 갔다."], 70, "lookahead", "English"),
        (["Fine."], "easy", "lookahead", "0 to 120"),
        (["Fine."], 70, "beam", "rewrite, compose, lookahead, instruct"),
    ],
)
def test_summarize_refuses_bad_input_before_it_loads_a_model(texts, target, method, message):
    with pytest.raises((TypeError, ValueError), match=message):
        legible.summarize(texts, target, model="no/such-model", method=method)

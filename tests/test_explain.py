"""`legible.explain`, on a tiny run's models and on the shipped ones."""

import math
import shutil
import unicodedata

import pandas as pd
import pytest
from conftest import ROOT
from sacrebleu import sentence_chrf

import legible
from legible.models.hub import Pretrained
from legible.nile import api
from legible.nile.crossfit import with_folds
from legible.nile.processors import LABELS, append
from legible.nile.quality import WITHHELD
from legible.study import explaining
from legible.study.profile import StudyError
from legible.study.run import Run


def test_odds_multiply_and_useless_explanations_get_no_weight():
    assert api.joined(pd.Series([0.75]), pd.Series([0.2]), 0.5).item() == pytest.approx(1.5 / 2.5)
    assert math.isfinite(api.joined(pd.Series([1.0]), pd.Series([0.0]), 1).item())
    labels, unsure = pd.Series(["entailment"] * 3 + ["contradiction"]), pd.Series([0.5] * 4)
    for explanations, weight in [([0.9] * 4, 0.5), ([0.1] * 4, 0), ([0.6, 0.6, 0.6, 0.4], 1)]:
        assert api.best_weight(unsure, pd.Series(explanations), labels) == weight


@pytest.mark.parametrize("language", ["en", "ko"])
def test_a_runs_own_model_decides_as_its_notebook_did(language, finished):
    rows = pd.read_json(finished.out / f"text/06_explanations_{language}.jsonl", lines=True).query(
        "fold == 0"
    )
    rows = rows.merge(pd.read_parquet(finished.out / f"scores/06_{language}_ours_append.parquet"), on="id")
    explainer = api.Explainer(finished.out / f"models/nile_{language}", "float32")
    found = explainer(rows[["id", "premise", "hypothesis"]])
    assert (
        len(found) and found[["t_e", "t_c"]].to_numpy().tolist() == rows[["t_e", "t_c"]].to_numpy().tolist()
    )
    assert found["entailment"].tolist() == pytest.approx(rows["entailment"].tolist(), abs=1e-4)


@pytest.mark.parametrize("weight", [0, 1])
def test_the_post_hoc_classifier_votes_and_is_not_needed_without_a_weight(weight, finished, tmp_path):
    model = shutil.copytree(finished.out / "models/nile_en", tmp_path / "model")
    (model / "weight.json").write_text(str(weight))
    if not weight:
        shutil.rmtree(model / "nile_ph")
    rows = pd.read_json(finished.out / "text/06_explanations_en.jsonl", lines=True).query("fold == 0")
    found = api.Explainer(model, "float32")(rows[["id", "premise", "hypothesis"]]).set_index("id")
    pair, post_hoc = (
        pd.read_parquet(finished.out / f"scores/06_en_{name}.parquet").set_index("id")["entailment"]
        for name in ("ours_baseline_none", "nile_ph_append")
    )
    odds = (pair / (1 - pair) * (post_hoc / (1 - post_hoc)) ** weight)[found.index]
    assert len(found) and found["entailment"].tolist() == pytest.approx(
        (odds / (1 + odds)).tolist(), abs=1e-4
    )


@pytest.mark.parametrize(
    ("entailment", "expected"),
    [(0.8, ("entailment", 0.8, "e", "c")), (0.25, ("contradiction", 0.75, "c", "e"))],
)
def test_the_explanation_is_the_chosen_labels_and_the_texts_are_tidied(
    entailment, expected, finished, monkeypatch
):
    def decide(explainer, rows):
        assert rows[["premise", "hypothesis"]].iloc[0].tolist() == ["비가 온다", "Tom은 젖었다"]
        return rows.assign(t_e="e", t_c="c", entailment=entailment, cut=False)

    monkeypatch.setattr(api.Explainer, "__call__", decide)
    typed = unicodedata.normalize("NFD", " 비가\n온다 ")
    assert legible.explain(typed, "Tom은 젖었다", finished.out / "models/nile_ko") == expected


@pytest.mark.parametrize(
    ("premise", "hypothesis", "cause"),
    [
        ("", "It rained.", "not empty"),
        (["It rained."], "It rained.", "each as a text"),
        ("It rained.", "비가 왔다.", "same language"),
        ("Шёл дождь.", "Было сухо.", "in neither"),
        ("비가 왔다.", "눈이 왔다.", "is for 'en'"),
    ],
)
def test_bad_input_is_refused(premise, hypothesis, cause, finished):
    with pytest.raises(ValueError, match=cause):
        legible.explain(premise, hypothesis, finished.out / "models/nile_en")


def test_a_long_text_is_cut_with_a_warning_and_a_wrong_folder_is_refused(finished):
    with pytest.warns(UserWarning, match="first 8 tokens"):
        legible.explain("It rained. " * 500, "It was dry.", finished.out / "models/nile_en")
    with pytest.raises(ValueError, match="models/nile_en or"):
        legible.explain("It rained.", "It was dry.", finished.out)


@pytest.mark.parametrize(
    ("changes", "afresh", "continues"),
    [
        ({}, False, True),
        ({}, True, False),
        ({"nli": "flute"}, False, False),
        ({"adapters": "new"}, False, False),
    ],
)
def test_no_run_on_flute_continues_from_an_adapter_that_has_seen_it(changes, afresh, continues, monkeypatch):
    rows = with_folds(explaining.sample("ko")).assign(t_e="", t_c="")
    run, starts = Run("any", changes=changes), []
    monkeypatch.setattr(run, "model", lambda setting: Pretrained(getattr(run.profile, setting), ROOT))
    monkeypatch.setattr(run, "cached", lambda *_, start: starts.append(start) or {"model": ROOT})
    explaining.train(run, explaining.design(run, "ko", "nile_ph", append), rows, 0, afresh=afresh)
    explaining.train_generators(run, rows, "ko")
    assert starts[0] == (api.SHIPPED / "ko/nile_ph" if continues else None)
    assert starts[-1] == (None if changes else api.SHIPPED / "ko/generator_entailment_contradiction")


@pytest.mark.parametrize(
    "change",
    [{"nli": "sample"}, {"nli_train_rows": 64}, {"explained_folds": 2}, {"korean_generator": "other/one"}],
)
def test_a_shipped_generator_explains_only_the_fold_that_it_did_not_learn(change, monkeypatch):
    monkeypatch.setattr(Run, "model", lambda run, setting: Pretrained(getattr(run.profile, setting), ROOT))
    published, rows = {"nile_generators": "shipped"}, explaining.sample("ko")
    assert explaining.generators_for(Run("any", "cpu", published), rows, "ko") == {
        (0, LABELS): api.SHIPPED / "ko/generator_entailment_contradiction"
    }
    with pytest.raises(StudyError, match="-p nile_generators train"):
        explaining.generators_for(Run("any", "cpu", published | change), rows, "ko")


PLAIN = {  # a sentence, its negation and its paraphrase
    "en": [
        ("It is raining today.", "It is not raining today.", "Rain is falling today."),
        ("He went home.", "He did not go home.", "He returned to his house."),
        ("The child is sleeping.", "The child is not sleeping.", "The child is asleep."),
        ("The room is cold.", "The room is not cold.", "The room is chilly."),
    ],
    "ko": [
        ("오늘은 비가 온다", "오늘은 비가 오지 않는다", "오늘은 비가 내린다"),
        ("그는 집에 갔다", "그는 집에 가지 않았다", "그는 귀가했다"),
        ("아이가 자고 있다", "아이가 자고 있지 않다", "아이가 잠들어 있다"),
        ("방이 춥다", "방이 춥지 않다", "방이 쌀쌀하다"),
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("language", PLAIN)
def test_the_shipped_models_see_a_negation_and_write_their_published_examples_again(language):
    labels = [[legible.explain(one, other).label for other in others] for one, *others in PLAIN[language]]
    negations, paraphrases = zip(*labels, strict=True)
    assert set(negations) == {"contradiction"}
    known_misses = 1 if language == "ko" else 0  # the Korean model misses the first
    assert set(paraphrases[known_misses:]) == {"entailment"}
    published = pd.read_json(ROOT / f"outputs/cpu/examples/06_explanations_{language}.jsonl", lines=True)
    overlap = []
    for row in published.itertuples():
        answer = legible.explain(row.premise, row.hypothesis)
        if (text := row.t_e if answer.label == "entailment" else row.t_c) != WITHHELD:
            overlap.append(sentence_chrf(answer.explanation, [text]).score)
    assert sum(overlap) / len(overlap) > 70  # in bfloat16, a near tie can fall either way

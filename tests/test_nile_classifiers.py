"""The classifiers, what they read, and the tables made from their predictions."""

import math

import pandas as pd
import pytest
import tiny
import torch
from peft import PeftModel
from test_encoder import FAMILIES, configured
from test_nile import ENGLISH
from transformers import AutoModelForSequenceClassification

from legible.models.hub import Pretrained
from legible.models.training import Recipe
from legible.nile import controls, tables
from legible.nile.classifier import Classifier, Design, loss_with_negatives, predict, train_classifier
from legible.nile.processors import aggregate, append, independent
from legible.study import explaining
from legible.study.nile_claims import BASELINE, NS, PH, nile_claims
from legible.study.run import Run

TEXTS = ["premise", "hypothesis", "t_e", "t_c"]
ENTAILED = ENGLISH["label"] == "entailment"
TELLING = ENGLISH.assign(
    t_e=ENTAILED.map({True: "so it is", False: "not"}), t_c=ENTAILED.map({True: "never", False: "but it is"})
)


def design(folder, variant="baseline", processor=None, layers=1, tokens=8):
    return Design(Pretrained.named(str(folder)), "en", variant, processor, layers, tokens)


@pytest.mark.parametrize(("family", "settings"), FAMILIES[:4])
@pytest.mark.parametrize(("layers", "labels"), [(1, ["neutral", "CONTRADICTION", "ENTAILMENT"]), (0, None)])
def test_a_trained_adapter_predicts_the_same_through_transformers_and_peft(
    family, settings, layers, labels, tmp_path
):
    words, rows = tiny.tokenizer("<s> $A </s>"), TELLING[:40:5]
    named = {"id2label": dict(enumerate(labels))} if labels else {}
    network = AutoModelForSequenceClassification.from_config(
        configured(family, tiny.VOCABULARY, **settings, **named)
    )
    # Without labels, it is an encoder alone, which gets a new head.
    (network if labels else network.base_model).save_pretrained(tmp_path), words.save_pretrained(tmp_path)
    own = design(tmp_path, "nile_ns", append, layers, 99)
    adapter = train_classifier(rows, own, Recipe(2, 4, 1e-2, precision="float32"), tmp_path / "work")["model"]
    plain = PeftModel.from_pretrained(
        AutoModelForSequenceClassification.from_pretrained(tmp_path), adapter
    ).eval()
    ours = Classifier.load(adapter, append, "float32").predict(rows)["entailment"]
    for row, found in zip(rows.itertuples(), ours, strict=True):
        second = f"{row.hypothesis}</s>entailment: {row.t_e} contradiction: {row.t_c}"
        logits = plain(**words(row.premise, second, return_tensors="pt")).logits[0]
        assert logits[[2, 1] if labels else [0, 1]].softmax(0)[0].item() == pytest.approx(found, abs=1e-4)


@pytest.mark.parametrize("variant", ["baseline", "nile_ph", "nile_ns", "nile"])
def test_each_variant_reads_its_own_texts_even_when_all_are_too_long(variant, models):
    classifier = Classifier(
        design(models / "nli", variant, None if variant == "baseline" else append), None, "float32"
    )
    texts = dict.fromkeys(TEXTS, "the river rose " * 300) | {"id": 0}
    found = classifier.predict(
        pd.DataFrame([texts, *(texts | {name: "No " + texts[name]} for name in TEXTS)])
    )
    first, *changed = found["entailment"]
    read = {"baseline": TEXTS[:2], "nile_ph": TEXTS[2:], "nile_ns": TEXTS, "nile": TEXTS}[variant]
    assert [name for name, score in zip(TEXTS, changed, strict=True) if abs(score - first) > 1e-6] == read
    assert found["cut"].all()


def test_an_answer_is_the_same_when_no_frozen_states_can_be_kept(models, monkeypatch):
    classifier = Classifier(design(models / "nli", tokens=30), None, "float32")
    kept = classifier.predict(ENGLISH[:20])
    monkeypatch.setattr("legible.nile.classifier.KEPT_BYTES", 10_000)
    classifier.frozen.forget()
    pd.testing.assert_frame_equal(classifier.predict(ENGLISH[:20]), kept, atol=1e-5)
    assert 0 < sum(states.nbytes for states in classifier.frozen.kept.values()) <= 10_000


@pytest.mark.parametrize("encoder", ["nli", "bert"])
def test_training_one_classifier_changes_no_other_on_its_encoder(encoder, models, tmp_path):
    own, rows = design(models / encoder), ENGLISH[:16]

    def untrained(seed):
        return Classifier(own, None, "float32", seed).predict(rows)["entailment"].tolist()

    before = untrained(0)
    adapter = train_classifier(rows, own, Recipe(2, 4, 1e-2, precision="float32"), tmp_path)["model"]
    assert predict(rows, own, adapter, "float32")["entailment"].tolist() != before
    assert untrained(0) == before
    assert (untrained(1) == before) == (encoder == "nli")  # only a new head depends on the seed


@pytest.mark.parametrize("processor", [independent, aggregate, append])
def test_a_processor_learns_to_follow_telling_explanations(processor, models, tmp_path):
    own, rows = design(models / "nli", "nile_ph", processor), TELLING.query("split == 'test'")
    trained = train_classifier(TELLING[:64], own, Recipe(3, 8, 3e-3, precision="float32"), tmp_path)
    assert predict(rows, own, trained["model"], "float32")["predicted"].tolist() == rows["label"].tolist()


def test_all_classifiers_learn_from_the_same_rows_and_only_ph_has_its_own_recipe(tiny_profile, monkeypatch):
    run, calls = Run("any", str(tiny_profile), {"explained_folds": 1, "post_hoc_epochs": 3}), []
    rows = explaining.inference_rows(run, "en").assign(t_e="", t_c="")

    def instead(function, examples, design, recipe, start):
        calls.append((design.variant, set(examples["group"]), recipe.epochs, start))
        return {"model": design.variant}

    monkeypatch.setattr(run, "cached", instead)
    for variant, processor in [("baseline", None), ("nile_ns", append), ("nile_ph", append)]:
        explaining.train(run, explaining.design(run, "en", variant, processor), rows, 0)
    explained, other = (set(rows.query("split == 'train' and fold == @fold")["group"]) for fold in (0, 1))
    first = ("baseline", other, 1, None)
    assert calls == [
        first,
        ("baseline", explained, 1, "baseline"),
        first,
        ("nile_ns", explained, 1, "baseline"),
        first,
        ("nile_ph", explained, 3, "baseline"),
    ]


def test_negative_samples_by_hand_and_in_training(models, tmp_path):
    scores, borrowed = torch.tensor([[2.0, 0.0], [0.0, 1.0]]), torch.tensor([[1.0, 9.0], [9.0, 3.0]])
    by_hand = math.log(1 + math.e**-2 + math.e**-1) + math.log(1 + math.e**-1 + math.e**2)
    assert loss_with_negatives(scores, [borrowed], torch.tensor([0, 1])) == pytest.approx(by_hand)
    for variant, choices in [("nile_ns", 2), ("nile", 3)]:
        own = design(models / "bert", variant, independent)
        done = train_classifier(TELLING, own, Recipe(1, 64, 1e-3), tmp_path / variant)
        assert done["curve"]["loss"][0] == pytest.approx(math.log(choices), abs=0.05)


def test_shuffling_gives_each_row_both_explanations_of_one_from_another_group():
    rows = ENGLISH.assign(t_e=ENGLISH["id"], t_c=ENGLISH["group"])
    changed = controls.shuffled(rows, seed=3)
    assert sorted(changed["t_e"]) == sorted(rows["id"]) and not (changed["t_c"] == rows["group"]).any()
    assert changed["t_e"].map(rows.set_index("id")["group"]).equals(changed["t_c"].rename("t_e"))


def test_the_filter_drops_training_rows_whose_explanations_are_alike():
    rows = pd.DataFrame({"split": ["train"] * 4 + ["validation"], "t_e": "it fits"})
    rows["t_c"] = ["no", "it fits", "it does not fit", "never", "it fits"]
    assert controls.filtered(rows).index.tolist() == [0, 2, 3, 4]


def test_the_nearest_explanation_is_never_from_the_same_premise_a_twin_or_a_held_out_row():
    pair = ("The river rose fast.", "The town was safe.")
    learning = pd.DataFrame(
        [
            (*pair, "entailment", "same premise", "train", "b"),
            ("The river rose quickly.", pair[1], "entailment", "twin", "train", "a"),
            ("The river rose fast!", pair[1], "entailment", "held out", "validation", "c"),
            ("A school won money", "Nobody came to see", "entailment", "far", "train", "d"),
            ("The river rose.", pair[1], "entailment", "near", "train", "e"),
            (*pair, "contradiction", "same premise", "train", "b"),
        ],
        columns=["premise", "hypothesis", "label", "explanation", "split", "group"],
    )
    found = controls.nearest(pd.concat([learning[:1].assign(group="a", split="test"), learning]))[:1]
    assert found[["t_e", "t_c"]].to_numpy().tolist() == [["near", ""]]


def predictions(seed, predicted, collapsed=False):
    traits = {"id": list("abcd"), "label": list("ecec"), "group": [0, 0, 1, 1], "type": list("xxxy")}
    outcome = {
        "predicted": list(predicted),
        "seed": seed,
        "collapsed": collapsed,
        "variant": "v",
        "cut": False,
    }
    outcome["entailment"] = [0.9 if label == "e" else 0.3 for label in predicted]
    return pd.DataFrame(traits | outcome | {"unseen_premise": [True, True, False, False]})


def test_accuracy_by_hand_leaves_out_a_collapsed_run():
    for predicted, collapsed in [(["entailment"] * 2, True), (["entailment", "contradiction"], False)]:
        rows = pd.DataFrame({"split": "validation", "label": "entailment", "predicted": predicted})
        assert set(explaining.outcome(Run("any"), rows)["collapsed"]) == {collapsed}
    runs = pd.concat([predictions(0, "ecee"), predictions(1, "ecce"), predictions(2, "eeee", collapsed=True)])
    row = tables.accuracy_table(runs, ["variant"]).iloc[0]
    assert row[["seeds", "collapsed", "n", "accuracy", "lo", "hi"]].tolist() == [2, 1, 4, 62.5, 25, 100]
    others = row[["unseen_premise_accuracy", "macro_accuracy", "seed_sd"]].tolist()
    assert others == pytest.approx([100, 250 / 6, 25 / 2**0.5])
    assert list(tables.accuracy_gap(runs, predictions(0, "ecec")).values()) == [1, 4, -37.5, -100, 0]
    assert math.isnan(tables.accuracy_table(runs[runs["collapsed"]], ["variant"])["accuracy"].item())


def test_movement_by_hand():
    moved = tables.movement(predictions(0, "ecce"), predictions(0, "ecee"))
    assert [moved[name] for name in ("flipped", "probability_moved", "difference")] == pytest.approx(
        [25, 15, -25]
    )


def test_leakage_adjustment_by_hand():
    """Three rows leak. Explanations mend two of those, and spoil the fourth."""
    found = tables.leakage_adjusted(predictions(0, "ecee"), predictions(0, "ceec"), predictions(0, "ecee"))
    names = ["leaking", "gain_if_leaking", "gain_if_not", "difference"]
    assert [found[name] for name in names] == pytest.approx([75, 200 / 3, -100, -50 / 3])


def test_the_talks_claims_follow_their_rules():
    right, half = predictions(0, "ecec"), predictions(0, "eeee")
    cells = {("en", *BASELINE): half, ("en", *NS): right, ("en", *PH): half}
    cells |= {("ko", *BASELINE): right, ("ko", *NS): half, ("ko", *PH): half}
    found = pd.DataFrame(nile_claims(cells, {"en": True, "ko": True}))
    assert found["published"].tolist() == pytest.approx([0.6, 1, -8.3, -23.3, -15])
    assert found["ours"].tolist() == [50, -50, 0, -50, -50]
    assert (found["verdict"] == "reproduced").tolist() == [True, False, False, True, True]
    weak = [row["verdict"] for row in nile_claims(cells, {"en": True, "ko": False})]
    assert weak[::2] == ["reproduced", "not reproduced", "untestable at this scale"]
    assert set(weak[1::2]) == {"untestable at this scale"}

"""The classifiers, what they read, and the tables made from their predictions."""

import math

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from sklearn.kernel_ridge import KernelRidge
from test_nile import ENGLISH
from transformers import DebertaV2Config, DebertaV2Model

from legible.models.loading import load_model, load_tokenizer
from legible.models.token_states import Depth, States, store_states
from legible.models.training import Recipe
from legible.nile import classifier as classifiers
from legible.nile import controls, crossfit, pair_odds, probes, tables
from legible.nile.design import Design
from legible.nile.nearest import with_nearest
from legible.nile.pair_states import pair_states
from legible.nile.processors import LABEL_NAMES, aggregate, append, independent
from legible.nile.quality import explanation_quality
from legible.nile.quotes import least_matched, with_quotes
from legible.nile.reader import passages
from legible.study.nile_claims import BASELINE, NS, PH, nile_claims

TEXTS = ["premise", "hypothesis", "t_e", "t_c"]
ENTAILED = ENGLISH["label"] == "entailment"
TELLING = ENGLISH.assign(
    t_e=ENTAILED.map({True: "so it is", False: "not"}), t_c=ENTAILED.map({True: "never", False: "but it is"})
)


def test_stored_states_are_the_encoders_and_are_not_made_twice(models, tmp_path):
    depth, encoder, rows = Depth(1, 12), models / "bert", ENGLISH[:40]
    first = store_states(rows[:30], encoder, depth, columns=["premise"], folder=tmp_path / "a")
    second = store_states(rows, encoder, depth, [first], columns=["premise"], folder=tmp_path / "b")
    empty = store_states(rows, encoder, depth, [first, second], columns=["premise"], folder=tmp_path / "c")
    assert (
        sum(len(pd.read_parquet(own / "index.parquet")) for own in (first, second))
        == rows["premise"].nunique()
    )
    states = States(tmp_path / "no model is needed", depth, [first, second, empty])
    words, network = load_tokenizer(encoder), load_model(encoder).cpu()
    for text in rows["premise"]:
        tokens = words(text, truncation=True, max_length=14, return_tensors="pt")
        plain = network(**tokens, output_hidden_states=True).hidden_states[1][0]
        assert np.allclose(states.of([text])[0], plain.detach(), atol=5e-3)
        assert states.were_cut([text]) == [len(words(text).input_ids) > 14]


@pytest.mark.parametrize("buckets", [8, 256])
def test_pair_states_are_those_of_a_plain_deberta(buckets, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.5}
    relative = {"relative_attention": True, "position_buckets": buckets, "pos_att_type": ["c2p", "p2c"]}
    network = DebertaV2Model(DebertaV2Config(vocab_size=tiny.VOCABULARY, **sizes, **relative)).eval()
    words, rows = tiny.tokenizer("<s> $A </s>"), ENGLISH[:5]
    network.save_pretrained(tmp_path), words.save_pretrained(tmp_path)
    ours = pair_states(rows, tmp_path, folder=tmp_path).set_index("id")["states"]
    for row in rows.itertuples():
        plain = network(**words(row.premise, row.hypothesis, return_tensors="pt"))[0][0].detach()
        assert np.allclose(ours[row.id], torch.cat([plain[0], plain.mean(0)]), atol=1e-4)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("variant", ["baseline", "nile_ph", "nile_ns", "nile"])
def test_each_variant_reads_its_own_texts_even_when_all_are_too_long(variant, frozen, models):
    torch.manual_seed(0)
    design = Design(variant, None if variant == "baseline" else append, "en", 10, frozen=frozen)
    classifier = classifiers.build_classifier(models / "bert", design, TELLING[:8], [])
    texts = dict.fromkeys(TEXTS, "the river rose " * 300)
    rows = pd.DataFrame([texts, *(texts | {name: "No " + text} for name, text in texts.items())])
    rows = classifiers.clipped(classifier, rows)
    first, *changed = classifiers.probabilities(classifier, rows)
    read = {"baseline": TEXTS[:2], "nile_ph": TEXTS[2:], "nile_ns": TEXTS, "nile": TEXTS}[variant]
    assert [name for name, score in zip(texts, changed, strict=True) if abs(score - first) > 1e-6] == read
    assert rows["cut"].all()


def test_a_readers_answer_does_not_depend_on_the_rest_of_the_batch(models):
    design, rows = Design("nile_ns", append, "en", 30, frozen=True), TELLING[::20]
    reader = classifiers.build_classifier(models / "bert", design, rows, []).eval()
    alone = torch.cat([reader(rows[row : row + 1]) for row in range(len(rows))])
    assert torch.allclose(reader(rows), alone, atol=1e-5)
    names = LABEL_NAMES["ko"]
    assert append(lambda texts: passages(texts, names), ["a", ""], ["b: c", ""], names) == [
        ["a", ""],
        ["b: c", ""],
    ]


def decisions(rows, design, models, folder, odds=None):
    recipe, model = Recipe(3, 8, 1e-2 if design.frozen else 3e-3, precision="float32"), models / "bert"
    trained = classifiers.train_classifier(
        rows, model, design=design, recipe=recipe, odds=odds, folder=folder
    )
    held_out = rows[rows["split"] == "test"]
    return classifiers.classify(held_out, trained, model, design=design, odds=odds, folder=folder)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("processor", [independent, aggregate, append])
def test_a_processor_learns_to_follow_telling_explanations(processor, frozen, models, tmp_path):
    found = decisions(TELLING, Design("nile_ph", processor, "en", 8, frozen=frozen), models, tmp_path)
    assert (found["predicted"] == found["label"]).all() and set(found["validation_accuracy"]) == {100}


def test_ours_finds_each_rows_odds_by_its_id(models, tmp_path):
    odds = ENGLISH[["id"]].assign(log_odds=6 * ENTAILED - 3).sample(frac=1, random_state=0)
    blank = ENGLISH.assign(premise="a", hypothesis="b")
    found = decisions(blank, Design("ours_baseline", None, "en", 8, frozen=True), models, tmp_path, odds)
    assert (found["predicted"] == found["label"]).all()


@pytest.mark.parametrize("most_rows", [60, 8000])
def test_each_rows_odds_are_those_of_a_regression_that_never_saw_its_group(most_rows, monkeypatch):
    monkeypatch.setattr(pair_odds, "MOST_ROWS", most_rows)
    states = np.random.default_rng(0).normal(size=(len(ENGLISH), 6)) + ENTAILED.to_numpy()[:, None]
    pairs = ENGLISH[["id"]].assign(states=list(states)).sample(frac=1, random_state=0)
    fitted = pair_odds.fit_odds(ENGLISH, pairs)
    ours = ENGLISH["id"].map(pair_odds.honest_odds(pairs, fitted).set_index("id")["log_odds"])

    used, answers, plain = ENGLISH["id"].isin(fitted["id"]), 2.0 * ENTAILED - 1, np.empty(len(ENGLISH))
    assert set(ENGLISH["split"][used]) == {"train"} and used.sum() < most_rows + 10
    states = (states - states[used].mean(0)) / states[used].std(0)
    for group in ENGLISH["group"].unique():
        own = ENGLISH["group"] == group
        regression = KernelRidge(alpha=0.1, kernel="rbf").fit(states[used & ~own], answers[used & ~own])
        plain[own] = regression.predict(states[own])
    assert np.allclose(ours, 2 * plain / ((answers - plain)[used] ** 2).mean())


def test_negative_samples_by_hand_and_in_training(models, tmp_path):
    scores, borrowed = torch.tensor([[2.0, 0.0], [0.0, 1.0]]), torch.tensor([[1.0, 9.0], [9.0, 3.0]])
    by_hand = math.log(1 + math.e**-2 + math.e**-1) + math.log(1 + math.e**-1 + math.e**2)
    assert classifiers.loss_with_negatives(scores, [borrowed], torch.tensor([0, 1])) == pytest.approx(by_hand)
    for variant, choices in [("nile_ns", 2), ("nile", 4)]:
        options = {"design": Design(variant, independent, "en", 8, frozen=True), "folder": tmp_path / variant}
        recipe = Recipe(1, 64, 1e-3, precision="bfloat16")  # which a reader must not follow
        done = classifiers.train_classifier(TELLING, models / "bert", recipe=recipe, **options)
        assert done["curve"]["loss"][0] == pytest.approx(math.log(choices), abs=0.15)


def test_shuffling_gives_each_row_both_explanations_of_one_from_another_group():
    rows = ENGLISH.assign(t_e=ENGLISH["id"], t_c=ENGLISH["group"])
    changed = probes.shuffled(rows, seed=3)
    assert sorted(changed["t_e"]) == sorted(rows["id"]) and not (changed["t_c"] == rows["group"]).any()
    assert changed["t_e"].map(rows.set_index("id")["group"]).equals(changed["t_c"].rename("t_e"))


def test_without_cross_fitting_a_training_row_meets_the_generator_that_learned_it():
    rows = crossfit.deal(ENGLISH.query("split == 'train'"), ENGLISH.query("split == 'validation'"))
    changed = controls.without_cross_fitting(rows)
    asked = set(crossfit.in_fold(changed, 0).query("split == 'train' and label == 'entailment'")["id"])
    assert asked == set(crossfit.lessons(rows, "entailment", 0)["id"])
    assert changed.query("split != 'train'").equals(rows.query("split != 'train'"))


def test_the_filter_drops_training_rows_whose_explanations_are_alike():
    rows = pd.DataFrame({"split": ["train"] * 4 + ["validation"], "t_e": "it fits"})
    rows["t_c"] = ["no", "it fits", "it does not fit", "never", "it fits"]
    assert controls.informative(rows).index.tolist() == [0, 2, 3, 4]


def test_the_nearest_explanation_is_never_from_the_same_premise_a_twin_or_a_held_out_row(models):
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
    found = with_nearest(learning[:1].assign(group="a"), learning, models / "bert", Depth(0, 20))
    assert found[["t_e", "t_c"]].to_numpy().tolist() == [["near", ""]]


def test_a_quote_holds_the_words_that_differ(models):
    assert least_matched(list("abcde"), np.array([0, 5, 1, 5, 0])) == "b c d"
    rows = pd.DataFrame(
        [("The town was very old today.", "The town was very cold today.")], columns=TEXTS[:2]
    )
    found = with_quotes(rows, models / "bert", Depth(1, 20), language="en").iloc[0]
    assert found["t_e"].startswith("“cold") and "fits “old" in found["t_e"] and "conflicts" in found["t_c"]


def test_quality_is_that_of_the_right_labels_explanation(models):
    gold = ENGLISH["explanation"]
    rows = ENGLISH.assign(t_e=gold.where(ENTAILED, "x x"), t_c=gold.where(~ENTAILED, "x x"))[:8]
    found = explanation_quality({"right": rows, "wrong": probes.swapped(rows)}, models / "bert", 1)
    means = found.drop(columns="id").groupby("source").mean()
    assert means.loc["right", ["chrf", "bertscore", "duplicate"]].tolist() == pytest.approx([100, 100, 0])
    assert means.loc["wrong", ["repeated_words", "duplicate"]].tolist() == [50, 87.5]
    assert means["chrf"]["wrong"] < means["chrf"]["unrelated"] < means["chrf"]["copy"] < 100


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
    assert classifiers.has_collapsed(pd.Series([0.6, 0.9]))
    assert not classifiers.has_collapsed(pd.Series([0.4, 0.9]))
    runs = pd.concat([predictions(0, "ecee"), predictions(1, "ecce"), predictions(2, "eeee", collapsed=True)])
    row = tables.accuracy_table(runs, ["variant"]).iloc[0]
    assert row[["seeds", "collapsed", "n", "accuracy", "lo", "hi"]].tolist() == [2, 1, 4, 62.5, 25, 100]
    others = row[["unseen_premise_accuracy", "macro_accuracy", "seed_sd"]].tolist()
    assert others == pytest.approx([100, 250 / 6, 25 / 2**0.5])
    assert list(tables.accuracy_gap(runs, predictions(0, "ecec")).values()) == [1, 4, -37.5, -100, 0]
    assert math.isnan(tables.accuracy_table(runs[runs["collapsed"]], ["variant"])["accuracy"].item())


def test_movement_and_thresholds_by_hand():
    moved = tables.movement(predictions(0, "ecce"), predictions(0, "ecee"))
    assert [moved[name] for name in ("flipped", "probability_moved", "difference")] == pytest.approx(
        [25, 15, -25]
    )
    quality = pd.DataFrame({"id": list("abcd"), "chrf": [10, 30, 50, 90], "bertscore": 70})
    assert [row["accuracy"] for row in tables.accuracy_at(predictions(0, "ecee"), quality)] == [75, 50, 25]


def test_the_talks_claims_follow_their_rules():
    right, half = predictions(0, "ecec"), predictions(0, "eeee")
    cells = {("en", *BASELINE): half, ("en", *NS): right, ("en", *PH): half}
    cells |= {("ko", *BASELINE): right, ("ko", *NS): half, ("ko", *PH): half}
    found = pd.DataFrame(nile_claims(cells, {"en": True, "ko": True}, True))
    assert found["published"].tolist() == pytest.approx([0.6, 1, -8.3, -23.3, -15])
    assert found["ours"].tolist() == [50, -50, 0, -50, -50]
    assert (found["verdict"] == "reproduced").tolist() == [True, False, False, True, True]
    weak = [row["verdict"] for row in nile_claims(cells, {"en": True, "ko": False}, False)]
    assert weak[::2] == ["reproduced", "not reproduced", "not comparable"]
    assert set(weak[1::2]) == {"untestable at this scale"}

import math

import pandas as pd
import pytest
import torch
from transformers import XLMRobertaConfig, XLMRobertaModel

from legible.data.corpora import load_korean, load_nli
from legible.data.sources import SAMPLE
from legible.models.hub import ModelError
from legible.models.loading import load_encoder
from legible.models.training import Recipe
from legible.nile import crossfit
from legible.nile.classifier import Classifier, Design, classify, has_collapsed, train_classifier
from legible.nile.generators import explain, train_generator
from legible.nile.prefix_lm import PrefixLM
from legible.nile.processors import LABEL_NAMES, LABELS, aggregate, append, independent
from legible.nile.recitals import WITHHELD, without_recitals
from legible.nile.tables import accuracy_gap, accuracy_table

ENGLISH = load_nli("sample", SAMPLE)
KOREAN = load_korean("sample", SAMPLE, ENGLISH)


def test_processors_by_hand():
    table = {"yes": [1.0, 2.0], "no": [3.0, 5.0], "수반: yes 모순: no": [7.0, 8.0]}

    def scores(processor):
        return processor(
            lambda texts: torch.tensor([table[t] for t in texts]), ["yes"], ["no"], LABEL_NAMES["ko"]
        )

    assert scores(independent).tolist() == [[1, 3]]
    assert scores(aggregate)[0].tolist() == pytest.approx(
        [math.log(math.e + math.e**5), math.log(math.e**3 + math.e**2)]
    )
    assert scores(append).tolist() == [[7, 8]]


def test_no_generator_explains_a_row_whose_twin_it_learned_from():
    rows = crossfit.deal(ENGLISH[ENGLISH["split"] == "train"], ENGLISH[ENGLISH["split"] == "validation"])
    explained = []
    for fold in crossfit.FOLDS:
        asked = crossfit.in_fold(rows, fold)
        explained += asked["id"].tolist()
        for label in LABELS:
            learned = crossfit.lessons(rows, label, fold)
            assert (
                len(learned) == 28 and set(learned["label"]) == {label} and set(learned["split"]) == {"train"}
            )
            assert all(not set(learned[text]) & set(asked[text]) for text in ("premise", "hypothesis"))
    assert sorted(explained) == sorted(rows["id"])


@pytest.mark.parametrize(
    ("model", "rows", "language"), [("t5", ENGLISH, "en"), ("gpt2", ENGLISH, "en"), ("bert", KOREAN, "ko")]
)
def test_each_kind_of_generator_learns_to_write_from_its_input(model, rows, language, models, tmp_path):
    rows = rows.iloc[[0, 50, 100]]
    rows = rows.assign(explanation=rows["explanation"].str.split().str[1:4].str.join(" "))
    options = {"language": language, "tokens": 20}
    recipe = Recipe(150, 3, 1e-2, precision="float32")
    trained = train_generator(rows, models / model, recipe=recipe, folder=tmp_path / "train", **options)
    written = explain(rows, trained["model"], models / model, folder=tmp_path / "write", **options)
    assert dict(zip(written["id"], written["text"], strict=True)) == dict(
        zip(rows["id"], rows["explanation"], strict=True)
    )


def test_a_generator_without_tokens_for_the_language_is_refused(models, tmp_path):
    rows = ENGLISH[:4].assign(explanation="ความหมายไม่ตรงกัน")
    with pytest.raises(ModelError, match="no tokens"):
        train_generator(
            rows, models / "t5", language="ko", recipe=Recipe(1, 2, 1e-3), tokens=20, folder=tmp_path
        )


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_the_prefix_model_reads_as_its_encoder_did_and_cannot_see_ahead(family, models, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.5}
    XLMRobertaModel(XLMRobertaConfig(vocab_size=50, **sizes)).save_pretrained(tmp_path)
    folder = models / "bert" if family == "bert" else tmp_path
    network, states = PrefixLM(load_encoder(folder, is_decoder=True), list(range(2, 20))), []
    network.encoder.register_forward_hook(lambda module, args, output: states.append(output[0][0]))
    for target in ([7, 8, 9], [7, 12, 9]):
        network.summed_loss([[3, 4, 5], [6] * 9], [target, [7]])
    assert torch.allclose(states[0][:3], load_encoder(folder)(torch.tensor([[3, 4, 5]]))[0][0], atol=1e-4)
    assert torch.equal(states[0][:4], states[1][:4]) and not torch.equal(states[0][4], states[1][4])
    assert network.write([[3, 4, 5], [6] * 9], 0, 6)[0] == network.write([[3, 4, 5]], 0, 6)[0]


@pytest.mark.parametrize(
    ("variant", "read"),
    [
        ("baseline", {"premise", "hypothesis"}),
        ("nile_ph", {"t_e", "t_c"}),
        ("nile_ns", {"premise", "hypothesis", "t_e", "t_c"}),
    ],
)
def test_each_variant_reads_its_own_texts_even_when_all_are_too_long(variant, read, models):
    classifier = Classifier(
        models / "bert", Design(variant, None if variant == "baseline" else append, "en", 10)
    )
    texts = dict.fromkeys(["premise", "hypothesis", "t_e", "t_c"], "the river rose " * 300)
    rows = classifier.clipped(
        pd.DataFrame([texts, *(texts | {name: "No " + text} for name, text in texts.items())])
    )
    first, *changed = classifier.probabilities(rows)
    assert {name for name, score in zip(texts, changed, strict=True) if abs(score - first) > 1e-6} == read
    assert rows["cut"].all()


@pytest.mark.parametrize("processor", [independent, aggregate, append])
def test_a_processor_learns_to_follow_telling_explanations(processor, models, tmp_path):
    entailed = ENGLISH["label"] == "entailment"
    rows = ENGLISH.assign(
        t_e=entailed.map({True: "so it is", False: "not"}),
        t_c=entailed.map({True: "never", False: "but it is"}),
    )
    design, recipe = Design("nile_ph", processor, "en", 8), Recipe(2, 8, 3e-3, precision="float32")
    trained = train_classifier(rows, models / "bert", design=design, recipe=recipe, folder=tmp_path / "train")
    predicted = classify(
        rows[rows["split"] == "test"], trained, models / "bert", design=design, folder=tmp_path
    )
    assert (predicted["predicted"] == predicted["label"]).all() and not predicted["collapsed"].any()


def predictions(seed, predicted, collapsed=False):
    traits = {
        "id": list("abcd"),
        "label": list("ecec"),
        "group": [0, 0, 1, 1],
        "type": list("xxxy"),
        "cut": False,
    }
    outcome = {"predicted": list(predicted), "seed": seed, "collapsed": collapsed, "variant": "v"}
    return pd.DataFrame(traits | outcome | {"unseen_premise": [True, True, False, False]})


def test_accuracy_by_hand_leaves_out_a_collapsed_run():
    assert has_collapsed(pd.Series([0.6, 0.9])) and not has_collapsed(pd.Series([0.4, 0.9]))
    runs = pd.concat([predictions(0, "ecee"), predictions(1, "ecce"), predictions(2, "eeee", collapsed=True)])
    row = accuracy_table(runs, ["variant"]).iloc[0]
    assert row[["seeds", "collapsed", "n", "accuracy", "lo", "hi"]].tolist() == [2, 1, 4, 62.5, 25, 100]
    assert row[["unseen_premise_accuracy", "macro_accuracy"]].tolist() == pytest.approx([100, 250 / 6])
    assert accuracy_gap(runs, predictions(0, "ecec")) == {
        "seeds": 1,
        "n": 4,
        "difference": -37.5,
        "lo": -75,
        "hi": 0,
    }
    assert math.isnan(accuracy_table(runs[runs["collapsed"]], ["variant"])["accuracy"].item())


def test_an_example_that_recites_seven_words_of_training_text_is_withheld():
    training = pd.DataFrame({"explanation": ["One two three, four five six seven eight."]})
    examples = pd.DataFrame(
        {"t_e": ["So two three four five six seven eight"], "t_c": ["two three four five six seven"]}
    )
    assert without_recitals(examples, training).iloc[0].tolist() == [
        WITHHELD,
        "two three four five six seven",
    ]

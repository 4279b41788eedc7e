import math

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, XLMRobertaConfig, XLMRobertaModel

from legible.data.corpora import load_korean, load_nli
from legible.data.sources import SAMPLE
from legible.models.decoding import greedy
from legible.models.hub import ModelError
from legible.models.loading import load_encoder, load_model, load_tokenizer
from legible.models.training import Recipe, fit
from legible.nile import crossfit
from legible.nile.generators import explain, train_generator
from legible.nile.prefix_generators import explain_from_prefix, train_prefix_generator
from legible.nile.prefix_lm import PrefixLM
from legible.nile.processors import LABEL_NAMES, LABELS, aggregate, append, independent
from legible.nile.prompts import prompts
from legible.nile.recitals import WITHHELD, without_recitals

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
    train, write = (
        (train_prefix_generator, explain_from_prefix) if model == "bert" else (train_generator, explain)
    )
    trained = train(rows, models / model, recipe=recipe, folder=tmp_path / "train", **options)
    written = write(rows, trained["model"], models / model, folder=tmp_path / "write", **options)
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
    source = torch.tensor([[3, 4, 5]], device=states[0].device)
    assert torch.allclose(states[0][:3], load_encoder(folder)(source)[0][0], atol=1e-4)
    assert torch.equal(states[0][:4], states[1][:4]) and not torch.equal(states[0][4], states[1][4])
    assert network.write([[3, 4, 5], [6] * 9], 0, 6)[0] == network.write([[3, 4, 5]], 0, 6)[0]


def test_the_prefix_model_quotes_words_that_its_vocabulary_lacks(models, tmp_path):
    rng, end = np.random.default_rng(0), 1
    sources = [[3, 4, *rng.choice(range(100, 2000), 3, replace=False).tolist(), 5, 6] for _ in range(1632)]
    targets = [[9, *source[1:5], end] for source in sources]
    torch.manual_seed(0)
    network = PrefixLM(load_encoder(models / "bert", is_decoder=True), [end, 4, 9])
    network.warm_start(targets)

    def loss(rows):
        return network.summed_loss([sources[row] for row in rows], [targets[row] for row in rows])

    fit(network, loss, [1] * 1600, [1] * 1600, Recipe(1, 16, 5e-3, precision="float32"), tmp_path)
    assert network.write(sources[1600:], end, 10) == [target[:-1] for target in targets[1600:]]


def test_t5_explains_as_generate_does_and_only_its_decoder_learns(models, tmp_path):
    rows, options = ENGLISH[:6], {"language": "en", "tokens": 24}
    recipe = Recipe(1, 3, 1e-3, precision="float32")
    trained = train_generator(
        rows, models / "t5", recipe=recipe, decoder_only=True, folder=tmp_path, **options
    )
    before, after = (
        load_model(folder, AutoModelForSeq2SeqLM) for folder in (models / "t5", trained["model"])
    )
    changed = [name for name, own in after.state_dict().items() if not own.equal(before.state_dict()[name])]
    assert changed and all(name.startswith(("decoder.block", "decoder.final")) for name in changed)
    words = load_tokenizer(models / "t5")
    plain = greedy(after, words, prompts(rows, words, "seq2seq", **options), 24, no_repeat_ngram_size=4)
    ours = explain(rows, trained["model"], models / "t5", folder=tmp_path, **options).set_index("id")
    assert ours["text"][rows["id"]].tolist() == plain


def test_an_example_that_recites_seven_words_of_training_text_is_withheld():
    training = pd.DataFrame({"explanation": ["One two three, four five six seven eight."]})
    examples = pd.DataFrame(
        {"t_e": ["So two three four five six seven eight"], "t_c": ["two three four five six seven"]}
    )
    assert without_recitals(examples, training).iloc[0].tolist() == [
        WITHHELD,
        "two three four five six seven",
    ]

"""What GPUs, Apple Silicon and the `paper` profile's models ask for, on stand-ins that need none of them."""

import json
import shutil

import pandas as pd
import pytest
import sentencepiece
import tiny
import torch
import transformers
from transformers import AutoModelForCausalLM, BertTokenizer, MT5Config, RobertaConfig, RobertaModel
from transformers.integrations import hub_kernels

from legible.metrics.overlap import bertscorer
from legible.models import causal
from legible.models.device import processes
from legible.models.hub import ModelError
from legible.models.loading import load_model, load_tokenizer
from legible.models.training import Recipe, fit
from legible.nile.generators import generator_kind

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}


def train_with_trl(models, folder):
    words, network = load_tokenizer(models / "gpt2"), load_model(models / "gpt2", AutoModelForCausalLM)
    recipe, prompts = Recipe(1, 2, 1e-3, precision="float32"), pd.DataFrame({"prompt": ["the", "a"] * 2})

    def reward(completions, **others):
        return [float(len(text)) for text in completions]

    return (
        causal.fit_causal(network, words, [[5, 6]] * 4, [[7, 1]] * 4, recipe, folder / "sft"),
        causal.fit_grpo(network, words, prompts, reward, recipe, folder / "grpo", rollouts=2, tokens=3),
    )


def test_no_way_of_loading_a_model_asks_for_kernels_from_the_hub(models, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(
        transformers.PreTrainedModel, "set_use_kernels", lambda model, use, *others: asked.append(use)
    )
    bertscorer(models / "bert", 1)
    train_with_trl(models, tmp_path)
    assert asked == [False] * 3  # the judge, the policy, and the reference model that TRL loads


@pytest.mark.parametrize("load", [load_model, lambda folder: bertscorer(folder, 1)])
def test_a_model_folder_cannot_name_a_kernel_from_the_hub(load, models, tmp_path, monkeypatch):
    def fetch(name, **options):
        pytest.fail(f"{name} would have been downloaded")

    monkeypatch.setattr(hub_kernels, "get_kernel", fetch)
    config = shutil.copytree(models / "bert", tmp_path / "model") / "config.json"
    named = {"attn_implementation": "kernels-community/attention@main"}
    config.write_text(json.dumps(json.loads(config.read_text()) | named))
    assert load(config.parent)


def test_one_process_trains_with_its_own_batch_size_though_it_sees_two_gpus(models, tmp_path, monkeypatch):
    found = transformers.TrainingArguments.__post_init__

    def with_two_gpus(settings):
        found(settings)
        settings._n_gpu = 2

    monkeypatch.setattr(transformers.TrainingArguments, "__post_init__", with_two_gpus)
    assert [len(curve) for curve in train_with_trl(models, tmp_path)] == [2, 2]


def test_training_needs_no_foreach_kernels_which_apple_silicon_lacks(tmp_path, monkeypatch):
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *anything: False)
    model = torch.nn.Linear(1, 1, device=processes().device)
    curve = fit(model, lambda rows: model.weight.sum(), [1], [1], Recipe(2, 1, 0.1), tmp_path)
    assert curve["loss"][1] == pytest.approx(curve["loss"][0] - 0.1, abs=1e-5)


@pytest.mark.parametrize(("types", "second_type"), [(1, 0), (2, 1)])
def test_a_pair_gets_only_the_token_types_that_its_model_has(types, second_type, tmp_path):
    vocabulary = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "rain", "sun"]  # BERT's tokenizer, as KLUE RoBERTa has
    BertTokenizer({token: number for number, token in enumerate(vocabulary)}).save_pretrained(tmp_path)
    RobertaModel(RobertaConfig(vocab_size=8, type_vocab_size=types, **SIZES)).save_pretrained(tmp_path)
    network = load_model(tmp_path)
    pair = load_tokenizer(tmp_path)(["rain"], ["sun"], return_tensors="pt").to(network.device)
    by_hand = torch.tensor([[0, 0, 0, second_type, second_type]], device=network.device)
    assert torch.equal(network(**pair)[0], network(pair.input_ids, token_type_ids=by_hand)[0])


def test_a_tokenizer_loads_from_a_sentencepiece_file_alone_as_mt5s_does(tmp_path):
    special = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text for text in tiny.sample_texts() if text.isascii()),
        model_prefix=tmp_path / "spiece",
        vocab_size=200,
        num_threads=1,
        minloglevel=2,
        **special,
    )
    MT5Config().save_pretrained(tmp_path)
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "spiece.model"))
    assert load_tokenizer(tmp_path)("the river rose").input_ids == [*pieces.encode("the river rose"), 1]


@pytest.mark.parametrize(
    ("family", "kind"),
    [
        ("t5", "seq2seq"),
        ("bart", "seq2seq"),
        ("gpt2", "causal"),
        ("gpt_neox", "causal"),
        ("xlm-roberta", "masked"),
    ],
)
def test_a_generators_kind_follows_from_its_family(family, kind, tmp_path):
    transformers.AutoConfig.for_model(family, architectures=["XLMRobertaForMaskedLM"]).save_pretrained(
        tmp_path
    )
    assert generator_kind(tmp_path) == kind


@pytest.mark.parametrize("family", ["electra", "distilbert", "deberta-v2", "camembert", "whisper"])
def test_a_model_that_cannot_generate_text_is_refused(family, tmp_path):
    transformers.AutoConfig.for_model(family).save_pretrained(tmp_path)
    with pytest.raises(ModelError, match=f"The {family} model .* cannot generate"):
        generator_kind(tmp_path)

"""Tiny models with random weights, and the profile that runs the study on them. They need no network."""

import json
from itertools import accumulate
from pathlib import Path

import pandas as pd
import torch
import yaml
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    BertConfig,
    BertForMaskedLM,
    BertForSequenceClassification,
    GPT2Config,
    GPT2LMHeadModel,
    PreTrainedTokenizerFast,
    T5Config,
    T5ForConditionalGeneration,
)

from legible.data.articles import sample_articles
from legible.data.sources import SAMPLE
from legible.models.loading import pad
from legible.models.training import Recipe, fit
from legible.summaries.ours import train_ours
from legible.summaries.selector import CONTEXTS
from legible.text import split_sentences

VOCABULARY = 2500


def sample_texts():
    for file in SAMPLE:
        for row in map(json.loads, file.read_text(encoding="utf-8").splitlines()):
            yield from (
                row[name] for name in ("article", "premise", "hypothesis", "explanation") if name in row
            )
    yield "Summarize Premise: Hypothesis: Explanation: 전제 가설 설명 수반 모순 0123456789"


def tokenizer(template="$A </s>"):
    core = Tokenizer(models.BPE(unk_token="<unk>"))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    special = ["<pad>", "</s>", "<unk>", "<s>"]
    core.train_from_iterator(
        sample_texts(),
        trainers.BpeTrainer(vocab_size=VOCABULARY, special_tokens=special, show_progress=False),
    )
    core.post_processor = processors.TemplateProcessing(
        template, f"{template} $B </s>", [("</s>", 1), ("<s>", 3)]
    )
    names = {"pad_token": "<pad>", "eos_token": "</s>", "sep_token": "</s>", "unk_token": "<unk>"}
    return PreTrainedTokenizerFast(
        tokenizer_object=core, cls_token="<s>", mask_token="<unk>", model_max_length=512, **names
    )


def t5(seed=0, vocabulary=VOCABULARY, **settings):
    torch.manual_seed(seed)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3}
    config = T5Config(vocab_size=vocabulary, decoder_start_token_id=0, **sizes | settings)
    return T5ForConditionalGeneration(config).eval()


def bart(seed=0, vocabulary=VOCABULARY, **settings):
    torch.manual_seed(seed)
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
    sizes = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    tokens = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 1, "bos_token_id": 3}
    return BartForConditionalGeneration(
        BartConfig(vocab_size=vocabulary, d_model=32, **sizes, **tokens, **settings)
    ).eval()


def teach_to_write(model, words):
    """A few steps on the sample, so that its summaries are English words that have a score."""
    rows = [json.loads(line) for line in SAMPLE[0].read_text(encoding="utf-8").splitlines()][:16]
    cut = {"truncation": True, "max_length": 12, "return_tensors": "pt", "padding": True}
    batch, labels = (
        words([r["article"] for r in rows], **cut),
        words([r["summaries"][0] for r in rows], **cut),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-2)
    for _ in range(60):
        model(input_ids=batch.input_ids, labels=labels.input_ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def fit_seq2seq(model, sources, targets, recipe, folder):
    def summed_loss(rows):
        ids, mask = pad([sources[row] for row in rows], 0)
        labels, real = pad([targets[row] for row in rows], -100)
        return model(input_ids=ids, attention_mask=mask, labels=labels).loss * real.sum()

    return fit(model, summed_loss, list(map(len, sources)), list(map(len, targets)), recipe, folder)


def levels(articles):
    """A stand-in for the Levels corpus, made from the sample."""
    openings = [split_sentences(text)[:5] for text in articles["article"].unique()[:12]]
    texts = {"level_90": "The town will get a boat.", "level_50": "The council is providing a ferry."}
    rewrites = pd.DataFrame({"source": [sentences[0] for sentences in openings], **texts})
    roles = [
        {"source": " ".join(sentences), "ends": list(accumulate(len(text) + 1 for text in sentences))}
        | {"importance": [2, 1, 1, 0, 0], "context": CONTEXTS}
        for sentences in openings
    ]
    return {"rewrites": rewrites, "main_sentences": rewrites, "roles": pd.DataFrame(roles)}


def build(folder: Path) -> Path:
    """Writes the models and `tiny.yaml`, and returns the latter."""
    words = tokenizer()
    summarizer = teach_to_write(t5(), words)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    encoder = BertForMaskedLM(BertConfig(vocab_size=VOCABULARY, intermediate_size=48, **sizes))
    causal = GPT2LMHeadModel(GPT2Config(vocab_size=VOCABULARY, bos_token_id=1, eos_token_id=1, **sizes))
    labels = {"nli": ["neutral", "contradiction", "entailment"], "factcc": ["CORRECT", "INCORRECT"]}
    sizes |= {"vocab_size": VOCABULARY, "intermediate_size": 48, "initializer_range": 0.3}
    judges = {
        name: BertForSequenceClassification(BertConfig(id2label=dict(enumerate(own)), **sizes))
        for name, own in labels.items()
    }
    paired = tokenizer("<s> $A </s>")
    for name, model, own in [
        *((name, judge, paired) for name, judge in judges.items()),
        ("t5", summarizer, words),
        ("bert", encoder, paired),
        ("gpt2", causal, words),
    ]:
        model.save_pretrained(folder / name)
        own.save_pretrained(folder / name)
    options = {
        "name": str(folder / "t5"),
        "recipe": Recipe(4, 4, 2e-2, precision="float32"),
        "checker": str(folder / "nli"),
    }
    trained = train_ours(levels(sample_articles()), folder / "t5", **options, folder=folder / "training")
    trained["model"].rename(folder / "ours")
    (folder / "tiny.yaml").write_text(yaml.safe_dump(SETTINGS))
    return folder / "tiny.yaml"


SETTINGS = {
    "precision": "float32",
    "summary_model": "t5",
    "bertscore_model": "bert",
    "bertscore_layer": 1,
    "consistency_model": "nli",
    "coherence_model": "t5",
    "easiness_encoder": "bert",
    "easiness_layers": 1,
    "english_generator": "gpt2",
    "korean_generator": "bert",
    "english_encoder": "bert",
    "korean_encoder": "bert",
    "english_pair_model": "nli",
    "korean_pair_model": "bert",
    "translation_model": "t5",
    "detector_encoder": "bert",
    "translation_encoders": {"plain": "bert", "entailment": "nli"},
    "rewriter": "ours",
    "rewriter_model": "t5",
    "curve_model": "t5",
    "causal_model": "gpt2",
    "causal_source_tokens": 16,
    "causal_examples": 8,
    "drafts": 4,
    "example_articles": 2,
    "train_articles": 24,
    "eval_articles": 3,
    "source_tokens": 48,
    "summary_tokens": 12,
    "instruct_rate": 3e-3,
    "instruct_epochs": 1,
    "instruct_batch": 4,
    "ppo_steps": 3,
    "ppo_rollouts": 2,
    "ppo_rate": 1e-3,
    "lookahead_k": 3,
    "lookahead_n": 3,
    "trained_layers": 1,
    "explained_folds": 2,
    "nli_train_rows": 32,
    "nli_eval_rows": 16,
    "nli_tokens": 8,
    "nli_batch": 8,
    "nli_seeds": [0],
    "english_generator_epochs": 1,
    "korean_generator_epochs": 1,
    "classifier_epochs": 1,
    "post_hoc_epochs": 1,
    "classifier_rate": 3e-3,
    "post_hoc_rate": 3e-3,
    "translation_rate": 3e-3,
}

"""Times each method beside its baseline, on the same model and inputs, and writes outputs/benchmarks.csv."""

import argparse
import multiprocessing
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import textstat
import torch
import transformers
from baselines import converted, ctranslate2_writer, stock_summarizer, stock_trainer
from peft import LoraConfig, get_peft_model
from sacrebleu import corpus_chrf
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    DataCollatorForSeq2Seq,
    DataCollatorWithPadding,
)

import legible
from legible.data.corpora import load_articles, load_korean, load_nli
from legible.data.levels import levels_corpus
from legible.data.selection import take
from legible.data.sources import locate
from legible.models.adapters import SHIPPED, add_adapter, load_adapter, load_merged
from legible.models.device import choose_precision
from legible.models.hub import Pretrained, fetch_model
from legible.models.loading import load_model, load_tokenizer
from legible.models.packing import token_log_p
from legible.models.training import Recipe
from legible.nile.classifier import Design, predict, train_classifier
from legible.nile.processors import LABELS
from legible.stats import bootstrap
from legible.study import places
from legible.study.cache import peak_memory
from legible.study.profile import load_profile
from legible.study.run import hardware
from legible.summaries.instruct import RANK, Setup, finetune, training_examples
from legible.summaries.lookahead import Lookahead
from legible.summaries.ours import fetch_pretrained
from legible.summaries.prompts import score_prompt
from legible.summaries.writing import Writer
from legible.text import fre_or_nan, score_text, score_texts

sys.path.append(str(Path(__file__).parents[1]))
from plain import differences, plain_lookahead  # noqa: E402

PROFILE = load_profile("cpu")


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def row(benchmark, baseline, baseline_s, ours_s, check):
    times = {
        "baseline_s": round(baseline_s, 2),
        "ours_s": round(ours_s, 2),
        "ratio": round(baseline_s / ours_s, 2),
    }
    machine = f"{hardware()}, trains in {choose_precision()}"
    return {"benchmark": benchmark, "baseline": baseline, **times, "hardware": machine, "check": check}


def files(name, data):
    return locate(name, data, places.cache() / "downloads")


def news(data, split, size):
    return take(load_articles("cnn_dailymail", files("cnn_dailymail", data)), split, size)


def loss_gap(ours, theirs, groups):
    gap = bootstrap(ours - theirs, groups=groups)
    return (
        f"validation loss {ours.mean():.3f} against {theirs.mean():.3f}; difference {gap.value:.3f} "
        f"({gap.lo:.3f} to {gap.hi:.3f}); {len(ours)} rows; one seed"
    )


def mean_miss(summaries, targets):
    return np.nanmean(np.abs(np.subtract(list(map(fre_or_nan, summaries)), targets)))


def alone(job, *args):
    """A job in a process of its own: CTranslate2 changes its process's threads, and a peak of memory is per process."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(job, args)


def fastest_of_three(work):
    return min(timed(work) for _ in range(3))


def _ctranslate2_job(model, base, workers, tokens, requests):
    write = ctranslate2_writer(model, load_tokenizer(base), workers, tokens)
    return fastest_of_three(lambda: write(requests))


def generation(data, folder):
    """Each article has one target, so ours gains nothing from sharing an encoding. Quality is nearness to float32."""
    articles, targets = news(data, "validation", 32)["article"].tolist(), [90, 70, 50, 30] * 8
    writer, exact = (legible.load_summarizer("score_instruct", precision=p) for p in ("auto", "float32"))
    base, job = writer.setup.model, (writer.setup.summary_tokens, writer.encode(articles, targets))
    merged = load_adapter(load_model(base, AutoModelForSeq2SeqLM), writer.adapter).merge_and_unload()
    model = converted(merged, writer.tokenizer, folder)
    baseline_s, theirs = min(
        alone(_ctranslate2_job, model, base, n, *job) for n in {1, torch.get_num_threads()}
    )
    ours_s, ours = fastest_of_three(lambda: writer.greedy(articles, targets))
    wanted = exact.greedy(articles, targets)
    near = [corpus_chrf(written, [wanted]).score for written in (ours, theirs)]
    check = (
        f"chrF with float32's summaries {near[0]:.1f} against {near[1]:.1f}; "
        f"miss {mean_miss(ours, targets):.1f} against {mean_miss(theirs, targets):.1f}; 32 articles"
    )
    yield row("generation", "CTranslate2 in int8", baseline_s, ours_s, check)


def _summarize_job(articles, target):
    with peak_memory() as peak, warnings.catch_warnings(action="ignore"):
        legible.summarize(articles[:1], target)  # it loads the models
        seconds, written = timed(lambda: legible.summarize(articles[1:], target))
    return seconds, written, peak[0] >> 20


def summarize(data, folder):
    """Loading is not timed, and neither is the first article."""
    articles, target = news(data, "validation", 5)["article"].tolist(), 70
    pretrained = fetch_pretrained(SHIPPED / "ours")
    ours_s, ours, peak_mb = alone(_summarize_job, articles, target)
    stock = stock_summarizer(SHIPPED / "ours", **pretrained)
    stock(articles[0], [target])
    baseline_s, theirs = timed(lambda: [stock(article, [target])[0].text for article in articles[1:]])
    same = sum(mine == other for mine, other in zip(ours, theirs, strict=True))
    check = (
        f"{same} of {len(ours)} summaries identical; miss {mean_miss(ours, target):.1f} against "
        f"{mean_miss(theirs, target):.1f}; peak memory {peak_mb} MB"
    )
    yield row("summarize", "the same method on stock transformers in float32", baseline_s, ours_s, check)


def lookahead(data, folder):
    """Ours is the median of five whole runs, one after each plain batch, so that both meet the same load."""
    flan, articles = fetch_model(PROFILE.curve_model), news(data, "validation", 20)["article"]
    writer, model = Writer(None, Setup.of(flan, precision="float32")), load_model(flan, AutoModelForSeq2SeqLM)
    targets = [90, 70, 50, 30] * 5
    sources, fre_of, oracle, margins = writer.encode(articles, targets), writer.draft_scorer(articles), [], []

    def fast():
        return Lookahead().decode(writer.network, sources, targets, fre_of, 48, 32)

    baseline_s, runs = 0, []
    for part in (slice(start, start + 4) for start in range(0, 20, 4)):
        seconds, (written, gaps) = timed(
            partial(plain_lookahead, model, sources[part], targets[part], fre_of, 48)
        )
        baseline_s += seconds
        oracle.extend(written), margins.extend(gaps)
        runs.append(timed(fast))
    ours_s, ours = sorted(runs)[len(runs) // 2]
    assert differences(ours, oracle, margins) == []
    same = sum(mine == theirs for mine, theirs in zip(ours, oracle, strict=True))
    yield row(
        "lookahead",
        "plain algorithm, cached, batches of 4",
        baseline_s,
        ours_s,
        f"{same} of 20 summaries identical",
    )


def instruct_training(data, folder):
    """Both sides train the same adapter on the same examples, at the same precision and without dropout."""
    flan, corpus = fetch_model(PROFILE.curve_model), levels_corpus(files("cnn_dailymail", data))
    setup, recipe = Setup(flan, PROFILE.curve_model), Recipe(1, 8, 2e-3)
    training, validation = take(corpus, "train", 256), take(corpus, "validation", 64)

    def losses(model):
        examples = training_examples(validation, score_prompt, setup)
        with torch.no_grad():
            return pd.Series([-token_log_p(model, [one])[0].mean().item() for one in examples])

    def stock():
        dtype = getattr(torch, choose_precision())
        model = AutoModelForSeq2SeqLM.from_pretrained(flan, dtype=dtype, dropout_rate=0.0)
        examples = training_examples(training, score_prompt, setup)
        rows = {
            "input_ids": [list(one.source) for one in examples],
            "labels": [one.cue + one.output for one in examples],
        }
        model, collator = (
            add_adapter(model, RANK, 0, decoder_only=True),
            DataCollatorForSeq2Seq(load_tokenizer(flan)),
        )
        return stock_trainer(model, rows, collator, recipe, folder, bf16=dtype == torch.bfloat16)

    baseline_s, theirs = timed(stock)
    ours_s, ours = timed(lambda: finetune(training, score_prompt, setup, recipe, folder))
    check = loss_gap(
        losses(load_merged(flan, ours["model"], "float32")), losses(theirs.float()), validation["id"]
    )
    yield row("instruct_training", "stock Trainer and PEFT at the same precision", baseline_s, ours_s, check)


def nile_training(data, folder):
    """Both sides train the same adapter on the same layers, at the same precision and without dropout."""
    encoder, recipe = Pretrained.named(PROFILE.korean_encoder), Recipe(1, 16, 1e-3)
    rows = load_nli("flute", files("flute", data))
    if korean := files("flute_ko", data):
        rows = load_korean("flute_ko", korean, rows)
    training, validation = take(rows, "train", 640), take(rows, "validation", 200)
    words, design = load_tokenizer(encoder.folder), Design(encoder, "ko", layers=PROFILE.trained_layers)
    ours_s, ours = timed(lambda: train_classifier(training, design, recipe, folder)["model"])

    def stock():
        dtype, still = (
            getattr(torch, choose_precision()),
            {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
        )
        model = AutoModelForSequenceClassification.from_pretrained(encoder.folder, dtype=dtype, **still)
        pairs = words(training["premise"].tolist(), training["hypothesis"].tolist())
        encoded = {**pairs, "labels": training["label"].map(model.config.label2id).tolist()}
        model = get_peft_model(model, LoraConfig.from_pretrained(ours))
        collator = DataCollatorWithPadding(words)
        stock_trainer(model, encoded, collator, recipe, folder, bf16=dtype == torch.bfloat16).save_pretrained(
            folder / "stock"
        )

    def losses(adapter):
        entailment = predict(validation, design, adapter)["entailment"]
        return -np.log(entailment.where(validation["label"] == LABELS[0], 1 - entailment))

    with warnings.catch_warnings(action="ignore"):  # PEFT notes that the base model is named by its folder
        baseline_s, _ = timed(stock)
    check = loss_gap(losses(ours), losses(folder / "stock"), validation["group"])
    yield row("nile_training", "stock Trainer and PEFT at the same precision", baseline_s, ours_s, check)


def scoring(data, folder):
    summaries = news(data, "train", 0)["summary"].tolist()
    formulas = [textstat.flesch_reading_ease, textstat.gunning_fog, textstat.coleman_liau_index]
    score_text("Both load their dictionaries first."), formulas[0]("Both load their dictionaries first.")
    baseline_s, _ = timed(lambda: [[formula(text) for formula in formulas] for text in summaries])
    ours_s, _ = timed(lambda: score_texts(summaries))
    yield row("scoring", "textstat's three formulas", baseline_s, ours_s, f"{len(summaries)} summaries")


BENCHMARKS = {
    f.__name__: f for f in (scoring, generation, summarize, lookahead, instruct_training, nile_training)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of data sets; others are downloaded")
    parser.add_argument("only", nargs="*", help=f"some of: {', '.join(BENCHMARKS)}")
    asked = parser.parse_args()
    if unknown := set(asked.only) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}")
    transformers.logging.set_verbosity_error(), transformers.logging.disable_progress_bar()
    table = places.outputs() / "benchmarks.csv"
    table.parent.mkdir(exist_ok=True)
    rows = {old["benchmark"]: old for old in pd.read_csv(table).to_dict("records")} if table.exists() else {}
    for name in asked.only or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            for result in BENCHMARKS[name](asked.data, Path(scratch)):
                print(
                    "{benchmark}: {ratio} times ({baseline_s} s, ours {ours_s} s); {check}".format(**result),
                    flush=True,
                )
                rows[result["benchmark"]] = result
        pd.DataFrame(rows.values()).to_csv(table, index=False)

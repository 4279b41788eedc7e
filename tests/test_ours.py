"""`ours`: its corpus, its training, its decoding and its checks."""

import zlib

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from peft import PeftModel
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

import legible
from legible.data import levels
from legible.models.adapters import load_merged
from legible.models.decoding import beam_search
from legible.models.device import processes
from legible.models.hub import ModelError
from legible.models.loading import load_tokenizer
from legible.models.packing import Example, token_log_p
from legible.summaries import ours, selector
from legible.summaries.checker import Checker, chance_true
from legible.summaries.rewriter import Rewrite
from legible.text import split_sentences

pytestmark = pytest.mark.filterwarnings("ignore:.* missed the reading ease")


def test_a_span_that_fails_its_checksum_is_dropped_and_counted(tmp_path):
    spans = [("a", 3, 7, "café"), ("a", 0, 2, "XX"), ("b", 0, 2, "Le")]
    rows = [
        {"id": name, "start": start, "end": end, "crc32": zlib.crc32(text.encode())}
        for name, start, end, text in spans
    ]
    pd.DataFrame(rows).to_json(tmp_path / "rewrites.jsonl", orient="records", lines=True)
    with pytest.warns(UserWarning, match="1 were dropped because their article is absent, and 1 because"):
        found = levels.read_levels(
            "rewrites", pd.DataFrame({"id": ["a"], "article": ["Le café ouvre."]}), tmp_path
        )
    assert found["source"].tolist() == ["café"] and list(found.attrs["notes"].values()) == [1, 1]


def test_nothing_that_ours_learns_from_comes_from_a_scored_article():
    read = {
        file.stem: pd.read_json(file, lines=True, dtype={"id": str}) for file in levels.FOLDER.glob("*.jsonl")
    }
    scored = set(read["summaries"].query("split != 'train'")["id"])
    for name in ours.CORPUS:
        assert len(read[name]) > 1000 and len(scored) == 299 and scored.isdisjoint(read[name]["id"])


@pytest.mark.parametrize("length", [3, 130])  # on a CPU, long sources go one by one
@pytest.mark.parametrize("family", [tiny.t5, tiny.bart])
def test_targets_laid_end_to_end_have_the_loss_of_separate_rows(family, length):
    model = family().to(processes().device)
    sources, targets = (
        [(5,) * length + (7, 1), (8, 1)],
        [[[9, 10, 1], [11, 1]], [[4, 1], [12, 13, 14, 15, 1]]],
    )

    def alone(source, target):
        ids, labels = (torch.tensor([row], device=model.device) for row in (source, target))
        return model(input_ids=ids, labels=labels).loss.item() * len(target)

    plain = sum(alone(source, target) for source, row in zip(sources, targets, strict=True) for target in row)
    examples = [
        Example(source, (), target) for source, row in zip(sources, targets, strict=True) for target in row
    ]
    assert -token_log_p(model, examples)[0].sum().item() == pytest.approx(plain, rel=1e-5)


def plain_beams(model, source, forced, width, tokens):
    beams, finished = [(forced, 0.0)], []
    for _ in range(tokens - len(forced)):
        grown = []
        for written, log_p in beams:
            inputs = {"input_ids": torch.tensor([source]), "decoder_input_ids": torch.tensor([[0, *written]])}
            scores = model(**inputs).logits[0, -1].log_softmax(-1).tolist()
            grown += [([*written, token], log_p + score) for token, score in enumerate(scores)]
        best = sorted(grown, key=lambda beam: -beam[1])[: width - len(finished)]
        finished += [beam for beam in best if beam[0][-1] == 1]
        beams = [beam for beam in best if beam[0][-1] != 1]
    return finished


def test_beam_search_finds_what_a_plain_one_finds():
    lengths = set()
    for seed in range(4):
        model = tiny.t5(seed, vocabulary=6, initializer_factor=0.6, tie_word_embeddings=False)
        requests = [Example((3, 4, 1), [2]), Example((3, 4, 1), [5, 3]), Example((5, 1), [])]
        for request, found in zip(requests, beam_search(model, requests, 4, 9), strict=True):
            plain = plain_beams(model, *request[:2], 4, 9)
            assert [one.tokens for one in found] == [tokens for tokens, _ in plain]
            assert [one.log_p for one in found] == pytest.approx([log_p for _, log_p in plain], abs=1e-4)
            lengths |= {len(one.tokens) for one in found}
    assert len(lengths) > 3  # or few beams forked, and the test would show little


def test_the_checker_drops_made_up_numbers_and_words_and_asks_for_entailment(models):
    sentence, sound = "The harbour of Leith may not accommodate 40 vessels.", "Leith may not take 40 vessels."
    texts = [sound, "Leith may not take 400 vessels.", "Leithe may not take 40 vessels.", ""]
    [(level, version)] = Checker(models / "nli")(sentence, [Rewrite(90, text, -5) for text in texts])
    assert (level, version.text, version.lost) == (90, sound, 2 / 5)  # "harbour" and "accommodate"
    judge = AutoModelForSequenceClassification.from_pretrained(models / "nli")
    pair = AutoTokenizer.from_pretrained(models / "nli")(sentence, sound, return_tensors="pt")
    odds = judge(**pair).logits[0].softmax(-1)[2].logit().item()
    assert version.true == pytest.approx(chance_true(-5, odds, 2 / 5), abs=0.01)


def test_the_stored_selector_gives_scikit_learns_probabilities(models, articles):
    roles = tiny.levels(articles)["roles"]
    encoder = selector.SentenceEncoder(load_merged(models / "t5", None), load_tokenizer(models / "t5"))
    features = np.vstack([encoder(split_sentences(text)) for text in roles["source"]])
    spread = np.r_[features.std(0)[: -selector.POSITIONS], [0.1] * selector.POSITIONS]
    scaled, contexts = (features - features.mean(0)) / spread, np.concatenate(roles["context"].tolist())
    plain = LogisticRegression(C=selector.PENALTY, max_iter=500).fit(scaled, contexts)
    # Its selector shares the rewriter's encoder, and must ignore the adapter.
    adapted = ours.Summarizer(models / "ours", models / "t5", models / "nli")
    found = pd.DataFrame(adapted.selector(split_sentences(roles["source"][0])))
    assert found[plain.classes_].to_numpy() == pytest.approx(
        plain.predict_proba(scaled[: len(found)]), abs=0.01
    )
    assert found["point"].argmax() == roles["importance"][0].index(2)


def test_a_trained_adapter_loads_with_peft_and_has_learned(models, articles):
    rows = tiny.levels(articles)["main_sentences"]
    words, base = tiny.tokenizer(), AutoModelForSeq2SeqLM.from_pretrained(models / "t5")
    batch = words(
        f"Rewrite this sentence: {rows['source'][0]}",
        text_target=f"easy: {rows['level_90'][0]}",
        return_tensors="pt",
    )
    before = base(**batch).loss.item()
    assert PeftModel.from_pretrained(base, models / "ours")(**batch).loss.item() < before - 1


def test_each_summary_stands_on_its_sources_whatever_else_is_asked(models, articles):
    texts = pd.Series([*articles["article"].unique()[:2], "Rain.", "and rain " * 10_000], index=list("abcd"))
    found = legible.summarize(texts, "middle school", models / "ours", details=True)
    assert list(found.columns) == ["summary", "fre", "sources"] and list(found.index) == list("abcd")
    assert all(source in texts["a"] for source in found["sources"]["a"])
    assert (
        found["summary"]["c"] == "Rain."
        and found["fre"]["b"] == legible.score_text(found["summary"]["b"]).fre
    )
    requests = pd.DataFrame({"article": texts["b"], "target": [30, 70]})
    assert (
        ours.write_ours(requests, models / "ours", models / "t5", models / "nli")["summary"][1]
        == found["summary"]["b"]
    )


def test_a_model_that_is_no_rewriter_is_refused(models):
    with pytest.raises(ModelError, match="not a rewriter's folder"):
        legible.summarize(["The river rose."], 70, models / "t5")


@pytest.mark.slow
def test_the_shipped_summarizer_rewords_and_keeps_the_point(articles):
    texts = [next(text for text in articles["article"] if word in text) for word in ("bridge", "comet")]
    easy, hard = (legible.summarize(texts, target, details=True) for target in (90, 30))
    for found in (easy, hard):
        assert "bridge" in found["summary"][0] and "comet" in found["summary"][1]
    assert (easy["fre"] > hard["fre"] + 25).all()
    assert not any(summary in text for summary, text in zip(easy["summary"], texts, strict=True))

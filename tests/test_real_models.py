"""What only pretrained models can show. They are downloaded once."""

import copy

import pandas as pd
import pytest
import torch
from conftest import ROOT
from plain import differences, plain_lookahead
from transformers import AutoModelForSeq2SeqLM

from legible.metrics.overlap import rouge_lsum
from legible.models.device import processes
from legible.models.hub import ModelError, fetch_model
from legible.models.loading import load_model, load_tokenizer, save_model
from legible.study.profile import load_profile
from legible.study.summarizing import TRAINED_IN
from legible.summaries.instruct import Setup
from legible.summaries.lookahead import Lookahead
from legible.summaries.writing import Writer, load_summarizer, write_summaries
from legible.translation.translate import translate_rows

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def flan():
    return fetch_model(load_profile("quick").curve_model)


def test_flan_t5_keeps_its_loss_however_it_is_loaded_copied_or_saved(flan, tmp_path):
    words = load_tokenizer(flan)
    batch = words(
        "Translate to German: The house is small.", text_target="Das Haus ist klein.", return_tensors="pt"
    ).to(processes().device)
    ours = load_model(flan, AutoModelForSeq2SeqLM)
    again = load_model(save_model(ours, words, tmp_path / "once"), AutoModelForSeq2SeqLM)
    twice = load_model(save_model(copy.deepcopy(again), words, tmp_path / "twice"), AutoModelForSeq2SeqLM)
    with torch.no_grad():
        plain = AutoModelForSeq2SeqLM.from_pretrained(flan).to(ours.device)(**batch).loss.item()
        assert plain < 1.5
        assert [model(**batch).loss.item() for model in (ours, again, twice)] == pytest.approx(
            [plain] * 3, abs=1e-4
        )


def test_lookahead_writes_the_plain_algorithms_tokens_on_flan_t5(flan, articles):
    writer, model = (
        Writer(None, Setup(flan, "", 96, precision="float32")),
        load_model(flan, AutoModelForSeq2SeqLM),
    )
    texts, targets = articles["article"].unique()[:3], [90, 60, 30]
    job = writer.encode(texts, targets), targets, writer.draft_scorer(texts), 16
    assert differences(Lookahead(n=8).decode(model, *job, 2), *plain_lookahead(model, *job, n=8)) == []


@pytest.mark.parametrize("system", TRAINED_IN)
def test_a_shipped_adapter_writes_its_published_examples_again(system):
    """In bfloat16 a near tie can fall either way on another processor, so most have to match, and not all."""
    notebook = TRAINED_IN[system]
    published = pd.read_json(ROOT / f"outputs/cpu/examples/{notebook[:2]}_system_{system}.jsonl", lines=True)
    written = load_summarizer(system).greedy(published["article"], published["target"])
    overlap = list(map(rouge_lsum, written, published["summary"]))
    assert sum(overlap) / len(overlap) > 80


def test_a_long_name_survives_twice_though_the_checkpoint_bans_repeats(flan, tmp_path, monkeypatch):
    model = AutoModelForSeq2SeqLM.from_pretrained(flan)
    model.generation_config.no_repeat_ngram_size = 3
    save_model(model, load_tokenizer(flan), tmp_path)
    request = pd.DataFrame({"article": ["Okonkwolo met Ann, and Ann thanked Okonkwolo."], "target": 50})
    monkeypatch.setattr("legible.summaries.instruct.TASK", "this sentence:")
    written = write_summaries(request, None, lambda fre: "Repeat", Setup.of(tmp_path, precision="float32"))
    assert written["summary"].item().count("Okonkwolo") == 2


def test_t5_translates_into_german_and_is_refused_for_korean(tmp_path):
    t5 = fetch_model("google-t5/t5-small@df1b051c49625cf57a3d0d8d3863ed4d13564fe4")
    texts = {
        "premise": "The house is small.",
        "hypothesis": ["The dog is old.", "The water is cold."],
        "explanation": "",
    }
    german = translate_rows(pd.DataFrame(texts), t5, language="de", folder=tmp_path)
    assert german.iloc[1].tolist() == ["Das Haus ist klein.", "Das Wasser ist kalt.", ""]
    assert len(pd.concat(map(pd.read_parquet, tmp_path.glob("chunk*")))) == 3
    with pytest.raises(ModelError, match="writes Korean"):
        translate_rows(pd.DataFrame(texts), t5, folder=tmp_path / "ko")

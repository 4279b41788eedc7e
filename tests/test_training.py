import copy
import logging
from contextlib import contextmanager

import pandas as pd
import pytest
import tiny
import torch
from safetensors.torch import load_file

from legible.data.corpora import load_nli
from legible.data.sources import SAMPLE
from legible.models.device import processes
from legible.models.hub import Pretrained
from legible.models.loading import pad
from legible.models.resume import PROGRESS, in_chunks, whole_file
from legible.models.training import Recipe, bucketed_batches, fit
from legible.nile.classifier import Design, train_classifier
from legible.nile.generators import train_generator
from legible.summaries.instruct import Setup, finetune
from legible.summaries.ppo import PPOSettings, train_ppo
from legible.summaries.prompts import category_prompt, score_prompt
from legible.summaries.writing import Writer


@contextmanager
def progress(stop_at=None):
    """The steps that are reported. At `stop_at`, the user presses Ctrl-C."""
    seen = []

    def note(record):
        seen.append(record.args[0])
        if record.args[0] == stop_at:
            raise KeyboardInterrupt

    PROGRESS.setLevel(logging.INFO)
    PROGRESS.addFilter(note)
    try:
        yield seen
    finally:
        PROGRESS.removeFilter(note)
        PROGRESS.setLevel(logging.NOTSET)


def test_batches_hold_every_example_once_an_epoch_with_little_padding():
    lengths = torch.randint(1, 100, (203,), generator=torch.Generator().manual_seed(0)).numpy()
    batches = bucketed_batches(lengths, Recipe(epochs=2, batch_size=8, rate=1))
    for epoch in (batches[:26], batches[26:]):
        assert sorted(row for batch in epoch for row in batch) == list(range(203))
    assert sum(lengths[batch].max() * len(batch) for batch in batches) < 1.15 * 2 * lengths.sum()


def test_a_step_equals_a_plain_adamw_step(tmp_path):
    ours = tiny.t5().to(processes().device)
    plain, sources, targets = copy.deepcopy(ours), [[5, 6, 7, 1], [8, 1]], [[9, 1], [10, 11, 12, 1]]
    curve = tiny.fit_seq2seq(ours, sources, targets, Recipe(1, 2, 1e-2, precision="float32"), tmp_path)
    weights = list(plain.parameters())
    ids, mask = pad(sources, 0)
    loss = plain(input_ids=ids, attention_mask=mask, labels=pad(targets, -100)[0]).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(weights, 1.0)
    torch.optim.AdamW(weights, lr=1e-2, weight_decay=0).step()
    assert curve["loss"].item() == pytest.approx(loss.item())
    assert all(
        torch.allclose(a, b, atol=1e-3) for a, b in zip(ours.parameters(), plain.parameters(), strict=True)
    )


def test_bfloat16_learns_as_float32_does(tmp_path):
    sources = targets = [[5 + row, 6, 1] for row in range(8)]
    single, half = (
        tiny.fit_seq2seq(
            tiny.t5().to(processes().device),
            sources,
            targets,
            Recipe(8, 8, 1e-2, precision=precision),
            tmp_path,
        )["loss"]
        for precision in ("float32", "bfloat16")
    )
    assert half.tolist() == pytest.approx(single.tolist(), rel=0.03) and not half.equals(single)
    assert half.iloc[-1] < 0.7 * half[0]


def test_a_loss_that_is_not_finite_stops_training(tmp_path):
    model = torch.nn.Linear(1, 1, device=processes().device)
    with pytest.raises(FloatingPointError, match="learning rate"):
        fit(model, lambda rows: model.weight.sum() * torch.nan, [1], [1], Recipe(1, 1, 0.1), tmp_path)


@pytest.mark.parametrize("method", ["instruct", "ppo", "gpt2", "bert", "nli"])
def test_a_stopped_run_resumes_to_the_same_weights(method, models, articles, tmp_path, monkeypatch):
    monkeypatch.setenv("LEGIBLE_CHECKPOINT_SECONDS", "0")
    recipe, setup = Recipe(2, 4, 1e-2, dropout=True), Setup(models / "t5", "t5", 40, 8)

    def train(folder):
        if method == "instruct":
            return finetune(articles[:12], score_prompt, setup, recipe, folder)
        if method == "ppo":
            return train_ppo(articles, None, setup, PPOSettings(6, 2, 2, 1e-3), folder)
        rows = load_nli("sample", SAMPLE)[:12]
        model = Pretrained.named(str(models / method))
        if method == "nli":
            return train_classifier(rows, Design(model, "en", layers=1), recipe, folder)
        return train_generator(rows, model, "en", 8, recipe, folder)

    unbroken = train(tmp_path / "unbroken")
    with progress(stop_at=5), pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken")
    half_written = tmp_path / "broken/checkpoints/checkpoint-5"
    half_written.mkdir(parents=True)
    (half_written / "model.safetensors").write_bytes(b"cut sho")
    with progress() as steps:
        resumed = train(tmp_path / "broken")
    assert min(steps) == 5
    [ours], [theirs] = (list(run["model"].glob("*.safetensors")) for run in (resumed, unbroken))
    noise = 0 if processes().device.type == "cpu" else 1e-3  # a GPU adds up in no fixed order
    pd.testing.assert_frame_equal(resumed["curve"], unbroken["curve"], rtol=noise, atol=noise)
    torch.testing.assert_close(load_file(ours), load_file(theirs), rtol=noise, atol=noise)


@pytest.mark.parametrize("in_decoder", [True, False])
def test_an_adapter_learns_to_write_what_its_instruction_asks_for(in_decoder, models, tmp_path):
    summaries = ["The town will get a boat.", "The council is providing additional services."]
    rows = pd.DataFrame({"article": "The ferry is old.", "summary": summaries})
    setup = Setup(models / "t5", str(models / "t5"), 48, 20, in_decoder, "float32")
    trained = finetune(rows, category_prompt, setup, Recipe(120, 2, 1e-2), tmp_path, keep=[1])
    assert Setup.of(trained["model"]).in_decoder == in_decoder
    early, late = (
        Writer(adapter, setup, category_prompt).greedy(rows["article"], [90, 30])
        for adapter in (trained["copies"][1], trained["model"])
    )
    assert late == summaries != early


def test_finished_chunks_are_not_done_again(tmp_path):
    items, done = pd.DataFrame({"n": range(7)}), []

    def work(chunk):
        done.extend(chunk["n"])
        return chunk * 2

    with progress(stop_at=2), pytest.raises(KeyboardInterrupt):
        in_chunks(items, work, tmp_path, 2)
    assert in_chunks(items, work, tmp_path, 2)["n"].tolist() == [0, 2, 4, 6, 8, 10, 12]
    assert done == list(range(7))


def test_a_failed_write_leaves_the_old_file_and_no_debris(tmp_path):
    (tmp_path / "result").write_text("old")
    with pytest.raises(OSError), whole_file(tmp_path / "result") as partial:
        partial.write_text("ha")
        raise OSError("No space left on device")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result": "old"}

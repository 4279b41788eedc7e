"""A run that is killed, interrupted, out of disk, or not alone."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time

import nbformat
import pandas as pd
import psutil
import pytest
import torch
from conftest import Study
from test_study import edit, own_checkout

from legible.models.hub import ModelError, fetch_model
from legible.models.loading import load_model
from legible.study.profile import StudyError
from legible.study.record import Record

# Long enough to be caught in the act.
LONG = [
    "--only",
    "02,03,04",
    "-p",
    "instruct_epochs",
    "8",
    "-p",
    "ppo_steps",
    "12",
    "-p",
    "targets",
    str(list(range(10, 100, 4))),  # so that decoding takes several chunks
]


def tables(study):
    return {
        path.name: pd.read_csv(path).drop(columns="seconds", errors="ignore").to_csv()
        for path in (study.out / "tables").iterdir()
    }


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, tiny_profile):
    study = Study(tmp_path_factory.mktemp("unbroken"), tiny_profile)
    study.run(*LONG)
    return tables(study)


def stop_when(study, pattern, stop, *words):
    """Starts a run, and stops it once a file matches. Returns its status and output when all of it has gone."""
    environment = study.environment | {"LEGIBLE_CHECKPOINT_SECONDS": "0"}
    with (study.folder / "printed").open("w") as printed:
        run = psutil.Popen(
            study.command(*words),
            env=environment,
            stdout=printed,
            stderr=printed,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
    while not any(study.cache.glob(pattern)):
        assert run.poll() is None, (study.folder / "printed").read_text()
        time.sleep(0.01)
    helpers = run.children(recursive=True)
    assert helpers
    stop(run)
    status = run.wait(60)
    _, alive = psutil.wait_procs(helpers, timeout=8)
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
    return status, (study.folder / "printed").read_text()


def kill_all(run):
    for one in (*run.children(recursive=True), run):
        one.kill()


@pytest.mark.slow
def test_a_run_stopped_again_and_again_gives_the_tables_of_an_unbroken_one(fresh, unbroken):
    status, printed = stop_when(
        fresh, "stages/finetune-*/*/checkpoint.pt", lambda run: run.send_signal(signal.SIGINT), *LONG
    )
    assert status == 130 and "The same command resumes" in printed and "Traceback" not in printed
    stop_when(fresh, "stages/write_summaries-*/*/chunk-000000.parquet", kill_all, *LONG)
    assert not (fresh.out / "manifest.json").exists() and not (fresh.out / "tables").exists()
    stop_when(fresh, "stages/train_ppo-*/*/checkpoint.pt", psutil.Process.kill, *LONG)
    done = fresh.stages()
    fresh.run(*LONG)
    assert tables(fresh) == unbroken and done < fresh.stages()
    assert not list(fresh.folder.rglob("*.partial"))


@pytest.mark.slow
def test_launched_processes_end_with_a_killed_run(fresh):
    words = ["--only", "02", "-p", "processes", "2", "-p", "instruct_epochs", "500"]
    status, _ = stop_when(fresh, "stages/finetune-*/*/checkpoint.pt", psutil.Process.kill, *words)
    assert status == -signal.SIGKILL


@pytest.mark.slow
def test_a_full_disk_ends_the_run_with_its_cause_and_the_run_resumes(fresh, unbroken):
    environment = fresh.environment | {"LEGIBLE_CHECKPOINT_SECONDS": "0"}
    limit = (150_000, 150_000)  # as on a full disk, the writing of a checkpoint fails partway
    printed = fresh.run(
        *LONG,
        fails=True,
        env=environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert "02_instruct failed in cell" in printed and "File too large" in printed
    assert not any(fresh.cache.glob("stages/finetune-*/stage.json"))
    assert not any(fresh.cache.glob("stages/*/*/*checkpoint*"))
    fresh.run(*LONG)
    assert tables(fresh) == unbroken


@pytest.mark.slow
def test_runs_at_once_on_one_cache_and_one_folder_do_not_disturb_each_other(fresh, unbroken):
    other = Study(fresh.folder, fresh.profile)
    other.out = fresh.folder / "other"
    runs = [
        subprocess.Popen(s.command(*LONG), env=s.environment, stdout=subprocess.PIPE)
        for s in (fresh, fresh, other)
    ]
    printed = b"".join(run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0, 0] and b"Waiting for another run" in printed
    assert tables(fresh) == tables(other) == unbroken


@pytest.mark.slow
def test_a_failed_notebook_is_named_with_its_cell_and_cause_and_replaces_nothing(study):
    own_checkout(study)
    edit(
        study.folder / "notebooks/03_rl.ipynb",
        "measures = (",
        "1 / 0\nmeasures = (",
    )
    before = study.files("tables", "scores", "figures"), (study.out / "03_rl.ipynb").read_bytes()
    printed = study.run("--only", "03,04", "-p", "ppo_steps", "1", fails=True)
    cells = [cell.source[:5] for cell in nbformat.read(study.folder / "notebooks/03_rl.ipynb", 4).cells]
    assert f"03_rl failed in cell {cells.index('1 / 0') + 1}:\n    1 / 0" in printed
    assert "ZeroDivisionError: division by zero" in printed
    assert "04_lookahead is stale" in printed and "04_lookahead: done" not in printed
    assert (study.files("tables", "scores", "figures"), (study.out / "03_rl.ipynb").read_bytes()) == before


def test_results_that_were_half_replaced_are_not_used(study):
    record = Record(study.out)
    assert record.damage("03_rl") is None
    shutil.copy(
        study.out / "scores/02_system_no_control.parquet",
        study.out / "scores/03_system_score_instruct_ppo.parquet",
    )
    assert "03_system_score_instruct_ppo.parquet" in record.damage("03_rl")


def test_a_disk_that_fills_while_results_are_put_in_place_replaces_none(study, tmp_path, monkeypatch):
    record, before = Record(study.out), study.files("tables")
    (tmp_path / "new/tables").mkdir(parents=True)
    new = {name: tmp_path / "new" / name for name in ("tables/control.csv", "tables/control_by_level.csv")}
    for path in new.values():
        path.write_text("new")

    def copy(source, target):
        target.write_text("new")
        if "by_level" in source.name:
            raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "copyfile", copy)
    with pytest.raises(OSError):
        record.publish("04_lookahead", record.entries()["04_lookahead"], new)
    assert study.files("tables") == before and record.damage("04_lookahead") is None


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"format": 99, "notebooks": {}}, "newer Legible"),
        ({"name": "a web app"}, "not a Legible manifest"),
        (
            {"format": 1, "notebooks": {"01_data": {"files": {"../thesis.tex": ""}}}},
            "outside the run's folder",
        ),
    ],
)
def test_a_foreign_manifest_is_refused(manifest, message, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(StudyError, match=message):
        Record(tmp_path).entries()


def test_with_no_network_a_cached_model_is_found_and_a_missing_one_is_named(models, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    snapshot = shutil.copytree(models / "t5", tmp_path / "models--ours--t5/snapshots" / ("a" * 40))
    (tmp_path / "models--ours--t5/refs").mkdir()
    (tmp_path / "models--ours--t5/refs/main").write_text("a" * 40)
    assert fetch_model("ours/t5") == fetch_model("ours/t5@" + "a" * 40) == snapshot
    (snapshot / "model.safetensors").unlink()  # as a broken download leaves it
    for name in ("ours/t5", "ours/absent"):
        with pytest.raises(ModelError, match=f"The model {name} "):
            fetch_model(name)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("way", ["pickle", "remote code"])
def test_a_model_folder_cannot_run_code(way, models, tmp_path):
    folder, mark = shutil.copytree(models / "bert", tmp_path / "model"), tmp_path / "ran"
    if way == "pickle":
        (folder / "model.safetensors").unlink()
        torch.save(MakesAFolder(mark), folder / "pytorch_model.bin")
    else:
        (folder / "own.py").write_text(f"import os\nos.mkdir({str(mark)!r})")
        classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
        (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(Exception, match="Weights only|custom code"):
        load_model(folder)
    assert not mark.exists()

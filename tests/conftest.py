import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

ROOT = Path(__file__).resolve().parents[1]
# Sums come out differently with each number of threads, and training a tiny model magnifies that.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """`made_once(name, make)` is a folder that `make` has filled, once for all of pytest's workers."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def folder(name, make):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                (shared / name).mkdir(exist_ok=True)
                make(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def tiny_profile(made_once):
    import tiny

    return made_once("tiny", tiny.build) / "tiny.yaml"


@pytest.fixture(scope="session")
def models(tiny_profile):
    return tiny_profile.parent


@pytest.fixture(scope="session")
def articles():
    from legible.data.corpora import load_articles
    from legible.data.sources import SAMPLE

    return load_articles("sample", SAMPLE)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LEGIBLE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("legible.study.progress.said", set())


@pytest.fixture
def legible(tmp_path, monkeypatch, capsys):
    """The `legible` command, typed in `tmp_path`. Gives what it printed."""
    from legible.study import cli

    monkeypatch.chdir(tmp_path)

    def command(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["legible", *map(str, words)])
        status, printed = cli.main(), "".join(capsys.readouterr())
        assert bool(status) == fails, printed
        return printed

    return command


@pytest.fixture
def first_release(tmp_path):
    """What commit f6e6613 stored: `mine.yaml`, a rating `key` and its `returned` answers, a `run` and a `cache`.

    The run is of notebooks 01 and 05. The answers are made up: Ann reads, and Bob and Cy fail their checks.
    """
    with zipfile.ZipFile(ROOT / "tests/first_release.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


class Study:
    """`legible run` as a user types it, with a cache and an output folder of its own, and no network."""

    def __init__(self, folder, profile):
        self.folder, self.profile = folder, profile
        self.cache, self.out = folder / "cache", folder / "out"
        self.environment = os.environ | {"LEGIBLE_CACHE": str(self.cache), "HF_HUB_OFFLINE": "1"}

    def command(self, *words):
        legible = [sys.executable, "-m", "legible.study.cli"]
        return [*legible, "run", str(self.profile), "--out", str(self.out), *map(str, words)]

    def run(self, *words, fails=False, **options):
        options = {"cwd": self.folder, "env": self.environment} | options
        done = subprocess.run(self.command(*words), capture_output=True, text=True, **options)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    def stages(self):
        """Each cached result, with the time at which it was finished."""
        return {
            (mark.parent.name, mark.stat().st_mtime_ns) for mark in self.cache.glob("stages/*/stage.json")
        }

    def table(self, name):
        return pd.read_csv(self.out / "tables" / f"{name}.csv")

    def scores(self, name):
        return pd.read_parquet(self.out / "scores" / f"{name}.parquet")

    def files(self, *folders):
        return {
            p.relative_to(self.out): p.read_bytes() for name in folders for p in (self.out / name).iterdir()
        }


@pytest.fixture(scope="session")
def finished(made_once, tiny_profile):
    """All seven notebooks, run once on tiny models. Tests that change it take `study`."""
    folder = made_once("finished", lambda own: (own / "printed").write_text(Study(own, tiny_profile).run()))
    study = Study(folder, tiny_profile)
    study.printed = (folder / "printed").read_text()
    return study


@pytest.fixture
def study(finished, tmp_path):
    shutil.copytree(finished.folder, tmp_path / "copy")
    return Study(tmp_path / "copy", finished.profile)


@pytest.fixture
def fresh(tmp_path, tiny_profile):
    return Study(tmp_path, tiny_profile)

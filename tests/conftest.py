import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def tiny_profile(tmp_path_factory):
    import tiny

    return tiny.build(tmp_path_factory.mktemp("tiny"))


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
        """Each stored stage, with the time at which it was finished."""
        return {
            (mark.parent.name, mark.stat().st_mtime_ns) for mark in self.cache.glob("stages/*/stage.json")
        }

    def table(self, name):
        return pd.read_csv(self.out / "tables" / f"{name}.csv")

    def files(self, *folders):
        return {
            p.relative_to(self.out): p.read_bytes() for name in folders for p in (self.out / name).iterdir()
        }


@pytest.fixture(scope="session")
def finished(tmp_path_factory, tiny_profile):
    """All seven notebooks, run once on tiny models. Tests that change it take `study`."""
    study = Study(tmp_path_factory.mktemp("finished"), tiny_profile)
    study.printed = study.run()
    return study


@pytest.fixture
def study(finished, tmp_path):
    shutil.copytree(finished.folder, tmp_path / "copy")
    return Study(tmp_path / "copy", finished.profile)


@pytest.fixture
def fresh(tmp_path, tiny_profile):
    return Study(tmp_path, tiny_profile)

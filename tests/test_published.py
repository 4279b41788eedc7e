"""The committed run: made by today's notebooks, whole, and what the README says of it."""

import re
import shutil

import nbformat
import pandas as pd
import pytest
from conftest import ROOT

from legible.study import places
from legible.study.record import Record

PUBLISHED = ROOT / "outputs/cpu"


@pytest.mark.parametrize("source", places.notebooks(), ids=lambda path: path.stem)
def test_a_published_notebook_has_todays_cells_and_all_its_scores(source):
    ours, theirs = (
        [c.source for c in nbformat.read(path, 4).cells] for path in (source, PUBLISHED / source.name)
    )
    assert ours == theirs, "Replay it: legible run cpu --replay --out outputs/cpu"
    assert Record(PUBLISHED).damage(source.stem) is None


def test_the_readmes_figures_are_the_tables():
    readme, control = (
        (ROOT / "README.md").read_text(encoding="utf-8"),
        pd.read_csv(PUBLISHED / "tables/control.csv"),
    )
    listed = control[[f"| `{system}` |" in readme for system in control["system"]]]
    assert len(listed) >= 10
    for row in listed.itertuples():
        figures = (
            f"{row.fre_delta:.1f} ({row.lo:.1f} to {row.hi:.1f}) | {row.fre_r:z.2f} | {row.rouge_lsum:.1f}"
        )
        price = f"{row.consistency:.2f} | {row.copied:.0%} | {row.repetition:.0%}"
        assert f"| `{row.system}` | {figures} | {price} |" in readme
    accuracy = pd.read_csv(PUBLISHED / "tables/nile_accuracy.csv").query("processor in ['none', 'append']")
    for variant, rows in accuracy.groupby("variant"):
        [line] = re.findall(rf"^\| `{variant}`.*", readme, re.MULTILINE)
        scored = [f"{row.accuracy:.1f} ({row.lo:.1f} to {row.hi:.1f})" for row in rows.itertuples()]
        cells = ["collapsed" if "nan" in cell else cell for cell in scored]
        assert f"| {' | '.join(cells)} |" in line


def test_our_fre_agrees_with_clears_flesch_column():
    readings = pd.read_parquet(PUBLISHED / "scores/01_clear_readings.parquet")
    assert len(readings) == 4724 and readings["ours"].corr(readings["clear"]) >= 0.98


@pytest.mark.slow
def test_a_replay_rebuilds_every_published_table(fresh):
    shutil.copytree(PUBLISHED, fresh.out, ignore=shutil.ignore_patterns("tables", "text", "ratings"))
    fresh.profile = "cpu"
    fresh.run("--replay", env=fresh.environment | {"HF_HOME": str(fresh.folder / "no-models")})
    for table in (PUBLISHED / "tables").iterdir():
        pd.testing.assert_frame_equal(
            fresh.table(table.stem), pd.read_csv(table), rtol=1e-4, atol=1e-6, obj=table.name
        )
    assert not fresh.cache.exists()

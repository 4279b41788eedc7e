"""`legible run`: the notebooks in order."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

from legible.study import places
from legible.study.checks import check_inputs
from legible.study.execute import execute
from legible.study.fingerprint import digest
from legible.study.inputs import Input
from legible.study.meter import Meter
from legible.study.profile import Profile, StudyError, load_profile, profile_path, recorded
from legible.study.record import Record, standing
from legible.study.run import Run, default_folder
from legible.study.status import STATUS_FILE

REPLAY_SECONDS = 15


def choose_notebooks(only: str | None) -> list[Path]:
    notebooks = places.notebooks()
    if only is None:
        return notebooks
    asked = {name.strip().removesuffix(".ipynb").zfill(2) for name in only.split(",")}
    if unknown := asked - {name for path in notebooks for name in (path.stem, path.stem[:2])}:
        names = ", ".join(path.stem for path in notebooks)
        raise StudyError(
            f"--only: there is no notebook {min(unknown)!r}. Give numbers, as in 02,04, from: {names}."
        )
    return [path for path in notebooks if asked & {path.stem, path.stem[:2]}]


def run_study(
    profile: str, only: str | None, changes: dict[str, str], data: Path | None, out: Path | None, replay: bool
) -> None:
    settings, notebooks = load_profile(profile, changes), choose_notebooks(only)
    if replay and changes:
        raise StudyError("A replay uses the stored run's parameters. Leave out -p, or --replay.")
    if data and not data.is_dir():
        raise StudyError(f"--data: there is no folder {data}.")
    record = Record(out or default_folder(profile))
    if not replay:
        print("Checking the data and the models. A first run downloads them.", flush=True)
        check_inputs(
            Run("checks", profile, changes, data, record.folder), {path.stem[:2] for path in notebooks}
        )

    with _alone_in(record.folder), tempfile.TemporaryDirectory(prefix="legible-") as scratch:
        if replay:
            _prepare_replay(record, None if out else places.outputs() / profile_path(profile).stem)
        parameters = {
            "profile": profile,
            "data": str(data or ""),
            "out": str(record.folder),
            "replay": replay,
        }
        meter = Meter(
            {p.stem: REPLAY_SECONDS if replay else 60 * settings.minutes.get(p.stem, 1) for p in notebooks}
        )
        os.environ[STATUS_FILE] = str(status := Path(scratch, "status"))
        try:
            for notebook in notebooks:
                with meter.following(notebook.stem, status):
                    execute(notebook, parameters | changes, record.folder, Path(scratch))
        except StudyError:
            if not replay:
                _report_stale(record, settings, data)
            raise
        finally:
            del os.environ[STATUS_FILE]
    if not replay:
        _report_stale(record, settings, data)
    first = next((path for path in notebooks if path.stem.startswith("04")), notebooks[0])
    jupyter = places.shown(Path(sys.executable).with_name("jupyter"))
    print(f"Finished. The notebooks, tables and figures are in {places.shown(record.folder)}. Open one with:")
    print("  " + shlex.join([jupyter, "lab", places.shown(record.folder / first.name)]))


def _alone_in(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".run.lock")
    try:
        with lock.acquire(blocking=False):
            pass
    except Timeout:
        print(f"Waiting for another run in {places.shown(folder)} to end.", flush=True)
    return lock


def _prepare_replay(record: Record, published: Path | None) -> None:
    """A published run is replayed in a copy, unless the user has a run of their own in its place."""
    mark = record.folder / ".copy"
    untouched = not record.entries() or mark.exists() and mark.read_text() == _origins(record)
    if published and Record(published).entries() and untouched:
        mark.write_text(_origins(Record(published)))
        shutil.copytree(published, record.folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        source = published
    elif record.entries():
        source = record.folder
    else:
        raise StudyError(
            f"There is no stored run in {places.shown(record.folder)}. Run it once without --replay."
        )
    print(f"This is a replay of {places.shown(source)}: no model runs, and no data set is read.", flush=True)


def _origins(record: Record) -> str:
    return digest([standing(entry) for entry in record.entries().values()])


def _report_stale(record: Record, settings: Profile, data: Path | None) -> None:
    def input_key(name: str) -> str:
        return Input(name, settings, data).key()

    for notebook in record.entries():
        try:
            why = record.staleness(notebook, recorded(settings), input_key)
        except (StudyError, ValueError) as error:
            why = f"an input cannot be found ({error})"
        if why:
            print(f"{notebook} is stale: {why}. Bring it up to date with --only {notebook[:2]}.")

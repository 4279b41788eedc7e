"""A run's folder and its manifest: what each notebook wrote, from what, and whether that still holds."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock
from pydantic import BaseModel

from legible.models.resume import partial_files, whole_file
from legible.study import places
from legible.study.claims import deciding_tests
from legible.study.fingerprint import digest, file_digest, module_digest
from legible.study.profile import StudyError
from legible.study.progress import notify

FORMAT = 1
RESULTS = ("scores/", "examples/")  # all that a replay needs
REPORTS = ("tables/", "figures/")
JOINED = ("claims", "extensions")  # tables that gather each notebook's part
Entry = dict[str, Any]


class _RequiredFields(BaseModel):
    profile: str
    settings: dict[str, Any]
    parameters: dict[str, Any]
    inputs: dict[str, str]
    code: dict[str, str]
    read: dict[str, dict[str, str]]
    files: dict[str, str]


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, folder / "manifest.json"

    def lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".files.lock", is_singleton=True)

    def entries(self) -> dict[str, Entry]:
        if not self.manifest.exists():
            return {}
        try:
            manifest = json.loads(self.manifest.read_bytes())
            if (form := manifest["format"]) > FORMAT:
                raise StudyError(
                    f"{self.manifest} was written by a newer Legible (format {form}). Upgrade to open it."
                )
            for notebook, entry in manifest["notebooks"].items():
                for name in (notebook, *entry["files"]):
                    if not (self.folder / name).resolve().is_relative_to(self.folder.resolve()):
                        raise StudyError(
                            f"{self.manifest} lists {name}, which lies outside the run's folder."
                        )
                _RequiredFields(**entry)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise StudyError(
                f"{self.manifest} is damaged, or is not a Legible manifest. Restore it, or choose another "
                "--out folder: nothing that is in the cache is computed again."
            ) from None
        return manifest["notebooks"]

    def _write_manifest(self, entries: dict[str, Entry], path: Path) -> None:
        manifest = {"format": FORMAT, "notebooks": dict(sorted(entries.items()))}
        path.write_text(json.dumps(manifest, indent=1) + "\n")

    def holds(self, name: str, fingerprint: str | None) -> bool:
        return (self.folder / name).is_file() and file_digest(self.folder / name) == fingerprint

    def refuse_foreign(self, names: list[str]) -> None:
        if found := [name for name in names if (self.folder / name).exists()]:
            raise StudyError(
                f"{places.shown(self.folder / found[0])} was not written by a run, and this run would replace "
                "it. Move it away, or choose another --out folder."
            )

    def publish(self, notebook: str, entry: Entry, new: dict[str, Path], replay: bool = False) -> None:
        """Puts a notebook's `new` files in place of its earlier ones. A replay removes none.

        A file that was edited, or that no run would make again, is set aside and never overwritten.
        The manifest changes last. After a fault in between, the digests disagree and the notebook is stale.
        """
        with self.lock(), tempfile.TemporaryDirectory() as scratch:
            entries = self.entries()
            before = entries.get(notebook, {}).get("files", {})
            # Answers to an earlier rating batch need its key.
            files = {name: before[name] for name in before if replay or name.startswith("ratings/")}
            files = {name: files[name] for name in files if (self.folder / name).exists()}
            files |= {name: file_digest(path) for name, path in new.items()}
            joined = self._join(entries | {notebook: {"files": files}}, new, Path(scratch, "new"))
            earlier = self._join(entries, {}, Path(scratch, "earlier"))
            new, before = new | joined, before | {name: file_digest(path) for name, path in earlier.items()}
            new = {name: path for name, path in new.items() if not self.holds(name, file_digest(path))}
            outdated = [name for name in before if name not in files and name not in joined]
            if notebook not in entries:
                self.refuse_foreign([name for name in new if name not in before])
            precious = [name for name in [*new, *outdated] if not self.holds(name, before.get(name))]
            precious += [name for name in outdated if not name.startswith(REPORTS)]
            if replay:  # it should give the same tables
                precious += [name for name in new if name.startswith("tables/")]
            if "cells" in entries.get(notebook, {}):
                entry = entry | {"cells": entries[notebook]["cells"]}
            self._replace(entries | {notebook: entry | {"files": files}}, new, outdated, precious)

    def _replace(
        self, entries: dict[str, Entry], new: dict[str, Path], outdated: list[str], precious: list[str]
    ) -> None:
        for leftover in partial_files(self.folder, "**/"):
            if leftover.parent.name != "html":  # an export takes no lock
                leftover.unlink()
        # All is written before any is renamed, so that a full disk replaces nothing.
        with whole_file(self.manifest) as partial, ExitStack() as renames:
            self._write_manifest(entries, partial)
            for name, path in new.items():
                shutil.copyfile(path, renames.enter_context(whole_file(self.folder / name)))
            self._set_aside(precious)
            for name in outdated:
                (self.folder / name).unlink(missing_ok=True)

    def _set_aside(self, names: list[str]) -> None:
        if not (names := sorted({name for name in names if (self.folder / name).exists()})):
            return
        (self.folder / "replaced").mkdir(exist_ok=True)
        aside = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M-"), dir=self.folder / "replaced"))
        for name in names:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).rename(aside / name)
        listed = ", ".join(dict.fromkeys("/".join(name.split("/")[:2]) for name in names))
        notify(
            f"This run changes or no longer makes {listed}. What was there is kept in {places.shown(aside)}."
        )

    def _join(self, entries: dict[str, Entry], new: dict[str, Path], scratch: Path) -> dict[str, Path]:
        """Writes each `JOINED` table of which some notebook has a part."""
        names, joined = sorted(name for entry in entries.values() for name in entry["files"]), {}
        scratch.mkdir()
        for table in JOINED:
            paths = [
                new.get(name, self.folder / name) for name in names if name.startswith(f"tables/{table}_")
            ]
            if parts := [pd.read_csv(path) for path in paths if path.is_file()]:
                rows = pd.concat(parts, ignore_index=True).sort_values(["source", "claim"], kind="stable")
                joined[f"tables/{table}.csv"] = path = scratch / table
                (deciding_tests(rows) if table == "claims" else rows).to_csv(
                    path, index=False, lineterminator="\n"
                )
        return joined

    def publish_executed(self, executed: Path) -> None:
        """Puts an executed notebook in place. An earlier one whose cells were edited is set aside."""
        with self.lock():
            entries, cells = self.entries(), _cells_digest(executed)
            unedited = _cells_digest(self.folder / executed.name) in (
                cells,
                entries[executed.stem].get("cells"),
            )
            entries[executed.stem]["cells"] = cells
            self._replace(entries, {executed.name: executed}, [], [] if unedited else [executed.name])

    def copy_from(self, published: "Record") -> bool:
        """Makes this folder a copy of a published run, unless it holds the user's own. Says whether it is one."""
        theirs = published.entries()
        if not theirs or self.folder.resolve() == published.folder.resolve():
            return False
        with self.lock():
            ours, mark = self.entries(), self.folder / ".copy"
            differing = [
                name for name in theirs if name not in ours or offered(ours[name]) != offered(theirs[name])
            ]
            # The mark has a line from before the copying and one from after it, in case that is interrupted.
            if ours and not (mark.exists() and _origins(ours) in mark.read_text().split()):
                return False
            self.refuse_foreign([f"{name}.ipynb" for name in theirs if name not in ours])
            for name in differing:
                entry = theirs[name]
                mark.write_text(f"{_origins(ours)}\n{_origins(ours | {name: entry})}\n")
                files = {file: published.folder / file for file in entry["files"]}
                files = {file: path for file, path in files.items() if file.startswith(RESULTS + REPORTS)}
                if damage := published.damage(name):
                    raise StudyError(f"The published {name} cannot be replayed: {damage}.")
                self.publish(name, entry, {file: path for file, path in files.items() if path.is_file()})
                if (executed := published.folder / f"{name}.ipynb").is_file():
                    self.publish_executed(executed)
                ours = self.entries()
        return True

    def damage(self, notebook: str) -> str | None:
        """Why a notebook's stored scores and examples cannot be used at all, or None."""
        entry = self.entries().get(notebook)
        if entry is None:
            return "it has not been run"
        for name, stored in offered(entry).items():
            if name.startswith(RESULTS) and not self.holds(name, stored):
                return f"{name} is missing or was changed"
        return None

    def staleness(
        self, notebook: str, settings: dict[str, Any], input_digest: Callable[[str], str]
    ) -> str | None:
        """Why a notebook's results are not what it would give now, or None."""
        if damage := self.damage(notebook):
            return damage
        entries = self.entries()
        entry = entries[notebook]
        for name, value in entry["parameters"].items():
            if settings.get(name) != value:
                return f"it ran with {name} = {value!r}, which is now {settings.get(name)!r}"
        for module, stored in entry["code"].items():
            if module_digest(module) != stored:
                return f"the code of {module} has changed"
        for earlier, stored in entry["read"].items():
            if (offered(entries[earlier]) if earlier in entries else {}) != stored:
                return f"the results of {earlier} have changed"
            if stored and self.staleness(earlier, settings, input_digest):
                return f"it rests on {earlier}, which is stale"
        for name, stored in entry["inputs"].items():
            if input_digest(name) != stored:
                return f"its input {name} has changed"
        return None


def offered(entry: Entry) -> dict[str, str]:
    """All that a later notebook can take from this one, with its digests: scores, examples and models."""
    results = {name: stored for name, stored in entry["files"].items() if name.startswith(RESULTS)}
    return results | entry.get("shared", {})


def _origins(entries: dict[str, Entry]) -> str:
    return digest([offered(entries[name]) for name in sorted(entries)])


def _cells_digest(notebook: Path) -> str:
    """Of the cells' text alone, since merely opening a notebook changes its metadata."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return digest(["".join(cell["source"]) for cell in json.loads(notebook.read_bytes())["cells"]])
    return "unreadable"

"""A run's folder and its manifest: what each notebook wrote, from what, and whether that still holds."""

import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from legible.models.resume import whole_file
from legible.study.fingerprint import file_digest, module_digest
from legible.study.profile import StudyError

FORMAT = 1
Entry = dict[str, Any]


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
            entries, form = manifest["notebooks"], manifest["format"]
        except (ValueError, KeyError, TypeError):
            raise StudyError(
                f"{self.manifest} is not a Legible manifest. Choose another --out folder."
            ) from None
        if form > FORMAT:
            raise StudyError(
                f"{self.manifest} was written by a newer Legible (format {form}). Upgrade to open it."
            )
        for name in (name for entry in entries.values() for name in entry["files"]):
            if not (self.folder / name).resolve().is_relative_to(self.folder.resolve()):
                raise StudyError(f"{self.manifest} lists {name}, which lies outside the run's folder.")
        return entries

    def publish(
        self, notebook: str, entry: Entry, pending: Path, kept: dict[str, str], order: list[str]
    ) -> None:
        """Replaces a notebook's files with those in `pending`, and those of `kept` stay as they are.

        The manifest changes last. After a fault in between, the digests disagree and the notebook is stale.
        """
        new = {p.relative_to(pending).as_posix(): p for p in sorted(pending.rglob("*")) if p.is_file()}
        new = {name: new[name] for name in [*order, *new]}  # later notebooks list systems as they were run
        files = kept | {name: file_digest(path) for name, path in new.items()}
        with self.lock(), whole_file(self.manifest) as partial:
            entries = self.entries()
            outdated = entries.get(notebook, {}).get("files", {}).keys() - files.keys()
            entries = dict(sorted((entries | {notebook: entry | {"files": files}}).items()))
            # All is written before any is renamed, so that a full disk replaces nothing.
            partial.write_text(json.dumps({"format": FORMAT, "notebooks": entries}, indent=1) + "\n")
            with ExitStack() as renames:
                for name, path in new.items():
                    shutil.copyfile(path, renames.enter_context(whole_file(self.folder / name)))
            for name in outdated:
                (self.folder / name).unlink(missing_ok=True)

    def join_claims(self) -> None:
        """Writes `claims.csv` from each notebook's own table of claims."""
        with self.lock():
            joined = self.folder / "tables/claims.csv"
            if parts := sorted(joined.parent.glob("claims_[0-9][0-9].csv")):
                claims = pd.concat(map(pd.read_csv, parts)).sort_values(["source", "claim"], kind="stable")
                with whole_file(joined) as partial:
                    claims.to_csv(partial, index=False, lineterminator="\n")

    def damage(self, notebook: str) -> str | None:
        """Why a notebook's stored scores and examples cannot be used at all, or None."""
        with self.lock():
            entry = self.entries().get(notebook)
            if entry is None:
                return "it has not been run"
            for name, stored in results_of(entry).items():
                if not (self.folder / name).is_file() or file_digest(self.folder / name) != stored:
                    return f"{name} is missing or was changed"
        return None

    def staleness(
        self, notebook: str, settings: dict[str, Any], input_key: Callable[[str], str]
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
            if earlier not in entries or standing(entries[earlier]) != stored:
                return f"the results of {earlier} have changed"
            if self.staleness(earlier, settings, input_key):
                return f"it rests on {earlier}, which is stale"
        for name, stored in entry["inputs"].items():
            if input_key(name) != stored:
                return f"its input {name} has changed"
        return None


def results_of(entry: Entry) -> dict[str, str]:
    """The files that tables are computed from, with their digests."""
    return {
        name: stored for name, stored in entry["files"].items() if name.startswith(("scores/", "examples/"))
    }


def standing(entry: Entry) -> dict[str, str]:
    """All that a later notebook can take from this one."""
    return results_of(entry) | entry["shared"]

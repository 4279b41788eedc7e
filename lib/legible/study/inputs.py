"""The files and models that a profile names, found only when a stage needs them."""

from pathlib import Path
from typing import Any

from legible.data.sources import locate
from legible.models.hub import fetch_model
from legible.study import places
from legible.study.fingerprint import describe, digest
from legible.study.profile import DATA_SETS, MODELS, Profile, StudyError
from legible.study.stages import Lazy
from legible.study.status import watching


def source_name(profile: Profile, setting: str) -> str:
    """The name of the data set that a setting asks for, or `file` for the user's own."""
    value = getattr(profile, setting)
    return value if value in DATA_SETS.get(setting, ()) else "file"


class Input(Lazy):
    """A model's folder or a data set's files. `name` is a setting of the profile, or a data set's own name."""

    def __init__(self, name: str, profile: Profile, data: Path | None) -> None:
        self.name, self.profile, self.data = name, profile, data
        self.found: Any = None

    def key(self) -> str:
        return digest(describe(self.value(), {}))

    def value(self) -> Any:
        if self.found is None:
            with watching(f"finding {self.name.replace('_', ' ')}"):
                self.found = self._find()
        return self.found

    def _find(self) -> Path | list[Path]:
        value = getattr(self.profile, self.name, None)
        if self.name in MODELS:
            return fetch_model(str(value))
        if not isinstance(value, str):
            return locate(self.name, self.data, places.cache() / "downloads")
        if source_name(self.profile, self.name) != "file":
            return [] if value == "translate" else locate(value, self.data, places.cache() / "downloads")
        if not Path(value).exists():
            choices = "".join(f", or {name}" for name in DATA_SETS.get(self.name, ()))
            raise StudyError(f"{self.name}: there is no file {value}. Name one that exists{choices}.")
        return [Path(value)]

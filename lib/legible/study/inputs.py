"""The models and data sets that a profile names: where they are, and what they hold."""

from pathlib import Path
from typing import Any

import pandas as pd

from legible.data.corpora import load_articles, load_korean, load_nli
from legible.data.ratings import read_ratings
from legible.data.sources import locate
from legible.models.hub import fetch_model
from legible.study import places
from legible.study.fingerprint import digest, file_digest
from legible.study.profile import DATA_SETS, MODELS, Profile, StudyError

PACKAGED = {
    "shipped_adapters": "adapters",
    "levels_corpus": "data/levels_corpus",
    "nile_adapters": "nile/adapters",
}
COLUMNS = {
    "articles": "article_columns",
    "nli": "nli_columns",
    "nli_korean": "nli_korean_columns",
    "ratings": "ratings_columns",
}


def source_name(profile: Profile, setting: str) -> str:
    """The name of the data set that a setting asks for, or `file` for the user's own."""
    value = getattr(profile, setting)
    return value if value in DATA_SETS.get(setting, ()) else "file"


def find(name: str, profile: Profile, data: Path | None) -> Any:
    """A model's folder, or a list of files. `name` is a setting of the profile, or a data set's own name."""
    value = getattr(profile, name, None)
    if isinstance(value, dict):
        return [fetch_model(model) for model in value.values()]
    if name in MODELS:
        return fetch_model(str(value))
    if name in PACKAGED:
        return places.PACKAGE / PACKAGED[name]
    if not isinstance(value, str):
        return locate(name, data, places.cache() / "downloads")
    if source_name(profile, name) != "file":
        return [] if value == "translate" else locate(value, data, places.cache() / "downloads")
    if not Path(value).exists():
        choices = "".join(f", or {other}" for other in DATA_SETS.get(name, ()))
        raise StudyError(f"{name}: there is no file {value}. Name one that exists{choices}.")
    return [Path(value)]


def input_digest(found: Path | list[Path]) -> str:
    return digest(file_digest(found) if isinstance(found, Path) else list(map(file_digest, found)))


def read(setting: str, profile: Profile, files: list[Path], *more: Any) -> pd.DataFrame:
    """The rows that `articles`, `nli`, `nli_korean` or `ratings` names.

    `more` is the English rows for `nli_korean`, and the key's file, if there is one, for `ratings`.
    """
    name = source_name(profile, setting)
    options: dict[str, Any] = {}
    if name == "file":  # column names and an encoding describe the user's own file, and no other
        encoding: Any = profile.encoding
        options["encoding"] = encoding if isinstance(encoding, str) else encoding.get(setting, "utf-8")
        options["columns"] = getattr(profile, COLUMNS[setting]) or None
    if setting == "ratings":
        return read_ratings(files[0], key=more[0] if more else None, best_rank=profile.best_rank, **options)
    loaders: dict[str, Any] = {"articles": load_articles, "nli": load_nli, "nli_korean": load_korean}
    return loaders[setting](name, files, *more, **options)

"""From a model's name to a folder on this machine."""

from pathlib import Path
from typing import NamedTuple

from huggingface_hub import snapshot_download

_SETTINGS = ["*.json", "*.txt", "*.model", "*.spm"]
# PyTorch's own format is fetched only where there is no other; transformers reads it as tensors alone.
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]
# Without one of these, transformers makes up an empty tokenizer, and every text becomes its special tokens.
_VOCABULARIES = ["tokenizer.json", "vocab.txt", "merges.txt", "*.model", "*.spm"]


class ModelError(ValueError):
    """A model is missing, or cannot do the job that it was named for."""


class Pretrained(NamedTuple):
    name: str  # by which others find the model
    folder: Path

    @classmethod
    def named(cls, name: str) -> "Pretrained":
        return cls(name, fetch_model(name))


def fetch_model(name: str | Path) -> Path:
    """A local folder, or a hub model as `owner/name` or `owner/name@revision`. A cached copy needs no network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise ModelError(f"The folder {name} has no config.json. Name one that save_pretrained wrote.")
        if not _has_any(folder, _VOCABULARIES):
            raise ModelError(f"The folder {name} has no tokenizer. Save it there with save_pretrained.")
        return folder
    repository, _, revision = str(name).partition("@")
    failure, fewest = "", list[str]()
    for cached_only in (True, False):
        for weights in _WEIGHTS:
            try:
                found = snapshot_download(
                    repository,
                    revision=revision or None,
                    allow_patterns=[*_SETTINGS, weights],
                    ignore_patterns=["*/*"],
                    local_files_only=cached_only,
                )
            except Exception as error:  # the hub's client raises its HTTP library's errors as they are
                failure = f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"
                continue
            needed = {"weights": [weights], "config": ["config.json"], "tokenizer": _VOCABULARIES}
            lacking = [part for part, patterns in needed.items() if not _has_any(Path(found), patterns)]
            if not lacking:
                return Path(found)
            fewest = min(fewest or lacking, lacking, key=len)
    cause = f"its copy here has no {' and no '.join(fewest)}. {failure}".strip() if fewest else failure
    raise ModelError(
        f"The model {name} is not a folder, is not cached, and could not be downloaded ({cause}). "
        "Check its name, or connect to the network once."
    )


def _has_any(folder: Path, patterns: list[str]) -> bool:
    return any(file.is_file() for pattern in patterns for file in folder.glob(pattern))

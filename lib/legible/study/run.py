"""What a notebook talks to: its settings, its data, the cache, and the files that it writes."""

import os
import platform
import shlex
import shutil
import tempfile
import weakref
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd
import psutil
from IPython.display import display
from matplotlib.figure import Figure

from legible.models.hub import Pretrained
from legible.study import cache, figures, inputs, places, progress, show
from legible.study.fingerprint import file_digest, module_digest
from legible.study.launch import Runner
from legible.study.profile import Profile, StudyError, load_profile, profile_path, recorded
from legible.study.record import Entry, Record, offered

if TYPE_CHECKING:
    from legible.models.training import Recipe

FIRST_RELEASE = "0.1.0 (commit f6e6613)"  # its manifests name no version


class CannotReplay(StudyError):
    """The stored scores are sound, but today's notebook cannot be rebuilt from them."""


def default_folder(profile: str) -> Path:
    return places.outputs() / f"{profile_path(profile).stem}-local"


def published_run(profile: str) -> Record:
    return Record(places.sources() / "outputs" / profile_path(profile).stem)


class _Settings:
    """A profile that notes which of its settings a notebook reads."""

    def __init__(self, profile: Profile, read: set[str]) -> None:
        self._profile, self._read = profile, read

    def __getattr__(self, name: str) -> Any:
        if name not in Profile.model_fields:
            raise AttributeError(f"The profile has no setting {name!r}.")
        self._read.add(name)
        return getattr(self._profile, name)

    def __getstate__(self) -> dict[str, Any]:
        # A cached function that captures the settings may read any of them, and on a cache hit it reads none.
        self._read.update(Profile.model_fields)
        return self._profile.model_dump()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Settings, (self._profile, set())


class Run:
    """One notebook's part of a run. Nothing in the run's folder changes until `finish`.

    Raise `method` when scores that the notebook stored earlier no longer mean what it says of them.
    """

    def __init__(
        self,
        notebook: str,
        profile: str = "quick",
        changes: dict[str, Any] | None = None,
        data: Path | None = None,
        out: Path | None = None,
        replay: bool = False,
        method: int = 1,
    ) -> None:
        self.notebook, self.replay, self.data = notebook, replay, data
        self.record = Record(out or default_folder(profile))
        self._asked = [profile]
        for name, value in (changes or {}).items():
            self._asked += ["-p", name, str(value)]
        for flag, path in (("--data", data), ("--out", out)):
            self._asked += [flag, str(path)] if path else []
        self._entry: Entry = {"profile": Path(profile).stem, "method": method}
        self._entry |= {"inputs": {}, "code": {}, "read": {}, "shared": {}, "facts": {}}
        if replay:
            if changes:
                raise StudyError("A replay uses the stored run's parameters. Leave out -p, or --replay.")
            if damage := self.record.damage(notebook):
                raise StudyError(f"{notebook} cannot be replayed: {damage}. Run: {self._command(notebook)}")
            self._entry = self.record.entries()[notebook]
            if self._entry.get("method", 1) != method:
                raise self._cannot_replay("its method has changed since its scores were stored")
            # Settings that are newer than the stored run played no part in it.
            self.profile = load_profile("quick").model_copy(update=self._entry["settings"])
        else:
            self.profile = load_profile(profile, changes)
        self._settings_read: set[str] = set()
        self.settings = cast(Profile, _Settings(self.profile, self._settings_read))
        self._found: dict[str, Any] = {}
        self._rows: dict[str, pd.DataFrame] = {}
        self._calls: dict[str, dict[str, Any]] = {}
        self._new: dict[str, Path] = {}  # by name in the run's folder, in the order of saving
        status = os.environ.get(progress.STATUS_FILE)  # `legible run` kills its kernels, and tidies up itself
        self._pending = Path(tempfile.mkdtemp(prefix="legible-", dir=status and Path(status).parent))
        weakref.finalize(self, shutil.rmtree, self._pending, ignore_errors=True)
        self._answer: Any = None

    def __getstate__(self) -> None:
        raise StudyError(
            "A cached function cannot use `run`. Pass it the rows, folders and values that it needs."
        )

    def _command(self, *notebooks: str) -> str:
        return shlex.join(
            ["legible", "run", *self._asked, "--only", ",".join(name[:2] for name in notebooks)]
        )

    def _cannot_replay(self, why: str) -> CannotReplay:
        return CannotReplay(
            f"{self.notebook} is left as it was: {why}. Legible {self._entry.get('legible', FIRST_RELEASE)} "
            f"replays it. To compute it anew, run: {self._command(self.notebook)}"
        )

    def _refuse_in_replay(self) -> None:
        if self.replay:
            raise StudyError('A replay reads no data and runs no model. Give this cell the tag "compute".')

    # For the cells tagged "compute"

    def path(self, name: str) -> Any:
        """The folder of the model that a setting names, or the list of a data set's files."""
        self._refuse_in_replay()
        if name in Profile.model_fields:
            self._settings_read.add(name)
        if name not in self._found:
            with progress.watching(f"finding {name.replace('_', ' ')}"):
                self._found[name] = inputs.find(name, self.profile, self.data)
        return self._found[name]

    def model(self, setting: str) -> Pretrained:
        return Pretrained(getattr(self.profile, setting), self.path(setting))

    def _read(self, setting: str, *more: Any) -> pd.DataFrame:
        files = self.path(setting)
        if setting not in self._rows:
            with progress.watching(f"reading {setting}"):
                self._rows[setting] = inputs.read(setting, self.settings, files, *more)
            self.relies_on("legible.data.ratings" if setting == "ratings" else "legible.data.corpora")
            for note, rows in self._rows[setting].attrs.get("notes", {}).items():
                if note.startswith("dropped"):
                    progress.notify(f"{setting}: {rows:,} row(s) {note}")
        return self._rows[setting].copy(deep=False)

    def articles(self) -> pd.DataFrame:
        """The profile's articles: `id article summary split group`."""
        return self._read("articles")

    def nli(self, language: str = "en") -> pd.DataFrame:
        """The profile's inference rows, in `en` or `ko`. With no Korean file, a model translates them."""
        if language not in ("en", "ko"):
            raise StudyError(f"The language is 'en' or 'ko', not {language!r}.")
        english = self._read("nli")
        if language == "en":
            return english
        if not self.must_translate():
            return self._read("nli_korean", english)
        from legible.translation.translate import translate_rows  # it imports torch

        return self.cached(translate_rows, english, self.path("translation_model"))

    def ratings(self) -> pd.DataFrame:
        """The judgements in the user's own files. They name the raters, so renumber those before saving."""
        return self._read("ratings", *(self.path("ratings_key") if self.settings.ratings_key else []))

    def cached(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """`function(*args, **kwargs)`, computed once. A function with a `folder` parameter gets one to work in.

        It returns a DataFrame, a path inside that folder, plain numbers and texts, or a dict of those.
        """
        self._refuse_in_replay()
        runner = Runner(self.profile.processes, self.profile.accelerate_config)
        result = cache.cached(function, args, kwargs, runner)
        self._calls.setdefault(result.facts["key"], result.facts)
        self._entry["code"] |= result.modules
        return result.value

    def relies_on(self, module: str) -> None:
        """Makes the notebook stale once that module's code changes."""
        self._entry["code"][module] = module_digest(module)

    def precision(self) -> str:
        """`auto` is settled here, so that a result at one precision is never taken for the other."""
        from legible.models.device import choose_precision

        return self.fact("precision", lambda: choose_precision(self.settings.precision))

    def recipe(self, epochs: int, batch_size: int, rate: float, seed: int) -> "Recipe":
        from legible.models.training import Recipe

        return Recipe(epochs, batch_size, rate, seed, self.settings.dropout, self.precision())

    def _save(self, name: str, frame: pd.DataFrame) -> None:
        self._refuse_in_replay()
        path = self._new[name] = self.file(name)
        if path.suffix == ".parquet":
            frame = frame.copy(deep=False)
            frame.attrs = {}
            frame.to_parquet(path, index=False, compression="zstd")
        else:
            frame.to_json(path, orient="records", lines=True, force_ascii=False)

    def save(self, name: str, scores: pd.DataFrame) -> None:
        """Stores the columns that tables are computed from. They are published, so they hold no data set's text."""
        self._save(f"scores/{self.notebook[:2]}_{name}.parquet", scores)

    def save_examples(self, name: str, examples: pd.DataFrame) -> None:
        """Stores what a model wrote for the project's own sample."""
        self._save(f"examples/{self.notebook[:2]}_{name}.jsonl", examples)

    def save_text(self, name: str, written: pd.DataFrame) -> None:
        """Stores generated text beside its source, for reading on this machine. It is never published."""
        self._save(f"text/{self.notebook[:2]}_{name}.jsonl", written)

    def save_model(self, system: str, folder: Path) -> None:
        """Copies a trained model or adapter to the run's `models/<system>`, when the notebook finishes."""
        self._refuse_in_replay()
        start = f"models/{system}/"
        self._new = {name: path for name, path in self._new.items() if not name.startswith(start)}
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            self._new[start + path.relative_to(folder).as_posix()] = path
        self._entry["shared"][system] = file_digest(folder)

    def load_model(self, system: str, notebook: str) -> Path:
        """The folder of a model that an earlier notebook saved."""
        self._refuse_in_replay()
        self.needs(notebook)
        folder = self.record.folder / "models" / system
        if not folder.is_dir() or file_digest(folder) != self._entry["read"][notebook].get(system):
            raise StudyError(
                f"The run's models/{system} is missing or was changed. Move away any file that you added to it, "
                f"and run: {self._command(notebook)}"
            )
        return folder

    # For any cell

    def fact(self, name: str, find: Callable[[], Any]) -> Any:
        """Something about this machine's inputs that the notebook's course depends on. A replay recalls it."""
        if not self.replay:
            self._entry["facts"][name] = find()
        elif name not in self._entry.get("facts", {}):
            raise self._cannot_replay(f"the stored run does not record {name}")
        return self._entry["facts"][name]

    def must_translate(self) -> bool:
        """Whether there is no Korean file, so that the profile's translation model has to make one."""
        return self.fact("translated", lambda: not self.path("nli_korean"))

    def korean_origin(self) -> str:
        """The caveat that goes with every Korean result."""
        if self.must_translate():
            return (
                "The Korean text was made by the profile's translation model, and no person has checked it."
            )
        return {
            "sample": "The Korean text is the project's own model-written sample, and no person has checked it.",
            "flute_ko": "The Korean text was translated by a language model. No person has checked it, it is not "
            "the talk's Papago text, and it is not distributed.",
            "file": "The Korean text is the file that the profile names.",
        }[inputs.source_name(self.settings, "nli_korean")]

    def staleness(self, notebook: str) -> str | None:
        """Why a notebook's stored results are not what it would give with this run's settings, or None."""
        return self.record.staleness(
            notebook,
            recorded(self.profile),
            lambda name: inputs.input_digest(inputs.find(name, self.profile, self.data)),
        )

    def has(self, notebook: str) -> bool:
        """Whether that notebook has been run in this folder. If not, this one becomes stale once it is."""
        if self.replay:
            return bool(self._entry["read"].get(notebook))
        if notebook not in self.record.entries():
            self._entry["read"][notebook] = {}
            return False
        return True

    def needs(self, *notebooks: str) -> None:
        """Stops, with the command to run, unless those notebooks' results are there and current."""
        fault = self.record.damage if self.replay else self.staleness
        with self.record.lock():
            faults = {name: why for name in notebooks if (why := fault(name))}
            entries = self.record.entries()
        if faults:
            reasons = "; ".join(f"{name}: {why}" for name, why in faults.items())
            raise StudyError(
                f"{self.notebook} needs earlier results ({reasons}). Run: {self._command(*faults)}"
            )
        read = {name: offered(entries[name]) for name in notebooks}
        if self.replay and any(self._entry["read"].get(name) != now for name, now in read.items()):
            raise StudyError(f"The stored {self.notebook} is stale. Run: {self._command(self.notebook)}")
        self._entry["read"] |= read

    def load(self, name: str, *notebooks: str) -> pd.DataFrame:
        """The scores saved as `name`, by this notebook or else by those `notebooks`.

        `system_*` joins all that start with `system_`, and has the rest of each name in a column `system`.
        """
        return self._load("scores", name, notebooks)

    def load_examples(self, name: str, *notebooks: str) -> pd.DataFrame:
        """As `load`, for what `save_examples` stored."""
        return self._load("examples", name, notebooks)

    def _load(self, kind: str, name: str, notebooks: tuple[str, ...]) -> pd.DataFrame:
        frames = []
        for notebook in notebooks or [self.notebook]:
            if notebook != self.notebook:
                self.needs(notebook)
                paths = {file: self.record.folder / file for file in self._entry["read"][notebook]}
            elif self.replay:
                paths = {file: self.record.folder / file for file in self._entry["files"]}
            else:
                paths = self._new
            start = f"{kind}/{notebook[:2]}_{name.removesuffix('*')}"
            for file, path in paths.items():
                saved = file.rpartition(".")[0]
                if name.endswith("*") and saved.startswith(start):
                    frames.append(_read_file(path).assign(**{name.rstrip("_*"): saved.removeprefix(start)}))
                elif saved == start:
                    frames.append(_read_file(path))
        if frames:
            return pd.concat(frames, ignore_index=True)
        if self.replay:
            raise self._cannot_replay(f"the stored run has no {kind} called {name}")
        raise StudyError(f"No {kind} called {name} have been saved. Run the cell that saves them first.")

    def file(self, name: str) -> Path:
        """Where to write a file or folder that takes its place in the run's folder when the notebook finishes."""
        path = self._pending / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def table(
        self, name: str, frame: pd.DataFrame, columns: list[str] | None = None, where: str = ""
    ) -> None:
        """Writes the whole table, and shows its `columns` of the rows `where` a query holds."""
        show.write_csv(frame, self.file(f"tables/{name}.csv"))
        show.table((frame.query(where) if where else frame)[columns or frame.columns])

    def claims(self, rows: Any, trained_on: str, *more_columns: str, table: str = "claims") -> None:
        """Shows this notebook's tests of the sources' claims. `finish` joins all notebooks' into `claims.csv`.

        With `table="extensions"`, they are tests of our own systems, for `extensions.csv`.
        """
        frame = pd.DataFrame(rows).assign(trained_on=trained_on, notebook=self.notebook)
        shown = ["claim", "statement", "measure", "published", "ours", "lo", "hi", *more_columns, "verdict"]
        self.table(f"{table}_{self.notebook[:2]}", frame, shown)

    def figure(self, name: str, figure: Figure, description: str) -> None:
        figures.save_and_show(figure, self.file(f"figures/{name}.png"), description)

    def open_answer(self) -> None:
        """Keeps a place under the notebook's question, for `finish` to fill."""
        self._answer = display(
            show.paragraph("The answer appears here when the last cell has run."), display_id=True
        )

    def finish(self, answer: str) -> None:
        """Puts the answer under the notebook's question, and the notebook's files into the run's folder."""
        if not self.replay:
            self._describe_work()
        pending = sorted(filter(Path.is_file, self._pending.rglob("*")))
        new = self._new | {path.relative_to(self._pending).as_posix(): path for path in pending}
        self.record.publish(self.notebook, self._entry, new, self.replay)
        if self._answer:
            replayed = ", replayed from stored scores" if self.replay else ""
            self._answer.update(
                show.paragraph(f"**Answer.** {answer} (Profile `{self._entry['profile']}`{replayed}.)")
            )

    def _describe_work(self) -> None:
        settings, commit = recorded(self.profile), cache.commit()
        self._entry |= {
            "legible": version("legible") + (f" (commit {commit})" if commit else ""),
            "settings": settings,
            "parameters": {name: settings[name] for name in sorted(self._settings_read)},
            "inputs": {name: inputs.input_digest(found) for name, found in self._found.items()},
            "code": dict(sorted(self._entry["code"].items())),
            "stages": list(self._calls.values()),
            "versions": {"python": platform.python_version(), **cache.versions()},
            "hardware": hardware(),
        }


def _read_file(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_json(path, lines=True, dtype=False, convert_dates=False)


def hardware() -> str:
    import torch

    gpus = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GB"
    return ", ".join([processor, f"{os.cpu_count()} cores", memory, *gpus])

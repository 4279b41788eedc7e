"""What a notebook talks to: its settings, its stages, and the files that it writes."""

import os
import platform
import shlex
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import pandas as pd
import psutil
from IPython.display import display
from matplotlib.figure import Figure

from legible.study import figures, places, show
from legible.study.inputs import Input
from legible.study.launch import Runner
from legible.study.profile import Profile, StudyError, load_profile, profile_path, recorded
from legible.study.record import Entry, Record, results_of, standing
from legible.study.stages import Lazy, Shared, Stage, lineage, versions


def default_folder(profile: str) -> Path:
    return places.outputs() / f"{profile_path(profile).stem}-local"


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
        # A reader's function that captures the settings depends on their values, not on which were read.
        return self._profile.model_dump()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Settings, (self._profile, set())


class Run:
    """One notebook's part of a run. Nothing in the run's folder changes until `finish`."""

    def __init__(
        self,
        notebook: str,
        profile: str = "quick",
        changes: dict[str, Any] | None = None,
        data: Path | None = None,
        out: Path | None = None,
        replay: bool = False,
    ) -> None:
        self.notebook, self.replay, self.data = notebook, replay, data
        self.record = Record(out or default_folder(profile))
        self._asked = [
            profile,
            *(w for name, value in (changes or {}).items() for w in ("-p", name, str(value))),
        ]
        self._asked += [
            w for flag, path in (("--data", data), ("--out", out)) if path for w in (flag, str(path))
        ]
        self._entry: Entry = {
            "profile": Path(profile).stem,
            "inputs": {},
            "code": {},
            "read": {},
            "shared": {},
        }
        if replay:
            if changes:
                raise StudyError("A replay uses the stored run's parameters. Leave out -p, or --replay.")
            if damage := self.record.damage(notebook):
                raise StudyError(f"{notebook} cannot be replayed: {damage}. Run: {self._command(notebook)}")
            self._entry = self.record.entries()[notebook]
            # Settings that are newer than the stored run played no part in it.
            self.profile = load_profile("quick").model_copy(update=self._entry["settings"])
        else:
            self.profile = load_profile(profile, changes)
        self._settings_read: set[str] = set()
        self.settings = cast(Profile, _Settings(self.profile, self._settings_read))
        self._kept: dict[str, Path] = {}
        self._used: list[Lazy] = []
        self._inputs: dict[str, Input] = {}
        self._pending = Path(tempfile.mkdtemp(prefix="legible-"))
        weakref.finalize(self, shutil.rmtree, self._pending, ignore_errors=True)
        self._answer: Any = None

    def open_answer(self) -> None:
        """Keeps a place under the notebook's question, for `finish` to fill."""
        self._answer = display(
            show.paragraph("The answer appears here when the last cell has run."), display_id=True
        )

    def _command(self, *notebooks: str) -> str:
        return shlex.join(
            ["legible", "run", *self._asked, "--only", ",".join(name[:2] for name in notebooks)]
        )

    def input(self, name: str) -> Input:
        """The model or files that a setting names, or a data set by its own name."""
        if name in Profile.model_fields:
            self._settings_read.add(name)
        return self._inputs.setdefault(name, Input(name, self.profile, self.data))

    def stage(self, label: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Stage:
        """`function(*args, **kwargs)`, run when first needed and then stored. Arguments may be other stages."""
        runner = Runner(self.profile.processes, self.profile.accelerate_config)
        return Stage(label, function, args, kwargs, runner)

    def _keep(self, name: str, result: Lazy) -> Path:
        """Computes a result into the notebook's pending files. Under replay, finds the stored one."""
        if self.replay:
            if name not in self._entry["files"]:
                raise StudyError(f"The stored run has no {name}. Run: {self._command(self.notebook)}")
            return self._kept.setdefault(name, self.record.folder / name)
        frame = result.value()
        path = self._kept[name] = self.file(name)
        self._used.append(result)
        if path.suffix == ".parquet":
            frame.attrs = {}
            frame.to_parquet(path, index=False, compression="zstd")
        else:
            frame.to_json(path, orient="records", lines=True, force_ascii=False)
        return path

    def scores(self, name: str, result: Lazy) -> pd.DataFrame:
        """Stores what tables are computed from. It is published, so it must hold no text from a data set."""
        return _read(self._keep(f"scores/{self.notebook[:2]}_{name}.parquet", result))

    def examples(self, name: str, result: Lazy) -> pd.DataFrame:
        """Stores what a model wrote for the project's own sample."""
        return _read(self._keep(f"examples/{self.notebook[:2]}_{name}.jsonl", result))

    def text(self, name: str, result: Lazy) -> None:
        """Stores generated text beside its source, for reading on this machine. It is never published."""
        if not self.replay:
            self._keep(f"text/{self.notebook[:2]}_{name}.jsonl", result)

    def sheet(self, name: str, result: Lazy) -> None:
        """The same, as a CSV file with the mark by which Excel knows UTF-8."""
        if not self.replay:
            show.write_csv(result.value(), self.file(f"text/{self.notebook[:2]}_{name}.csv"), "utf-8-sig")
            self._used.append(result)

    def fact(self, name: str, find: Callable[[], Any]) -> Any:
        """Something about this machine's inputs that the notebook's course depends on. A replay recalls it."""
        if not self.replay:
            self._entry.setdefault("facts", {})[name] = find()
        return self._entry["facts"][name]

    def share(self, name: str, stage: Stage) -> None:
        """Lets later notebooks use a stage's result."""
        if not self.replay:
            self._entry["shared"][name] = stage.folder.name

    def needs(self, *notebooks: str) -> None:
        """Stops, with the command to run, unless those notebooks' results are there and current."""
        settings = recorded(self.profile)
        faults = {
            name: self.record.damage(name)
            if self.replay
            else self.record.staleness(
                name, settings, lambda source: Input(source, self.profile, self.data).key()
            )
            for name in notebooks
        }
        if faults := {name: why for name, why in faults.items() if why}:
            reasons = "; ".join(f"{name}: {why}" for name, why in faults.items())
            raise StudyError(
                f"{self.notebook} needs earlier results ({reasons}). Run: {self._command(*faults)}"
            )
        entries = self.record.entries()
        read = {name: standing(entries[name]) for name in notebooks}
        if self.replay and any(self._entry["read"].get(name) != now for name, now in read.items()):
            raise StudyError(f"The stored {self.notebook} is stale. Run: {self._command(self.notebook)}")
        self._entry["read"] |= read

    def results(self, notebook: str, prefix: str) -> dict[str, pd.DataFrame]:
        """A notebook's results that start with `prefix`, as in `scores/system_`, by the rest of their names."""
        kind, _, start = prefix.partition("/")
        start = f"{kind}/{notebook[:2]}_{start}"
        with self.record.lock():
            if notebook == self.notebook:
                paths = self._kept
            else:
                self.needs(notebook)
                paths = {name: self.record.folder / name for name in self._entry["read"][notebook]}
            return {
                Path(n.removeprefix(start)).stem: _read(p) for n, p in paths.items() if n.startswith(start)
            }

    def shared(self, notebook: str, name: str) -> Lazy:
        self.needs(notebook)
        missing = f"The cache no longer holds {name}, which {notebook} made. Run: {self._command(notebook)}"
        return Shared(self._entry["read"][notebook][name], missing)

    def file(self, name: str) -> Path:
        """Where to write a file that takes its place in the run's folder when the notebook finishes."""
        path = self._pending / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def table(
        self, name: str, frame: pd.DataFrame, columns: list[str] | None = None, where: str = ""
    ) -> None:
        """Writes the whole table, and shows its `columns` of the rows `where` a query holds."""
        show.write_csv(frame, self.file(f"tables/{name}.csv"))
        show.table((frame.query(where) if where else frame)[columns or frame.columns])

    def claims(self, rows: list[dict[str, Any]]) -> None:
        """Shows this notebook's verdicts, which `finish` joins with the other notebooks' in `claims.csv`."""
        shown = ["claim", "statement", "measure", "published", "ours", "lo", "hi", "verdict"]
        self.table(f"claims_{self.notebook[:2]}", pd.DataFrame(rows).assign(notebook=self.notebook), shown)

    def figure(self, name: str, figure: Figure, description: str) -> None:
        figures.save_and_show(figure, self.file(f"figures/{name}.png"), description)

    def finish(self, answer: str) -> None:
        """Puts the answer under the notebook's question, and the notebook's files into the run's folder."""
        kept = {}
        if self.replay:
            stored = self._entry["files"]
            kept = results_of(self._entry) | {
                name: stored[name] for name in stored if name.startswith("text/")
            }
        else:
            self._describe_work()
        self.record.publish(
            self.notebook, self._entry, self._pending, kept, [] if self.replay else list(self._kept)
        )
        self.record.join_claims()
        origin = f"Profile `{self._entry['profile']}`" + ", replayed from stored scores" * self.replay
        if self._answer:
            self._answer.update(show.paragraph(f"**Answer.** {answer} ({origin}.)"))

    def _describe_work(self) -> None:
        seen: set[int] = set()
        work = [lazy for result in self._used for lazy in lineage(result, seen)]
        stages = {lazy.key(): lazy for lazy in work if isinstance(lazy, Stage)}.values()
        settings = recorded(self.profile)
        self._entry |= {
            "settings": settings,
            "parameters": {name: settings[name] for name in sorted(self._settings_read)},
            "inputs": {
                name: source.key() for name, source in self._inputs.items() if source.found is not None
            },
            "code": dict(sorted(item for stage in stages for item in stage.modules.items())),
            "stages": [stage.facts() for stage in stages],
            "versions": {"python": platform.python_version(), **versions()},
            "hardware": hardware(),
        }


def _read(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_json(path, lines=True, dtype=False, convert_dates=False)


def hardware() -> str:
    import torch

    gpus = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GB"
    return ", ".join([processor, f"{os.cpu_count()} cores", memory, *gpus])

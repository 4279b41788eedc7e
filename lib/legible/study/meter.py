"""The terminal's view of a run: what is being done, and how long the rest should take."""

import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import get_terminal_size


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Meter:
    """One live line on a terminal. Into a file or a pipe it writes a line every half minute."""

    def __init__(self, expected: dict[str, float]) -> None:
        self.expected = expected  # seconds, for each notebook that has not finished
        self.planned = self.spent = 0.0
        self.live, self.printed = sys.stdout.isatty(), 0.0

    def say(self, text: str) -> None:
        print("\r\033[K" * self.live + text, flush=True)

    def time_left(self, notebook: str, elapsed: float, stage_left: float) -> float:
        # The profile's estimate, bent toward this machine's pace as more of the run is done.
        trust = (self.planned + sum(self.expected.values())) / 4
        pace = (self.spent + trust) / (self.planned + trust)
        later = sum(seconds for name, seconds in self.expected.items() if name != notebook)
        return max(self.expected[notebook] * pace - elapsed, stage_left, 5) + later * pace

    @contextmanager
    def following(self, notebook: str, status: Path) -> Iterator[None]:
        began, done = time.monotonic(), threading.Event()
        status.write_text("")

        def follow() -> None:
            stage: dict = {"label": "starting"}
            with status.open(encoding="utf-8") as file:
                while not done.wait(0.5):
                    for line in file.readlines():
                        news = json.loads(line) if line.endswith("}\n") and line[0] == "{" else {}
                        if "notice" in news:
                            self.say(news["notice"])
                        stage = news if "label" in news else stage | news
                    self._draw(notebook, stage, time.monotonic() - began)

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            done.set()
            follower.join()
            print("\r\033[K" * self.live, end="", flush=True)
        self.planned += self.expected.pop(notebook)
        self.spent += time.monotonic() - began
        self.say(f"{notebook}: done in {duration(time.monotonic() - began)}")

    def _draw(self, notebook: str, stage: dict, elapsed: float) -> None:
        left, spent = self.time_left(notebook, elapsed, stage.get("left", 0)), self.spent + elapsed
        filled = round(16 * spent / (spent + left))
        share = f" {stage['share']:.0%}" if "share" in stage else ""
        line = f"[{'#' * filled:-<16}] about {duration(left)} left | {notebook} | {stage['label']}{share}"
        if self.live:
            print("\r\033[K" + line[: get_terminal_size().columns - 1], end="", flush=True)
        elif time.monotonic() - self.printed >= 30:
            self.printed = time.monotonic()
            print(line, flush=True)

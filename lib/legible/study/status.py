"""Telling the user what a stage is doing: through `legible run`'s terminal, or in a line that is then erased."""

import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.display import display

STATUS_FILE = "LEGIBLE_STATUS"  # set by `legible run`, which reads the lines added to that file


class _Status(logging.Handler):
    def __init__(self, label: str | None) -> None:
        super().__init__()
        self.label, self.file, self.sent = label, os.environ.get(STATUS_FILE), 0.0
        self.first: tuple[float, int] | None = None
        self.notice = ""
        self.line = display({}, raw=True, display_id=True) if get_ipython() and not self.file else None

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "legible.notice":
            self.notice = record.getMessage()
            return self.send(notice=self.notice)
        done, total = map(int, record.args or ())  # type: ignore[arg-type]
        now = time.monotonic()
        self.first = self.first or (now, done)
        if now - self.sent >= 1 and done > self.first[1]:
            self.sent = now
            self.send(
                share=done / total, left=(now - self.first[0]) / (done - self.first[1]) * (total - done)
            )

    def send(self, **news: Any) -> None:
        if self.file:
            with suppress(OSError), Path(self.file).open("a", encoding="utf-8") as file:
                file.write(json.dumps(news) + "\n")
        elif self.line:
            pace = f": {news['share']:.0%}, about {news['left']:.0f} s left" if "share" in news else " ..."
            self.line.update({"text/plain": f"{self.label}{pace} {self.notice}"}, raw=True)


@contextmanager
def watching(label: str | None) -> Iterator[None]:
    """Reports the progress that methods log. A launched process has no label of its own."""
    logger, status = logging.getLogger("legible"), _Status(label)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(status)
    if label:
        status.send(label=label)
    try:
        yield
    finally:
        logger.removeHandler(status)
        if status.line:
            status.line.update({"text/plain": ""}, raw=True)

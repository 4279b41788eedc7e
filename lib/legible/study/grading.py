"""What an assignment's checks are written with."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from legible.study.places import PACKAGE


@contextmanager
def own_work(*solutions: str) -> Iterator[None]:
    """Fails if the checks inside it run one of the library's functions of these names, under whatever alias."""
    called = []

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        if frame.f_code.co_name in solutions and frame.f_globals.get("__name__", "").startswith(PACKAGE.name):
            called.append(frame.f_code.co_name)

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(before)
    if called:
        raise AssertionError(
            f"This answer calls the library's {called[0]}. Hint: work it out in your own code."
        )


def expect(got: Any, wanted: Any, hint: str, within: float = 1e-3) -> None:
    """Numbers, and lists or tensors of them, must agree `within` a margin; texts and truths exactly."""
    ours, theirs = (
        np.asarray(wanted),
        np.asarray(got.tolist() if hasattr(got, "tolist") else got, dtype=object),
    )
    if ours.dtype.kind in "if":
        numbers = all(isinstance(value, int | float | np.number) for value in theirs.flat)
        same = numbers and ours.shape == theirs.shape and np.allclose(theirs.astype(float), ours, 0, within)
    else:
        same = theirs.tolist() == ours.tolist()
    if not same:
        raise AssertionError(f"Expected {wanted!r}, and got {theirs.tolist()!r}. Hint: {hint}")

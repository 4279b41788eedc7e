"""The first thing that a notebook does."""

import os
import re
from pathlib import Path
from typing import Any

from legible.study import figures
from legible.study.checks import check_inputs
from legible.study.profile import Profile, StudyError, refuse_unknown
from legible.study.run import Run
from legible.study.status import STATUS_FILE

RUN_PARAMETERS = ("profile", "data", "out", "replay")


def start(notebook: str, namespace: dict[str, Any]) -> Run:
    """Opens a run from a notebook's parameter cell, and whatever papermill put after it."""
    cells = "\n".join(cell for cell in namespace.get("In", []) if cell.startswith("# Parameters"))
    assigned = [name for name in re.findall(r"^(\w+) *=", cells, re.MULTILINE) if name in namespace]
    known = [*RUN_PARAMETERS, *Profile.model_fields]
    try:
        refuse_unknown(assigned, known, notebook)
    except StudyError:
        for name in set(assigned) - set(known):  # or it would still be refused after the cell is mended
            del namespace[name]
        raise
    changes = {name: namespace[name] for name in Profile.model_fields if namespace.get(name) is not None}
    replay = str(namespace["replay"]).lower()
    if replay not in ("true", "false"):
        raise StudyError(f"replay is true or false, not {namespace['replay']!r}.")
    data, out = (
        Path(str(namespace[n])).expanduser().resolve() if namespace[n] else None for n in ("data", "out")
    )
    asked = (str(namespace["profile"]), changes, data, out)
    if replay == "false" and STATUS_FILE not in os.environ:  # `legible run` has checked already
        check_inputs(Run("checks", *asked), {notebook[:2]})
    figures.use_style()
    run = Run(notebook, *asked, replay == "true")
    run.open_answer()
    return run

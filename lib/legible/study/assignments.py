"""`legible assignments`: a student's and a teacher's notebooks, in nbgrader's format, from one source each."""

import ast
import inspect
import re
import sys
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import nbformat
import pandas as pd

import legible
from legible.study import places
from legible.study.profile import StudyError

SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.MULTILINE | re.DOTALL)
HIDDEN = re.compile(r"\n*^### BEGIN HIDDEN TESTS\n.*?### END HIDDEN TESTS", re.MULTILINE | re.DOTALL)
PUBLISHED = re.compile(r"^<!-- (\w+\.csv) \| (.+?) \| (.+?) -->$", re.MULTILINE)  # file | columns | query
COURSE_CONFIG = """c = get_config()  # noqa: F821
c.CourseDirectory.course_id = "legible"
c.ExecutePreprocessor.timeout = 900  # an experiment trains a model
c.ClearSolutions.code_stub = {"python": 'raise NotImplementedError("Write your answer in place of this line.")'}
c.Autograde.sanitize_preprocessors = [
    "legible.study.submissions.PrepareSubmission",  # restores cells, and gives partial credit
    "nbgrader.preprocessors.ClearOutput",
    "nbgrader.preprocessors.OverwriteKernelspec",
    "nbgrader.preprocessors.CheckCellMetadata",
]
"""


def sources() -> list[Path]:
    return sorted((places.sources() / "notebooks/assignments").glob("*.ipynb"))


def as_exercise(function: FunctionType) -> str:
    """A library function's own source, with the imports that it needs and its body marked as the solution."""
    source = inspect.getsource(function)
    tree: Any = ast.parse(source).body[0]
    lines, head = source.splitlines(), tree.body[0].end_lineno  # up to the end of its docstring
    imports = []
    for name in sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}):
        if isinstance(value := function.__globals__.get(name), ModuleType):
            imports.append(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif name in function.__globals__:
            imports.append(
                f"from {'legible' if name in legible.__all__ else function.__module__} import {name}"
            )
    marked = [*lines[:head], "    ### BEGIN SOLUTION", *lines[head:], "    ### END SOLUTION"]
    return "\n".join([*sorted(imports, reverse=True), "", "", *marked]).strip()


def _published_table(marker: re.Match) -> str:
    name, columns, query = marker.groups()
    table = pd.read_csv(places.sources() / "outputs/cpu/tables" / name).query(query)[columns.split()]
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy(dtype=object)]
    cells = [[f"{cell:z.2f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def with_solutions(source: Path, hidden: dict[str, str] | None = None) -> Any:
    """The teacher's copy. An exercise that the source imports gets the library's code; `hidden` adds checks."""
    notebook = nbformat.read(source, 4)
    for cell in notebook.cells:
        role = cell.metadata.get("nbgrader", {})
        cell.source = PUBLISHED.sub(_published_table, cell.source)
        if role.get("solution") and (imported := re.fullmatch(r"from (\S+) import (\w+)", cell.source)):
            cell.source = as_exercise(getattr(import_module(imported[1]), imported[2]))
        if more := (hidden or {}).get(role.get("grade_id")):
            cell.source += f"\n\n### BEGIN HIDDEN TESTS\n{more.strip()}\n### END HIDDEN TESTS"
    return notebook


def for_students(notebook: Any) -> Any:
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = SOLUTION.sub("YOUR ANSWER HERE", cell.source)
        else:
            name = cell.metadata.get("nbgrader", {}).get("grade_id")
            blank = (
                f'raise NotImplementedError("Write {name} in place of this line, and run the cell again.")'
            )
            cell.source = HIDDEN.sub("", SOLUTION.sub(rf"\1# YOUR CODE HERE\n\1{blank}", cell.source))
    return notebook


def _private_checks(folder: Path) -> dict[str, str]:
    """The folder's `EXERCISE.py` files, by the id of the cell that checks that exercise."""
    cells = (cell for source in sources() for cell in nbformat.read(source, 4).cells)
    ids = {cell.metadata.get("nbgrader", {}).get("grade_id", "") for cell in cells}
    known = sorted(name.removeprefix("check_") for name in ids if name.startswith("check_"))
    files = sorted(folder.glob("*.py"))
    if unknown := [file.name for file in files if file.stem not in known] or ["no .py file"] * (not files):
        raise StudyError(
            f"--hidden: {folder} has {unknown[0]}. Name each file after one of: {', '.join(known)}."
        )
    checks = {f"check_{file.stem}": file.read_text(encoding="utf-8-sig") for file in files}
    for file, code in zip(files, checks.values(), strict=True):
        try:
            ast.parse(code)
        except SyntaxError as error:
            raise StudyError(f"--hidden: {file.name}, line {error.lineno}: {error.msg}.") from None
    return checks


def write_assignments(folder: Path, course: bool = False, hidden: Path | None = None) -> None:
    """The students' notebooks, or with `course` an nbgrader course. No file that is there is ever replaced."""
    if hidden and not course:
        raise StudyError("--hidden goes with --course: a student's copy holds no hidden check.")
    private = _private_checks(hidden) if hidden else {}
    files = {Path("nbgrader_config.py"): COURSE_CONFIG} if course else {}
    for source in sources():
        notebook = with_solutions(source, private)
        name = Path("source", source.stem, source.name) if course else Path(source.name)
        files[name] = nbformat.writes(notebook if course else for_students(notebook)) + "\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
            print(f"Wrote {places.shown(folder / name)}")
        except FileExistsError:
            print(
                f"Kept {places.shown(folder / name)} as it is. Move it away to get a new one.",
                file=sys.stderr,
            )

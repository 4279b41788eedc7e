"""`legible export`: a run's executed notebooks as linked HTML pages."""

import html
import re
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
from nbconvert import HTMLExporter
from nbformat.v4 import new_markdown_cell, new_notebook

from legible.models.resume import whole_file
from legible.study import show
from legible.study.profile import StudyError


def _title(notebook: Any) -> str:
    return notebook.cells[0].source.splitlines()[0].lstrip("# ")


def _index(run: Path, notebooks: dict[str, Any]) -> Any:
    """Each notebook's question and answer, and then the verdicts."""
    parts = ["# Legible"]
    for name, notebook in notebooks.items():
        outputs = (output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
        answers = [data["text/html"] for data in outputs if "<b>Answer.</b>" in data.get("text/html", "")]
        question = re.findall(r"\*\*.+?\*\*", notebook.cells[0].source, re.DOTALL)
        parts += [f"## [{_title(notebook)}]({name}.html)", *question[:1], *answers[:1]]
    if (claims := run / "tables/claims.csv").is_file():
        table = pd.read_csv(claims).drop(columns=["notebook", "public_data"])
        parts += ["## Claims and verdicts", show.table_html(table)]
    return new_notebook(cells=[new_markdown_cell(part) for part in parts])


def _describe_figures(notebook: Any) -> None:
    """nbconvert's own template drops a figure's description."""
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if description := output.get("metadata", {}).get("image/png", {}).get("alt"):
            source = f"data:image/png;base64,{output.data['image/png']}"
            output.data = {"text/html": f'<img alt="{html.escape(description)}" src="{source}">'}


def export_run(run: Path) -> Path:
    """Writes the pages into the run's `html` folder, and returns the first."""
    notebooks = {path.stem: nbformat.read(path, 4) for path in sorted(run.glob("[0-9][0-9]_*.ipynb"))}
    if not notebooks:
        raise StudyError(f"{run} holds no executed notebook. Name a run's folder, such as outputs/cpu.")
    pages = {"index": _index(run, notebooks), **notebooks}
    titles = {name: _title(notebook) for name, notebook in pages.items()}
    labels = {name: name.replace("_", " ").lstrip("0") for name in pages}
    exporter = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True, exclude_anchor_links=True)
    for name, notebook in pages.items():
        _describe_figures(notebook)
        links = [
            f"**{label}**" if page == name else f"[{label}]({page}.html)" for page, label in labels.items()
        ]
        notebook.cells = [
            new_markdown_cell(" · ".join(links)),
            *notebook.cells,
            new_markdown_cell(" · ".join(links)),
        ]
        page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": titles[name]}})
        with whole_file(run / "html" / f"{name}.html") as partial:
            partial.write_text(page, encoding="utf-8")
    return run / "html/index.html"

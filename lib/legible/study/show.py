"""Tables, sentences and source code in a notebook. Whatever comes from data stays text."""

import html
import inspect
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, Markdown, display


def _escaped(text: object) -> str:
    # MathJax reads what lies between two delimiters as a formula, unless a tag stands between them.
    return re.sub(r"\$|\\(?=[(\[]|begin)", r"<span>\g<0></span>", html.escape(str(text)))


def paragraph(text: str) -> HTML:
    """Only `code` and **bold** are markup."""
    marked = re.sub(r"`(.+?)`", r"<code>\1</code>", re.sub(r"\*\*(.+?)\*\*", r"<b>\1</b>", _escaped(text)))
    return HTML(f'<p class="mathjax_ignore tex2jax_ignore">{marked}</p>')


def say(text: str) -> None:
    display(paragraph(text))


def table(frame: pd.DataFrame) -> None:
    display(HTML(table_html(frame)))


def table_html(frame: pd.DataFrame) -> str:
    def column_text(values: pd.Series) -> list[str]:
        if pd.api.types.is_float_dtype(values):
            largest = values.abs().max()
            digits = (
                0 if (values.dropna() % 1 == 0).all() else 1 if largest >= 10 else 2 if largest > 1 else 3
            )
            if digits == 1 and "measure" in frame:  # its rows are on different scales
                digits = 2
            return ["–" if pd.isna(value) else f"{value:z,.{digits}f}" for value in values]
        return ["–" if pd.isna(value) else _escaped(value) for value in values]

    sides = ["right" if pd.api.types.is_numeric_dtype(frame[name]) else "left" for name in frame]

    def row(tag: str, cells: Any) -> str:
        pairs = zip(sides, cells, strict=True)
        return "<tr>" + "".join(f'<{tag} style="text-align:{s}">{c}</{tag}>' for s, c in pairs) + "</tr>"

    head = row("th", map(_escaped, frame.columns))
    body = "\n".join(
        row("td", cells) for cells in zip(*(column_text(frame[name]) for name in frame), strict=True)
    )
    return f'<table class="mathjax_ignore tex2jax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'


def source(*functions: Callable[..., Any]) -> None:
    """The library's own code, which is what then runs."""
    code = "\n\n".join(inspect.getsource(function) for function in functions)
    display(Markdown(f"```python\n{code}```"))


def write_csv(frame: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    """A spreadsheet would run a text that starts like a formula, so such a text gets an apostrophe first."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value

    texts = frame.select_dtypes(exclude=["number", "bool"])
    safe = frame.assign(**{name: texts[name].map(inert) for name in texts}).rename(columns=inert)
    safe.to_csv(path, index=False, float_format="%.6g", lineterminator="\n", encoding=encoding)


def interval(row: Any, value: str = "difference", digits: int = 1) -> str:
    """A row's value with its `lo` and `hi`, in words."""
    if math.isnan(row["lo"]):
        return f"{row[value]:z.{digits}f} (too few items for an interval)"
    return f"{row[value]:z.{digits}f} (95% interval {row['lo']:z.{digits}f} to {row['hi']:z.{digits}f})"


def verdict(row: Any, lower: str, higher: str, unclear: str) -> str:
    """The words that a paired difference's interval supports."""
    return lower if row["hi"] < 0 else higher if row["lo"] > 0 else unclear

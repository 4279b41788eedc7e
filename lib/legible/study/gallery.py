"""Each system's easy and hard summary of the sample articles, as a Markdown page."""

import html
import math
import textwrap
from pathlib import Path

import pandas as pd

from legible.text import fre_or_nan

INTRODUCTION = """# Gallery

Every system summarized the same articles twice: once for an easy reading level, and once for a hard one. A level is a
target for Flesch Reading Ease (FRE), where higher is easier, and each summary ends with the FRE that it reached. That
score does not say whether a summary is true, so read it against the article.

The articles are model-written, and their people and places are invented. The summaries are unedited."""


def _text(text: str) -> str:
    """Text inside HTML inside Markdown: a blank line would end the HTML, and two dollars make a formula."""
    return "<br>".join(html.escape(text, quote=False).splitlines()).replace("$", "<span>$</span>")


def _summary(summary: str) -> str:
    fre = fre_or_nan(summary)
    return f"{_text(summary)} <i>({'no score' if math.isnan(fre) else f'FRE {fre:z.0f}'})</i>"


def _section(number: int, rows: pd.DataFrame) -> str:
    article, easy, hard = rows["article"].iloc[0], rows["target"].max(), rows["target"].min()
    lines = [
        f"<h2>{number}. {_text(textwrap.shorten(article, 70, placeholder='…'))}</h2>",
        f"<details><summary>Read the article</summary><p>{_text(article)}</p></details>",
        "<table><thead><tr><th>system</th>",
        f"<th>easy: asked for FRE {easy:g}</th><th>hard: asked for FRE {hard:g}</th></tr></thead><tbody>",
    ]
    for system, written in rows.groupby("system", sort=False):
        cells = dict(zip(written["target"], written["summary"].map(_summary), strict=True))
        pair = "".join(f"<td>{cells.get(target, '–')}</td>" for target in (easy, hard))
        lines.append(f"<tr><td><code>{_text(str(system))}</code></td>{pair}</tr>")
    return "\n".join([*lines, "</tbody></table>"])


def read_examples(run: Path) -> pd.DataFrame:
    """What every system wrote into a run's `examples` folder."""
    examples = [
        pd.read_json(file, lines=True, dtype=False).assign(system=file.stem.split("system_", 1)[1])
        for file in sorted(run.glob("examples/*system_*.jsonl"))
    ]
    return pd.concat(examples, ignore_index=True) if examples else pd.DataFrame()


def gallery_markdown(run: Path) -> str | None:
    """The page for a run, or None if no system has written there."""
    if (examples := read_examples(run)).empty:
        return None
    articles = examples.groupby("id", sort=False)
    sections = [_section(number, rows) for number, (_, rows) in enumerate(articles, 1)]
    return "\n\n".join([INTRODUCTION, *sections]) + "\n"

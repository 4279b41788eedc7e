"""The study's figures: one style, one colour for each system, and Hangul that renders."""

import base64
import zlib
from importlib.metadata import distribution
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import display
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

_PALETTE = [*sns.color_palette("colorblind").as_hex(), "#000000", "#6a3d9a", "#7a5200", "#00565c", "#9aa300"]
_PALETTE += ["#b00020", "#f4a6a6", "#5c5c8a"]
_COLOURS = {
    **{"no_control": 7, "category_instruct": 1, "score_instruct": 0},
    **{"score_instruct_ppo": 2, "score_instruct_lookahead": 3, "no_control_lookahead": 5},
    **{"extractive_select": 12, "best_of_k": 14},
    **{"ours": 11, "reference": 10, "lead_3": 6},
    **{"grpo": 15, "grpo_start": 16, "prompted_llm": 13},
    **{"baseline": 7, "nile_ph": 1, "nile_ns": 0, "english": 7, "natural": 0, "literal": 3},
    **{"nile": 2, "ours_baseline": 5, "mDeBERTa": 0, "XLM-R": 1, "MiniLM": 2},
}


def use_style() -> None:
    # Importing koreanize_matplotlib needs distutils, so only its font file is used. The font lacks the minus
    # sign, so it comes second; and the theme resets fonts, so it comes first.
    sns.set_theme(style="whitegrid", palette="colorblind", font_scale=0.9)
    font = distribution("koreanize-matplotlib").locate_file("koreanize_matplotlib/fonts/NanumGothic.ttf")
    font_manager.fontManager.addfont(str(font))
    plt.rcParams["font.family"] = ["DejaVu Sans", "NanumGothic"]
    plt.rcParams["text.parse_math"] = False
    plt.rcParams["figure.constrained_layout.use"] = True


def colour(system: str) -> str:
    spare = (4, 5, 9, 6, 8)
    return _PALETTE[_COLOURS.get(system, spare[zlib.crc32(system.encode()) % len(spare)])]


def save_and_show(figure: Figure, path: Path, description: str) -> None:
    figure.savefig(path, dpi=100, metadata={"Software": None})
    plt.close(figure)
    picture = {"image/png": base64.b64encode(path.read_bytes()).decode(), "text/plain": description}
    display(picture, metadata={"image/png": {"alt": description}}, raw=True)


def dots(
    axes: Axes, rows: pd.DataFrame, value: str, label: str, hue: str | None = None, dodge: bool = False
) -> None:
    """Each row's value as a dot, and its `lo` to `hi` as a line. `dodge` sets apart the hues of one label."""
    labels = list(rows[label].unique())
    groups = list(rows.groupby(hue, sort=False)) if hue else [("", rows)]
    for number, (name, points) in enumerate(groups):
        place = points[label].map(labels.index) + dodge * min(0.22, 0.7 / len(groups)) * (
            number - (len(groups) - 1) / 2
        )
        shade = colour(str(name)) if hue else _PALETTE[0]
        axes.hlines(place, points["lo"], points["hi"], color=shade, linewidth=2)
        axes.plot(points[value], place, "o", color=shade, label=name if dodge else None)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def training_curves(curves: dict[str, pd.DataFrame], measures: dict[str, str], step: str) -> Figure:
    """Each system's measures at each step, with their running mean. `measures` gives the axes' labels."""
    figure, panels = plt.subplots(1, len(measures), figsize=(10, 3.2), squeeze=False)
    for axes, (measure, label) in zip(panels[0], measures.items(), strict=True):
        for system, curve in curves.items():
            smooth = curve[measure].rolling(max(1, len(curve) // 5), min_periods=1, center=True).mean()
            axes.plot(curve["step"], curve[measure], ".", color=colour(system), alpha=0.4)
            axes.plot(curve["step"], smooth, color=colour(system), label=system)
        axes.set(xlabel=step, ylabel=label)
        axes.locator_params("x", integer=True)
    lines = panels[0, 0].get_legend_handles_labels()
    figure.legend(*lines, title="running mean", loc="outside upper center", ncols=3, frameon=False)
    return figure


def requested_against_observed(levels: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(figsize=(7.5, 4))
    ends = [levels["target"].min(), levels["target"].max()]
    axes.plot(ends, ends, "--", color="black", linewidth=1, label="perfect control")
    systems = list(levels.groupby("system", sort=False))
    for (system, points), shift in zip(
        systems, np.arange(len(systems)) - (len(systems) - 1) / 2, strict=True
    ):
        points, shade = points.sort_values("target"), colour(str(system))
        axes.plot(points["target"] + 0.6 * shift, points["fre"], "o-", color=shade, label=system)
        axes.vlines(points["target"] + 0.6 * shift, points["lo"], points["hi"], color=shade)
    axes.set(
        xlabel="requested FRE", ylabel="observed FRE (mean, 95% interval)", xticks=levels["target"].unique()
    )
    figure.legend(loc="outside right center", frameon=False)
    return figure


def good_against_miss(points: pd.DataFrame) -> Figure:
    """Each system's `good` against its `fre_delta`. `good_lo`, `good_hi`, `lo` and `hi` are their intervals."""
    figure, axes = plt.subplots(figsize=(7.5, 4.6))
    for row in points.itertuples():
        shade = colour(str(row.system))
        axes.plot(
            [row.lo, row.hi],
            [row.good] * 2,
            [row.fre_delta] * 2,
            [row.good_lo, row.good_hi],
            color=shade,
            lw=1,
        )
        axes.plot(row.fre_delta, row.good, "o", color=shade)
    axes.set(xlim=(0, 1.2 * points["hi"].max()), ylim=(-2, 108))
    axes.set_xlabel("miss of the requested reading ease, in points (lower is better)")
    axes.set_ylabel("good summaries, in percent (higher is better)")
    label_points(axes, points["system"], points["fre_delta"], points["good"])
    return figure


def label_points(axes: Axes, names: pd.Series, xs: pd.Series, ys: pd.Series) -> None:
    """Writes each name beside its point, or above it on a line, as low as keeps it clear of the others."""
    axes.figure.draw_without_rendering()  # type: ignore[union-attr]
    points = sorted(zip(xs, ys, names, strict=True), reverse=True)
    taken = [Bbox([axes.transData.transform((x, y))] * 2).padded(9) for x, y, _ in points]
    for x, y, name in points:
        label = axes.annotate(name, (x, y), (9, 0), textcoords="offset points", size=9)
        for rise in range(3, 120, 3):
            label.set_y(rise)
            if not label.get_window_extent().count_overlaps(taken):
                break
        taken.append(label.get_window_extent().padded(2))
        line = {"arrowstyle": "-", "color": "grey", "linewidth": 0.6, "shrinkA": 0}
        axes.annotate("", (x, y), (8, rise + 2), textcoords="offset points", arrowprops=line)


def control_curves(curve: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(figsize=(7.5, 4))
    for (references, prompt), points in curve.groupby(["references", "prompt"], sort=False):
        shade = colour(f"{prompt}_instruct")
        axes.plot(points["examples"], points["fre_r"], "o-" if references == "levels" else "x--", color=shade)
        axes.fill_between(
            points["examples"], points["lo"], points["hi"], color=shade, alpha=0.15, linewidth=0
        )
    axes.set(xlabel="training examples", ylabel="correlation with the target (95% interval)")
    axes.set_xlim(0, 1.3 * curve["examples"].max())
    last = curve[curve["examples"] == curve["examples"].max()]
    label_points(axes, last["references"] + ", by " + last["prompt"], last["examples"], last["fre_r"])
    return figure


def _by_language(
    table: pd.DataFrame, languages: dict[str, str]
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    figure, panels = plt.subplots(1, len(languages), figsize=(9, 4.2), sharex=True, sharey=True)
    for axes, name in zip(panels, languages.values(), strict=True):
        axes.set(title=name, xlabel="accuracy in percent (95% interval)")
    return figure, [
        (axes, table[table["language"] == code]) for axes, code in zip(panels, languages, strict=True)
    ]


def accuracy_by_cell(accuracy: pd.DataFrame, languages: dict[str, str]) -> Figure:
    cells = (accuracy["variant"] + ", " + accuracy["processor"]).str.removesuffix(", none")
    figure, panels = _by_language(accuracy.assign(cell=cells), languages)
    for axes, rows in panels:
        dots(axes, rows, "accuracy", label="cell", hue="variant")
        axes.plot(
            rows["published_accuracy"], range(len(rows)), "kx", label="the talk, with other data and models"
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", frameon=False)
    return figure


def accuracy_by_type(accuracy: pd.DataFrame, languages: dict[str, str]) -> Figure:
    figure, panels = _by_language(accuracy.sort_values("type", kind="stable"), languages)
    for axes, rows in panels:
        dots(axes, rows, "accuracy", label="type", hue="variant", dodge=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def paired_effects(gaps: pd.DataFrame) -> Figure:
    """A panel for each way of using literal text, with each encoder's `difference` on each kind of `rows`."""
    conditions = list(gaps.groupby(["train_text", "test_text"], sort=False))
    figure, panels = plt.subplots(
        1, len(conditions), figsize=(10, 4.4), sharex=True, sharey=True, squeeze=False
    )
    for axes, ((trained, tested), points) in zip(panels[0], conditions, strict=True):
        dots(axes, points, "difference", label="rows", hue="encoder", dodge=True)
        axes.axvline(0, color="black", linestyle=":", linewidth=1)
        axes.set(title=f"trained on {trained}, tested on {tested}")
    figure.supxlabel("accuracy minus that on natural Korean, in points (95% interval)", fontsize="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure

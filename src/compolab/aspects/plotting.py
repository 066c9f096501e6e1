"""Showing any model's results: scores (Figure 7, or a table) and accuracy by stratum."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from compolab.aspects.scores import clopper_pearson
from compolab.babi import SHORTCUTS
from compolab.errors import InputError, whole
from compolab.intervals import interval

_MARKERS = "osD^vP<>Xph*"


def _as_typed(name: Any) -> str:
    """A name that matplotlib neither reads as mathematics nor leaves out of a legend."""
    text = str(name).replace("$", r"\$")
    return f"\u200b{text}" if text.startswith("_") else text


def _labelled(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        raise InputError("there are no rows. Give a table from `evaluate`.")
    if missing := [column for column in columns if column not in frame]:
        raise InputError(f"the table has no column {missing[0]!r:.60}. Give one from `evaluate`.")
    return frame if "model" in frame else frame.assign(model="model")


def _cscore_interval(runs: pd.DataFrame) -> tuple[float, float, float]:
    """The mean and its interval, cut to the values that a cScore can take."""
    mean, low, high = interval(runs["cscore"])
    least = 1 - 1 / (1 - np.mean(runs.get("chance", 0.5)))
    return mean, min(mean, max(low, least)), max(mean, min(high, 1.0))


def to_latex(scores: pd.DataFrame) -> str:
    r"""What `evaluate` returns as a booktabs table: each mean cScore, with its 95% interval.

    >>> runs = {"aspect": "productivity", "corruption": 0, "cscore": [0.9, 0.96, 0.99]}
    >>> print(to_latex(pd.DataFrame(runs).assign(model="R&D")))
    \begin{tabular}{ll}
    \toprule
     & productivity \\
    \midrule
    R\&D & 0.95 [0.84, 1.00] \\
    \bottomrule
    \end{tabular}
    """
    scores, cells = _labelled(scores, "aspect", "corruption", "cscore"), {}
    for (aspect, share), panel in scores.groupby(["aspect", "corruption"], sort=False):
        cells[f"{aspect}, {share:.0%} corrupted" if share else aspect] = {
            model: ("{:.2f} [{:.2f}, {:.2f}]" if len(runs) > 1 else "{:.2f}").format(
                *_cscore_interval(runs)
            )
            for model, runs in panel.groupby("model", sort=False)
        }
    return pd.DataFrame(cells).to_latex(escape=True, na_rep="")


def plot(
    scores: pd.DataFrame,
    colours: Mapping[str, str] | None = None,
    columns: int = 4,
    size: tuple[float, float] | None = None,
) -> Any:
    """Draw what `evaluate` returns as Figure 7, and return the matplotlib figure.

    Add a "model" column to compare several, and a boolean "selected" one to star some runs.
    Overgeneralisation gets a panel for each corruption, and a row holds `columns` panels.
    The dotted line is the accuracy of a blind guess. `size` is (width, height) in inches.

    >>> from compolab import aspects, babi
    >>> scores = aspects.evaluate(lambda seed: babi.SHORTCUTS["always yes"], seeds=1, scale=0.3)
    >>> plot(scores).axes[0].get_title()
    'productivity'
    """
    from matplotlib import pyplot

    scores = _labelled(scores, "aspect", "corruption", "train", "test", "cscore")
    models = list(scores["model"].unique())
    panels = list(scores.groupby(["aspect", "corruption"], sort=False))
    columns = min(len(panels), whole(columns, "columns", 1))
    rows = -(-len(panels) // columns)
    size = size or (max(6.0, columns * (1.3 + 0.55 * len(models))), 0.7 + 3.4 * rows)
    figure, grid = pyplot.subplots(
        rows, columns, figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for axes, ((aspect, corruption), panel) in zip(grid.flat, panels, strict=False):
        for model, runs in panel.groupby("model"):
            x = models.index(model)
            plot_runs(axes, x, runs, (colours or {}).get(model, f"C{x}"))
        aspect = _as_typed(aspect)
        axes.set_title(f"{aspect}\n{corruption:.0%} corrupted" if corruption else aspect)
        axes.set_xticks(range(len(models)), [_as_typed(m) for m in models], rotation=30, ha="right")
        axes.set_xlim(-0.6, len(models) - 0.4)
        axes.axhline(np.mean(panel.get("chance", 0.5)), color="grey", linewidth=0.8, linestyle=":")
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel("cScore, or accuracy")
    add_legend(figure, selected="selected" in scores)
    return figure


def plot_runs(axes: Any, x: float, runs: pd.DataFrame, colour: str) -> None:
    """Draw some runs of one model at `x`: train and test accuracy, and cScores."""
    train, test = runs["train"].mean(), runs["test"].mean()
    axes.plot([x - 0.22] * 2, [train, test], color=colour, linewidth=1)
    axes.plot(x - 0.22, train, "_", color=colour, markersize=11, markeredgewidth=2)
    axes.plot(x - 0.22, test, "x", color=colour, markersize=7)
    mean, low, high = _cscore_interval(runs)
    axes.errorbar(x, mean, [[mean - low], [high - mean]], fmt="o", color=colour, capsize=3)
    spread = x + np.linspace(0.16, 0.3, len(runs))
    axes.plot(spread, runs["cscore"], ".", color=colour, alpha=0.55, markersize=5)
    if "selected" in runs:
        chosen = runs["selected"].to_numpy(bool)
        axes.plot(
            spread[chosen], runs["cscore"][chosen], "*", color=colour, mec="k", ms=11, mew=0.5
        )


def add_legend(figure: Any, selected: bool = False, test: str = "Test") -> None:
    """Explain the marks of `plot_runs` above a figure."""
    from matplotlib.lines import Line2D

    marks = {"_": "Train", "x": test, "o": "mean cScore, 95% interval", ".": "one run"}
    marks |= {"*": "best on validation"} if selected else {}
    handles = [
        Line2D([], [], color="k", marker=mark, linestyle="", label=_as_typed(label), markersize=7)
        for mark, label in marks.items()
    ]
    figure.legend(
        handles=handles, loc="outside upper center", ncols=len(handles), columnspacing=1,
        handletextpad=0.1,
    )  # fmt: skip


def accuracy_by(stories: pd.DataFrame, column: str) -> pd.DataFrame:
    """Each model's accuracy at each value of a column of per-story predictions.

    The 95% interval is over seeds if a model has several, and otherwise Clopper-Pearson's.

    >>> from compolab import aspects, babi
    >>> yes = babi.SHORTCUTS["always yes"]
    >>> stories = aspects.evaluate(lambda _: yes, 1, aspects=["productivity"], per_story=True)
    >>> accuracy_by(stories, "depth").round(2).head(1)
       model  depth  stories  seeds  accuracy   low  high
    0  model      2      150      1       0.5  0.42  0.58
    """
    rows = []
    stories = _labelled(stories, column, "seed", "correct")
    for (model, value), group in stories.groupby(["model", column], sort=False):
        runs = group.groupby("seed")["correct"].mean()
        mean, low, high = interval(runs)
        if len(runs) == 1:
            low, high = map(float, clopper_pearson(group["correct"].sum(), len(group)))
        count = len(group) // len(runs)
        rows.append((model, value, count, len(runs), mean, max(low, 0.0), min(high, 1.0)))
    table = pd.DataFrame(
        rows, columns=["model", column, "stories", "seeds", "accuracy", "low", "high"]
    )
    ordered = [group.sort_values(column) for _, group in table.groupby("model", sort=False)]
    return pd.concat(ordered, ignore_index=True)


def plot_accuracy(
    axes: Any,
    table: pd.DataFrame,
    colours: Mapping[str, str] | None = None,
    train_up_to: float | None = None,
) -> None:
    """Draw a table from `accuracy_by` as lines with bands; shortcuts are grey and broken."""
    dashes = dict(zip(SHORTCUTS, [(0, (1, 4)), ":", "-.", "--"], strict=True))
    for number, (model, rows) in enumerate(table.groupby("model", sort=False)):
        x = rows.iloc[:, 1]
        if model in dashes:
            axes.plot(
                x, rows["accuracy"], color="grey", ls=dashes[model], lw=1.1, label=f"“{model}”"
            )
            continue
        colour, marker = (colours or {}).get(model, f"C{number}"), _MARKERS[number % len(_MARKERS)]
        axes.plot(
            x, rows["accuracy"], color=colour, marker=marker, markersize=3.5, label=_as_typed(model)
        )
        axes.fill_between(x, rows["low"], rows["high"], color=colour, alpha=0.15, linewidth=0)
    if train_up_to is not None:
        axes.axvline(train_up_to + 0.5, color="k", linewidth=0.7)
        for label, side in (("Train ", "right"), (" Test", "left")):
            place = axes.get_xaxis_transform()
            axes.text(train_up_to + 0.5, 0.015, label, ha=side, transform=place, fontsize=9)
    axes.set_ylabel("accuracy")

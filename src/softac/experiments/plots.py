"""Learning curves, drawn for a paper."""

import io
import math
import os
import textwrap
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from softac.core.errors import SoftacError, how_to_install, suggestion
from softac.core.files import write_atomically
from softac.core.kinds import choice
from softac.experiments.curves import Curve, curves_of, find_runs, natural_order, read_trace
from softac.experiments.summaries import CONFIDENCE
from softac.runs.metrics import TAGS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type Location = str | os.PathLike[str]

X_AXES = {"steps": "Environment steps", "seconds": "Wall-clock time (s)", "updates": "Updates"}
FORMATS = (".png", ".pdf", ".svg")
_Y_AXES = {"episode_return": "Training return", "eval_return": "Evaluation return"}
# Okabe and Ito's, which the colour-blind can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = ("", "o", "s", "^", "x")
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "text.usetex": False,
}
_PANELS_ACROSS, _PANEL_INCHES, _LONE_PANEL_INCHES = 3, (3.3, 2.6), (5.5, 3.4)
_INCHES_PER_LETTER, _INCHES_PER_LINE = 0.075, 0.19


def plot(
    folders: Location | Iterable[Location],
    out: Location | None = None,
    *,
    x: str = "steps",
    y: str = "episode_return",
) -> "Figure":  # noqa: UP037 - unquoted, it would make inspect.signature(plot) fail
    """Draw the runs in or below `folders`: a panel for each env, and a curve for each group.

    Runs that differ only in their seed are a group, shown as a mean and its bootstrap interval.

    Args:
        out: A .png, .pdf or .svg file to write.
        x: `"steps"`, `"seconds"` or `"updates"`.
        y: A column of metrics.csv, such as `"eval_return"` or `"success_rate"`.
    """
    x = choice(*X_AXES).check("x", x)
    if y not in list(TAGS):
        hint = suggestion(str(y), TAGS) or f" There are {', '.join(TAGS)}."
        raise SoftacError(f"There is no metric {y!r}.{hint}")
    file = None if out is None else Path(out).expanduser()
    if file and file.suffix.lower() not in FORMATS:
        raise SoftacError(f"Cannot plot to {file}: its name must end in {' or '.join(FORMATS)}.")
    try:
        import matplotlib
    except ImportError as error:
        raise SoftacError(f"Plots need matplotlib. {how_to_install('plot')}") from error

    given = [folders] if isinstance(folders, str | os.PathLike) else folders
    curves = _read([Path(folder).expanduser() for folder in given], x, y)
    with matplotlib.rc_context(_STYLE):
        figure = _draw(curves, X_AXES[x], _Y_AXES.get(y, y.replace("_", " ").capitalize()))
        if file:
            picture = io.BytesIO()
            figure.savefig(picture, format=file.suffix[1:].lower(), dpi=200, bbox_inches="tight")
            write_atomically(file, picture.getvalue())
    return figure


def _read(folders: list[Path], x: str, y: str) -> list[Curve]:
    """One run that is damaged, or has only just begun, must not keep the rest from being seen."""
    traces, left_out = [], []
    for run in find_runs(folders):
        try:
            trace = read_trace(run, x, y)
            if not len(trace.x):
                raise SoftacError(f"{run} has no {y} yet.")
            traces.append(trace)
        except SoftacError as error:
            left_out.append(str(error))
    reasons = " ".join(left_out[:3]) + (f" And {len(left_out) - 3} more." if left_out[3:] else "")
    if not traces:
        raise SoftacError(f"There is nothing to plot. {reasons or 'Pass a folder with runs.'}")
    if left_out:
        warnings.warn(f"Some runs are left out of the plot. {reasons}", stacklevel=3)
    return curves_of(traces)


def _draw(curves: list[Curve], x_label: str, y_label: str) -> Figure:
    from matplotlib.figure import Figure  # not pyplot, which looks for a screen and keeps figures
    from matplotlib.ticker import EngFormatter

    envs = list(dict.fromkeys(curve.env for curve in curves))
    labels = sorted({curve.label for curve in curves}, key=natural_order)
    across = math.ceil(len(envs) / math.ceil(len(envs) / _PANELS_ACROSS))
    down = math.ceil(len(envs) / across)
    width, height = _PANEL_INCHES if len(envs) > 1 else _LONE_PANEL_INCHES
    figure = Figure((across * width, down * height), layout="constrained")
    lines = {}
    for index, env in enumerate(envs):
        axes = figure.add_subplot(down, across, index + 1)
        for curve in (curve for curve in curves if curve.env == env):
            lines[curve.label] = _draw_curve(axes, curve, labels.index(curve.label))
        axes.set_title(_plain(env, int(width / _INCHES_PER_LETTER * 0.8)))
        axes.set(xlabel=x_label, ylabel="" if index % across else y_label, xlim=(0, None))
        axes.xaxis.set_major_formatter(
            "{x:,g}" if x_label == X_AXES["seconds"] else EngFormatter(sep="")
        )
    _add_legend(figure, {label: lines[label] for label in labels}, curves)
    return figure


def _draw_curve(axes: Axes, curve: Curve, index: int) -> Any:
    """Where some of its runs have not reached, or have ended, it is faint."""
    turn, colour = divmod(index, len(_COLOURS))
    marker, dashes = divmod(turn, len(_DASHES))
    style: dict[str, Any] = {
        "color": _COLOURS[colour],
        "linestyle": _DASHES[dashes],
        "linewidth": 1.4,
        "marker": _MARKERS[marker % len(_MARKERS)],
        "markersize": 3,
        "markevery": max(len(curve.x) // 10, 1),
    }
    whole = curve.runs == curve.runs.max()
    if whole.sum() == 1:  # a line through one point shows nothing
        style |= {"marker": "o", "markevery": 1}
    low, high = curve.interval
    axes.fill_between(curve.x, low, high, color=style["color"], alpha=0.16, linewidth=0)
    if not whole.all():
        faint: dict[str, Any] = style | {"alpha": 0.4, "linewidth": 0.9, "marker": ""}
        axes.plot(curve.x, curve.mean, **faint)
    return axes.plot(curve.x[whole], curve.mean[whole], label=curve.label, **style)[0]


def _add_legend(figure: Figure, lines: dict[str, Any], curves: list[Curve]) -> None:
    """Below the panels, where it hides nothing. The figure grows to hold it."""

    def span(some: Iterable[Curve]) -> str:
        counts = sorted({int(curve.runs.max()) for curve in some})
        return f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])

    runs, (width, height) = span(curves), figure.get_size_inches()
    texts = [
        label
        if runs.isdecimal()
        else f"{label} (n = {span(c for c in curves if c.label == label)})"
        for label in lines
    ]
    letters, handle = int(width / _INCHES_PER_LETTER), 8
    texts = [_plain(text, letters - handle) for text in texts]
    columns = min(max(letters // (max(map(len, texts)) + handle), 1), len(texts))
    title = None if runs == "1" else f"Mean of {runs} runs, {CONFIDENCE:.0%} bootstrap interval"
    rows = math.ceil(sum(text.count("\n") + 1 for text in texts) / columns) + bool(title)
    figure.set_size_inches(width, height + rows * _INCHES_PER_LINE)
    figure.legend(
        lines.values(), texts, loc="outside lower center", ncols=columns, title=title, frameon=False
    )


def _plain(text: str, letters: int) -> str:
    """Wrapped, and never read as mathematics."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.fill(printable, letters, max_lines=8).replace("$", r"\$")

"""The plots in the docs. They need matplotlib."""

import numpy as np
import published
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter
from racers import TASKS
from studies import REWARD_SCALES, TEMPERATURES

NAMES = {"sbx-sac": "SBX's SAC", "sb3-sac": "Stable-Baselines3's SAC"}
NAMES |= {"sb3-ppo": "Stable-Baselines3's PPO"}
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
GREY = "0.45"


def panels(titles, x_label, width=2.3, **options):
    figure = Figure((width * len(titles), 2.9), layout="constrained")
    row = figure.subplots(1, len(titles), squeeze=False, **options)[0]
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
        axes.set_xlabel(x_label, fontsize=9)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(EngFormatter(sep=""))
    row[0].set_ylabel("Return", fontsize=9)
    return figure, dict(zip(titles, row, strict=True))


def save(figure, path):
    lines = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        lines |= dict(zip(labels, handles, strict=True))
    place = {"loc": "outside lower center", "ncols": len(lines)}
    figure.legend(lines.values(), lines, **place, frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)


def draw_runs(axes, results, label, colour):
    """The seeds' mean, within their range."""
    if results:
        steps, _, returns = np.array([result.curve for result in results]).T
        axes.fill_between(
            steps[:, 0], returns.min(1), returns.max(1), color=colour, alpha=0.2, lw=0
        )
        axes.plot(steps[:, 0], returns.mean(1), color=colour, label=label)


def draw_races(races, path):
    """A line for each seed."""
    figure, row = panels(list(races), "Seconds")
    for task, entrants in races.items():
        axes = row[task]
        for (name, entrant), colour in zip(entrants.items(), COLOURS, strict=False):
            label = NAMES.get(name, name) + ("" if entrant.measured else ", estimated")
            style = {"lw": 1.1} if entrant.measured else {"ls": "--", "marker": "o", "ms": 3}
            for curve in entrant.curves:
                axes.plot(*zip(*curve, strict=True), color=colour, label=label, **style)
        axes.axhline(TASKS[task].goal, color=GREY, lw=0.8, ls=":", label="A good policy")
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
    save(figure, path)


def draw_long_runs(by_preset, path):
    figure, row = panels(published.TASKS, "Steps")
    for task, axes in row.items():
        for (preset, results), colour in zip(by_preset.items(), COLOURS, strict=False):
            draw_runs(axes, [result for result in results if result.task == task], preset, colour)
        spread = [0] * (len(published.STEPS) - 1) + [published.SAC_SPREAD[task]]
        style = {"fmt": "o", "ms": 3, "color": GREY, "label": "Published SAC"}
        axes.errorbar(published.STEPS, published.SAC[task], spread, **style)
    save(figure, path)


def draw_reward_scales(results, path):
    titles = {kind: f"A {kind} temperature" for kind in TEMPERATURES}
    figure, row = panels(list(titles.values()), "Steps", width=3.7, sharey=True)
    for kind, title in titles.items():
        for scale, colour in zip(REWARD_SCALES, COLOURS, strict=False):
            runs = [result for result in results if result.label == f"{kind} {scale}"]
            draw_runs(row[title], runs, f"Rewards times {scale}", colour)
    save(figure, path)

"""From run folders to learning curves: one for each env and choice of settings."""

import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softac.core.config import INCIDENTAL, SETTINGS, Config
from softac.core.discount import gamma_for
from softac.core.errors import SoftacError
from softac.core.presets import PRESETS
from softac.core.types import HostArray
from softac.experiments.summaries import interval, resampled
from softac.runs.metrics import FILE, read_rows

POOLED = ("seed", *INCIDENTAL)  # runs that differ only in these are samples of one curve
FITTED = ("device", "precision", "buffer_size", "warmup_steps")  # to the env and the machine
MOST_POINTS = 200  # of a curve; more are averaged, since no page could show them


class Trace(NamedTuple):
    """One run's points."""

    env: str
    preset: str
    settings: dict[str, str]  # as JSON, which compares and prints
    x: HostArray
    y: HostArray


class Curve(NamedTuple):
    env: str
    label: str
    x: HostArray
    mean: HostArray
    interval: HostArray  # of the mean: a row of lows, and one of highs
    runs: HostArray  # that cover each point


def find_runs(folders: Iterable[Path]) -> list[Path]:
    found: dict[Path, Path] = {}  # by where each really is, so that none counts twice
    for folder in folders:
        if not folder.is_dir():
            raise SoftacError(f"{folder} is not a folder. Pass run folders, or one above them.")
        below = [Path(at) for at, _, names in os.walk(folder) if {FILE, "config.json"} <= {*names}]
        if not below:
            raise SoftacError(f"There is no run in or below {folder}: a run has a {FILE}.")
        found |= {run.resolve(): run for run in sorted(below)}
    return list(found.values())


def read_trace(run: Path, x: str, y: str) -> Trace:
    try:
        record = json.loads((run / "config.json").read_bytes())
        env, preset = record["env"], str(record["preset"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SoftacError(f"Cannot read {run / 'config.json'} as a run's: {error!r}.") from error
    record = vars(Config()) | record  # as in resuming an older run, which lacks the newer settings
    settings = {name: _as_text(record.get(name)) for name in SETTINGS if name not in POOLED}
    rows = read_rows(run / FILE, (x, y))
    points = np.array([(row[x], row[y]) for row in rows if x in row and y in row], float)
    points = points.reshape(-1, 2)
    points = points[np.isfinite(points).all(axis=1)]
    return Trace(str(env or "Unnamed env"), preset, settings, *points[np.argsort(points[:, 0])].T)


def curves_of(traces: list[Trace]) -> list[Curve]:
    """In order of env and label, with 2 before 10."""
    names = _telling_settings(traces)
    several_presets = len({trace.preset for trace in traces}) > 1

    def label(trace: Trace) -> str:
        parts = [f"{name}={trace.settings[name]}" for name in names[trace.preset]]
        return ", ".join([trace.preset, *parts] if several_presets or not parts else parts)

    groups = _grouped(traces, lambda trace: (trace.env, label(trace)))
    curves = [Curve(*key, *_pooled(group)) for key, group in groups.items()]
    return sorted(curves, key=lambda curve: (curve.env, natural_order(curve.label)))


def natural_order(text: str) -> list[str | float]:
    parts = re.split(r"((?<==)-?\d+\.?\d*(?:e[-+]?\d+)?)", text)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _telling_settings(traces: list[Trace]) -> dict[str, list[str]]:
    """For each preset, the settings that its name does not account for, and that differ."""
    telling: dict[str, set[str]] = defaultdict(set)
    # Within an env, since some settings are fitted to it.
    for peers in _grouped(traces, lambda trace: trace.env).values():
        differing = _differing(peers)
        for preset, group in _grouped(peers, lambda trace: trace.preset).items():
            telling[preset] |= _differing(group) | {
                name for name in differing if not _is_usual(preset, name, group[0].settings[name])
            }
    return {preset: [n for n in SETTINGS if n in names] for preset, names in telling.items()}


def _differing(traces: list[Trace]) -> set[str]:
    return {name for name in traces[0].settings if len({t.settings[name] for t in traces}) > 1}


def _grouped[Key](traces: list[Trace], key: Callable[[Trace], Key]) -> dict[Key, list[Trace]]:
    groups = defaultdict(list)
    for trace in traces:
        groups[key(trace)].append(trace)
    return groups


def _is_usual(preset: str, name: str, value: str) -> bool:
    """Whether the preset gives that value, or can have been fitted to it."""
    if preset not in PRESETS:
        return False
    usual = _as_text(getattr(PRESETS[preset], name))
    if usual == "auto" and name == "gamma":
        return value in (usual, _as_text(gamma_for(PRESETS[preset])))
    return value == usual or (usual == "auto" and name in FITTED)


def _as_text(value: Any) -> str:
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )


def _pooled(traces: list[Trace]) -> tuple[HostArray, HostArray, HostArray, HostArray]:
    """The mean of the runs that cover each point. None is carried on past its last row."""
    stride = math.ceil(max(len(trace.x) for trace in traces) / MOST_POINTS)
    lines = [(_thinned(trace.x, stride), _thinned(trace.y, stride)) for trace in traces]
    furthest = max((x for x, _ in lines), key=lambda x: x[-1])
    grid = np.union1d(furthest, [end for x, _ in lines for end in (x[0], x[-1])])
    values = np.array([np.interp(grid, x, y, left=np.nan, right=np.nan) for x, y in lines])
    covered, band = np.isfinite(values), np.empty((2, len(grid)))
    for present in np.unique(covered, axis=1).T:
        points = (covered == present[:, None]).all(axis=0)
        band[:, points] = _bootstrap(values[present][:, points])
    return grid, np.nanmean(values, axis=0), band, covered.sum(axis=0)


def _bootstrap(values: HostArray) -> HostArray:
    """The percentile interval of each column's mean. Whole runs are drawn, so that it is smooth."""
    runs = len(values)
    counts = np.apply_along_axis(np.bincount, 1, resampled(runs), minlength=runs)
    return interval(counts @ values / runs)


def _thinned(values: HostArray, stride: int) -> HostArray:
    """Means of blocks, between the first value and the last."""
    if stride == 1 or len(values) < 2 * stride:
        return values
    blocks = values[: len(values) // stride * stride].reshape(-1, stride)
    return np.concatenate([values[:1], blocks.mean(axis=1), values[-1:]])

"""Scores across seeds, in few numbers."""

from collections.abc import Sequence

import numpy as np

from softac.core.types import HostArray

CONFIDENCE, RESAMPLES = 0.95, 2_000
COLUMNS = ("mean", "mean_low", "mean_high", "iqm", "iqm_low", "iqm_high")


def summarise(scores: Sequence[float]) -> dict[str, float | None]:
    """The mean and the interquartile mean, each with a 95% percentile bootstrap interval."""
    summary: dict[str, float | None] = dict.fromkeys(COLUMNS)
    values = np.sort(scores)
    for name, statistic in (("mean", _mean), ("iqm", _interquartile_mean)):
        if len(values) > 0:
            summary[name] = float(statistic(values))
        if len(values) > 1:
            low, high = interval(statistic(values[resampled(len(values))])).tolist()
            summary |= {f"{name}_low": low, f"{name}_high": high}
    return summary


def resampled(runs: int) -> HostArray:
    """For each of the bootstrap's resamples, the runs that it draws. They are always the same."""
    return np.random.default_rng(0).integers(runs, size=(RESAMPLES, runs))


def interval(estimates: HostArray) -> HostArray:
    """The low and the high end, from an estimate for each resample."""
    tail = (1 - CONFIDENCE) / 2
    return np.quantile(estimates, [tail, 1 - tail], axis=0)


def _mean(values: HostArray) -> HostArray:
    return np.asarray(values.mean(axis=-1))


def _interquartile_mean(values: HostArray) -> HostArray:
    size = values.shape[-1]
    return _mean(np.sort(values)[..., size // 4 : size - size // 4])

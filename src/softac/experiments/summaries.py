"""Scores across seeds, in few numbers."""

from collections.abc import Sequence

import numpy as np

from softac.core.types import HostArray

RESAMPLES = 2_000
COLUMNS = ("mean", "mean_low", "mean_high", "iqm", "iqm_low", "iqm_high")


def summarise(scores: Sequence[float]) -> dict[str, float | None]:
    """The mean and the interquartile mean, each with a 95% percentile bootstrap interval."""
    summary: dict[str, float | None] = dict.fromkeys(COLUMNS)
    values = np.sort(scores)
    for name, statistic in (("mean", _mean), ("iqm", _interquartile_mean)):
        if len(values) > 0:
            summary[name] = float(statistic(values))
        if len(values) > 1:
            resamples = np.random.default_rng(0).choice(values, (RESAMPLES, len(values)))
            low, high = np.percentile(statistic(resamples), [2.5, 97.5]).tolist()
            summary |= {f"{name}_low": low, f"{name}_high": high}
    return summary


def _mean(values: HostArray) -> HostArray:
    return np.asarray(values.mean(axis=-1))


def _interquartile_mean(values: HostArray) -> HostArray:
    size = values.shape[-1]
    return _mean(np.sort(values)[..., size // 4 : size - size // 4])

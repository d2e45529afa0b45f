"""Running statistics that make learning independent of an env's units.

Nothing here adds a small constant to a spread: any such constant is large in somebody's units.
"""

import math
from typing import NamedTuple

import numpy as np

from softac.core.saving import Saved, Snapshot
from softac.core.types import Array, HostArray, Namespace

OBSERVATION_CLIP = 10.0
VALUE_LIMIT = 5.0  # scaled values stay within plus and minus this
_BLOCK = 1024  # the most observations that wait to be folded into the statistics
_LEAST_STD = 1e-30  # its inverse must fit float32


class Standardiser(NamedTuple):
    mean: Array  # (1, features)
    inverse_std: Array  # 0 for a feature that has never changed


def standardise(xp: Namespace, standardiser: Standardiser | None, observations: Array) -> Array:
    """Observations as the networks take them."""
    if standardiser is not None:
        scores = (observations - standardiser.mean) * standardiser.inverse_std
        observations = xp.minimum(xp.maximum(scores, -OBSERVATION_CLIP), OBSERVATION_CLIP)
    return observations.astype(xp.float32)


class ObservationStatistics(Saved):
    """Mean and variance of each feature, measured from the first observation seen.

    The replay stores those offsets too, so float32 keeps a small signal on a large constant.
    """

    SAVED = ("origin", "_waiting", "_count", "_mean", "_squared_deviations")

    def __init__(self, measured: int, twins: tuple[slice, slice] | None = None) -> None:
        """Only the first `measured` columns count. `twins` are columns that share statistics."""
        self._twins = twins
        self.origin: HostArray | None = None
        self._measured = measured
        self._waiting: list[HostArray] = []
        self._count = 0
        self._mean: Array = 0.0
        self._squared_deviations: Array = 0.0

    def add(self, observations: HostArray) -> HostArray:
        """Count rows of observations, and return their offsets."""
        if self.origin is None:
            self.origin = observations[:1].copy()
            self.origin[:, self._measured :] = 0
            if self._twins:
                self.origin[:, self._twins[1]] = self.origin[:, self._twins[0]]
        if len(self._waiting) == _BLOCK:
            self._fold()
        offsets: HostArray = observations - self.origin
        self._waiting.append(offsets)
        if len(offsets) > 1:  # too many to keep waiting
            self._fold()
        return offsets

    def standardisers(self) -> tuple[Standardiser, Standardiser]:
        """One for raw observations, and one for offsets."""
        self._fold()
        if self.origin is None:  # nothing has changed yet
            blank = np.zeros((1, self._measured), np.float32)
            return Standardiser(blank, blank), Standardiser(blank, blank)
        mean, variance = self._mean.copy(), self._squared_deviations / self._count
        if self._twins:
            a, b = self._twins
            between = ((mean[:, a] - mean[:, b]) / 2) ** 2
            variance[:, a] = variance[:, b] = (variance[:, a] + variance[:, b]) / 2 + between
            mean[:, a] = mean[:, b] = (mean[:, a] + mean[:, b]) / 2
        std = np.sqrt(variance)
        inverse_std = 1 / np.where(std > _LEAST_STD, std, np.inf)
        return (
            Standardiser(self.origin[:, : self._measured] + mean, inverse_std),
            Standardiser(mean.astype(np.float32), inverse_std.astype(np.float32)),
        )

    def _fold(self) -> None:
        """Chan's merge of the waiting block into the totals."""
        if not self._waiting:
            return
        block, self._waiting = np.concatenate(self._waiting)[:, : self._measured], []
        mean = block.mean(axis=0, keepdims=True)
        shift, share = mean - self._mean, len(block) / (self._count + len(block))
        within = np.square(block - mean).sum(axis=0, keepdims=True)
        self._squared_deviations += within + shift**2 * self._count * share
        self._mean += shift * share
        self._count += len(block)


class ReturnStatistics(Saved):
    """Spread and extreme of the running discounted return, which set the reward scale."""

    SAVED = ("_largest", "_count", "_mean", "_squared_deviations")

    def __init__(self, gamma: float) -> None:
        self.gamma = gamma
        self._open: dict[int, tuple[float, int]] = {}  # each env's return and steps so far
        self._largest = 0.0
        self._count = 0
        self._mean = 0.0
        self._squared_deviations = 0.0

    def add(self, lane: int, reward: float) -> None:
        running, steps = self._open.get(lane, (0.0, 0))
        running = self.gamma * running + reward
        self._open[lane] = running, steps + 1
        self._largest = max(self._largest, abs(running))
        self._count += 1
        deviation = running - self._mean
        self._mean += deviation / self._count
        self._squared_deviations += deviation * (running - self._mean)

    def end_episode(self, lane: int, terminated: bool) -> None:
        running, steps = self._open.pop(lane, (0.0, 0))
        share_seen = 1 - self.gamma**steps
        if not terminated and share_seen > 0:
            # Values bootstrap past a time limit, so they include what the limit cut off.
            self._largest = max(self._largest, abs(running) / share_seen)

    def snapshot(self) -> Snapshot:
        return super().snapshot() | {"open": list(self._open.items())}

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._open = {lane: (running, steps) for lane, (running, steps) in snapshot["open"]}

    @property
    def scale(self) -> float:
        """What to divide rewards by. It is 1 until a reward is not zero."""
        if self._largest < _LEAST_STD:
            return 1.0
        return max(math.sqrt(self._squared_deviations / self._count), self._largest / VALUE_LIMIT)

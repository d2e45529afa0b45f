"""What the replay's rows say about a run, to be set against what the learner believes."""

from typing import NamedTuple

import numpy as np

from softac.core.types import HostArray
from softac.replay.ring import Ring
from softac.replay.sampling import rows_at

STARTS, FOLLOWED = 32, 300  # so many steps are sampled, and each is followed so far


class Span(NamedTuple):
    """Empty until it is given values."""

    low: float = np.inf
    high: float = -np.inf

    def including(self, values: HostArray) -> Span:
        return Span(float(values.min(initial=self.low)), float(values.max(initial=self.high)))

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high, 0.0)


class Experience:
    """The rewards and the episodes' ends so far. Each step is read once."""

    def __init__(self) -> None:
        self.rewards, self.lengths = Span(), Span()
        self.longest = 1  # episode, even if it is still open
        self._read: dict[str, int] = {}

    def take_in(self, name: str, ring: Ring) -> None:
        new = latest_rows(ring, ring.steps - self._read.get(name, 0))
        self._read[name] = ring.steps
        lengths = ring.rows.position[new] + 1
        self.rewards = self.rewards.including(ring.rows.reward[new])
        self.lengths = self.lengths.including(lengths[ring.rows.terminated[new]].astype(float))
        self.longest = int(lengths.max(initial=self.longest))

    @property
    def has_signal(self) -> bool:
        """A constant reward does teach, if some episodes terminate sooner than others."""
        ends_matter = self.rewards.magnitude > 0 and self.lengths.low < self.longest
        return self.rewards.low < self.rewards.high or ends_matter

    def horizon(self, gamma: float) -> float:
        """The steps that a value adds up."""
        return 1 / (1 - gamma) if gamma < 1 else self.longest

    def returns(self, ring: Ring, gamma: float) -> HostArray:
        """The least and the most discounted return that can have followed some of the steps.

        Values reach past a time limit, so there any reward seen so far may go on for ever.
        """
        ages = np.linspace(0, ring.size - 1, STARTS).astype(int)
        first = rows_at(np, ring.rows, ring.steps, ages)
        rows = (first[:, None] + ring.lanes * np.arange(FOLLOWED)) % ring.capacity
        taken = np.logical_and.accumulate(ring.rows.number[rows] > 0, axis=1)
        seen = np.sum(taken * ring.rows.reward[rows] * gamma ** np.arange(FOLLOWED), axis=1)
        goes_on = ~np.any(taken & ring.rows.terminated[rows], axis=1)
        unseen = goes_on * gamma ** taken.sum(axis=1) * self.horizon(gamma)
        return np.concatenate([seen + unseen * reward for reward in self.rewards])


def latest_rows(ring: Ring, steps: int) -> HostArray:
    rows: HostArray = rows_at(np, ring.rows, ring.steps, np.arange(min(steps, ring.size)))
    return rows

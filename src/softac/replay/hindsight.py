"""Hindsight relabelling (Andrychowicz et al., arXiv 1707.01495), with its "future" goals."""

import warnings
from contextlib import suppress

import numpy as np

from softac.core.goals import GoalFunction, Goals
from softac.core.observations import Observations
from softac.core.types import Batch, HostArray
from softac.replay.ring import Ring

SPOT_CHECKS = 4  # rows on which a batched answer is compared with single ones
AUDITED = 128  # steps in each chunk whose reward is compared with the env's own account of it


class Hindsight:
    def __init__(self, goals: Goals, space: Observations, share: float) -> None:
        self.share = share
        self.columns = 2 * goals.achieved.size
        self._goals = goals
        self._achieved, self._desired = space.columns[goals.achieved], space.columns[goals.desired]

    def goals_in(self, numbers: HostArray) -> HostArray:
        return np.concatenate([numbers[:, self._achieved], numbers[:, self._desired]], axis=1)

    def audit(self, ring: Ring, rows: HostArray) -> None:
        """Stop relabelling if the goals do not explain the rewards, as behind a reward wrapper."""
        rows = rows.ravel()[:AUDITED]
        goals = np.hsplit(ring.rows.goals[(rows + ring.lanes) % ring.capacity], 2)
        try:
            computed, given = self._ask(self._goals.compute_reward, *goals), ring.rows.reward[rows]
            # One in the sample may differ: a distance can round across a sparse reward's edge.
            differs = ~np.isclose(computed, given, rtol=1e-4, atol=1e-5 * np.abs(given).max())
            if len(np.unique(rows[differs])) <= len(np.unique(rows)) // 100:
                return
            cause = f"gives {computed[differs][0]:g} where step gave {given[differs][0]:g}"
        except Exception as error:  # most often it wants more from `info` than goals
            cause = f"raised {error!r} when given two goals and an empty info"
        self.share = 0.0
        warnings.warn(
            f"Goals are no longer relabelled, since the env's compute_reward {cause}. "
            "Make the two agree, or set hindsight=0.",
            stacklevel=1,
        )

    def relabel(
        self,
        ring: Ring,
        batch: Batch,
        chosen: tuple[HostArray, ...],
        rows: HostArray,
        gamma: float,
        origin: HostArray | None,
        rng: np.random.Generator,
    ) -> None:
        """Give the `chosen` one-step transitions, from these `rows`, a goal that they led to."""
        if not rows.size:
            return
        later = 1 + (rng.random(len(rows)) * steps_left(ring, rows)).astype(int)
        achieved, goal = (
            ring.rows.goals[(rows + ring.lanes * ahead) % ring.capacity, : self.columns // 2]
            for ahead in (1, later)
        )
        stored = goal if origin is None else goal - origin[:, self._desired]
        for observation in (batch.observation, batch.next_observation):
            observation.numbers[*chosen, :, self._desired] = stored[:, None]
        batch.reward[chosen] = self._ask(self._goals.compute_reward, achieved, goal)
        # A step that terminated is its episode's last, so its new goal is reached: it still does.
        ended = ring.rows.terminated[rows]
        if self._goals.compute_terminated is not None:
            ended = ended | (self._ask(self._goals.compute_terminated, achieved, goal) > 0)
        batch.discount[chosen] = gamma * ~ended

    def _ask(self, function: GoalFunction, achieved: HostArray, desired: HostArray) -> HostArray:
        """The env's answer for each pair. Few promise to take a batch, and some get it wrong."""
        leaf = self._goals.achieved
        start = np.array(leaf.low or 0)  # options are stored counted from 0
        pairs = [
            (a + start).astype(leaf.dtype).reshape(-1, *leaf.shape) for a in (achieved, desired)
        ]

        def singly(rows: slice) -> HostArray:
            some = zip(pairs[0][rows], pairs[1][rows], strict=True)
            return np.array([function(*pair, {}) for pair in some], float).ravel()

        with suppress(Exception):
            answers = np.asarray(function(pairs[0], pairs[1], np.full(len(achieved), {})), float)
            if answers.shape in ((len(achieved),), (len(achieved), 1)):
                spots = slice(None, None, -(-len(achieved) // SPOT_CHECKS))
                if np.allclose(answers.ravel()[spots], singly(spots)):
                    return answers.ravel()
        return singly(slice(None))


def steps_left(ring: Ring, rows: HostArray) -> HostArray:
    """How many rows of its episode follow each row, found by doubling and then halving."""
    position, lanes = ring.rows.position, ring.lanes
    newest = (np.take(ring.written, rows % lanes) - 1) * lanes + rows % lanes
    room, start = (newest - rows) % ring.capacity // lanes, position[rows]

    def reaches(ahead: HostArray | int) -> HostArray:
        same_episode = position[(rows + lanes * ahead) % ring.capacity] == start + ahead
        return np.asarray(same_episode & (ahead <= room))

    stride, left = 1, np.zeros_like(rows)
    while reaches(2 * stride).any():
        stride *= 2
    while stride:
        left, stride = left + stride * reaches(left + stride), stride // 2
    return left

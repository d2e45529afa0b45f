"""Actions for the steps before there is an actor worth following."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softac.core.choices import gumbel
from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.core.randomness import Purpose
from softac.core.types import HostArray
from softac.replay.ring import Ring
from softac.runs.exploration import BLOCK, WARMUP_CHOICES, WARMUP_NOISE, Noise
from softac.runs.observed import latest_rows

SHORTEST_WARMUP, LONGEST_WARMUP, WARMUP_EPISODES = 1_000, 5_000, 5
LEAST_UNEXPLAINED = 0.01  # of the rewards' variance


def warmup_for(config: Config, time_limit: int | None) -> int:
    if config.warmup_steps != "auto":
        return config.warmup_steps
    episode = LONGEST_WARMUP if time_limit is None else time_limit // config.action_repeat
    return min(max(WARMUP_EPISODES * episode, SHORTEST_WARMUP), LONGEST_WARMUP)


def rewards_depend_on_state(actions: HostArray, rewards: HostArray) -> bool:
    """False if they are constant, or only a cost of acting, as when a sparse goal is unreached."""
    costs = np.column_stack([np.ones(len(actions)), actions, actions**2, np.abs(actions)])
    changes = rewards.astype(float) - rewards[0]
    unexplained = changes - costs @ np.linalg.lstsq(costs, changes)[0]
    return bool(unexplained.var() > LEAST_UNEXPLAINED * changes.var())


class Warmup:
    """Pink noise travels further. Where rewards show the way, that only teaches bad habits."""

    def __init__(self, config: Config, interface: Interface, ring: Ring) -> None:
        self._config, self._interface, self._ring = config, interface, ring
        self._controller = config.warmup_policy
        self.use(config.warmup_noise)

    def use(self, kind: str) -> None:
        self.kind, kind = kind, "uniform" if kind == "adaptive" else kind
        actions, seed, lanes = self._interface.actions, self._config.seed, self._config.num_envs
        self._amounts = Noise(WARMUP_NOISE[kind], actions.box.size, seed, Purpose.WARMUP, lanes)
        draws = 2 * actions.choices.total
        self._picks = Noise(WARMUP_CHOICES[kind], draws, seed, Purpose.WARMUP_CHOICES, lanes)

    def actions(
        self, round_number: int, numbers: HostArray, as_given: Mapping[int, Any], steps: int
    ) -> HostArray:
        """A row for each lane. `as_given` has the raw observations of those that await one."""
        if self.kind == "adaptive" and steps >= BLOCK and self._ring.size:
            self._adapt()
        rows, choices = self._amounts.at(round_number), self._interface.actions.choices
        if choices.total:
            legal = self._interface.observations.legal(numbers)
            picks = choices.best(np, gumbel(np, self._picks.at(round_number)), legal)
            rows = np.hstack([rows, picks])
        if self._controller is not None:
            rows = rows.copy()
            for lane, observation in as_given.items():
                what = f"At step {steps + 1} (env {lane}), the action of warmup_policy"
                rows[lane] = self._checked(self._controller(observation), numbers[lane, None], what)
        return rows

    def _adapt(self) -> None:
        rows, first = self._ring.rows, latest_rows(self._ring, BLOCK)
        actions = self._interface.actions.features(np, rows.action[first])
        self.use("uniform" if rewards_depend_on_state(actions, rows.reward[first]) else "mixed")

    def _checked(self, action: Any, numbers: HostArray, what: str) -> HostArray:
        """A controller saturates at the bounds, as an actuator would."""
        actions = self._interface.actions
        row = actions.saturate(actions.read(action, (), what))
        if self._interface.forbidden(numbers, row):
            raise SoftacError(f"{what}, {action!r}, is forbidden by the mask.")
        return row

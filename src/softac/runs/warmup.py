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
from softac.runs.exploration import WARMUP_CHOICES, WARMUP_NOISE, Noise

SHORTEST_WARMUP, LONGEST_WARMUP, WARMUP_EPISODES = 1_000, 5_000, 5


def warmup_for(config: Config, time_limit: int | None) -> int:
    if config.warmup_steps != "auto":
        return config.warmup_steps
    episode = LONGEST_WARMUP if time_limit is None else time_limit // config.action_repeat
    return min(max(WARMUP_EPISODES * episode, SHORTEST_WARMUP), LONGEST_WARMUP)


class Warmup:
    def __init__(self, config: Config, interface: Interface) -> None:
        self._interface, self._controller = interface, config.warmup_policy
        actions, kind, seed, lanes = (
            interface.actions,
            config.warmup_noise,
            config.seed,
            config.num_envs,
        )
        self._amounts = Noise(WARMUP_NOISE[kind], actions.box.size, seed, Purpose.WARMUP, lanes)
        draws = 2 * actions.choices.total
        self._picks = Noise(WARMUP_CHOICES[kind], draws, seed, Purpose.WARMUP_CHOICES, lanes)

    def actions(
        self, round_number: int, numbers: HostArray, as_given: Mapping[int, Any], steps: int
    ) -> HostArray:
        """A row for each lane. `as_given` has the raw observations of those that await one."""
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

    def _checked(self, action: Any, numbers: HostArray, what: str) -> HostArray:
        """A controller saturates at the bounds, as an actuator would."""
        actions = self._interface.actions
        row = actions.saturate(actions.read(action, (), what))
        if self._interface.forbidden(numbers, row):
            raise SoftacError(f"{what}, {action!r}, is forbidden by the mask.")
        return row

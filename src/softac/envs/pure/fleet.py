"""A JAX env's lanes, stepped from Python: to evaluate, and where the loop cannot be compiled."""

from collections.abc import Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from softac.core.actions import Actions
from softac.core.randomness import REPEATABLE
from softac.core.types import HostArray
from softac.envs.pure.env import JaxEnv
from softac.envs.pure.lanes import Lanes, advance, as_arrays, from_arrays, restart, seeded
from softac.envs.sources import Spaces


class PureFleet:
    rewindable = True

    def __init__(self, env: JaxEnv, lanes: int) -> None:
        self.env, self.lanes, self.time_limit = env, lanes, env.time_limit
        self.specimen: Any = env
        self.core: object = self  # its state is its own, whoever else has the functions
        self.spaces = Spaces(env.observation_space, env.action_space)
        self.device: Any = None  # JAX's default
        self._restart = jax.jit(partial(restart, env), compiler_options=REPEATABLE)
        self._advance = jax.jit(partial(advance, env), compiler_options=REPEATABLE)
        self._now: Lanes
        self._ended: list[int] = []

    def begin(self, seed: int | None) -> dict[int, Any]:
        due, self._ended = self._ended, []
        if seed is not None:
            self._now = jax.device_put(seeded(self.env, self.lanes, seed), self.device)
            due = list(range(self.lanes))
        if not due:
            return {}
        self._now = self._restart(self._now._replace(ended=np.isin(range(self.lanes), due)))
        return {lane: (seen, {}) for lane, seen in zip(due, self._seen(due), strict=True)}

    def step(self, actions: Actions, rows: HostArray) -> dict[int, Any]:
        self._now, rewards = self._advance(self._now, actions.to_env(rows, (self.lanes,)))
        terminated, ended = np.asarray(self._now.terminated), np.asarray(self._now.ended)
        columns = np.asarray(rewards), terminated, ended & ~terminated
        answers = zip(self._seen(range(self.lanes)), *(c.tolist() for c in columns), strict=True)
        return {lane: (*answer, {}) for lane, answer in enumerate(answers)}

    def ended(self, lane: int) -> None:
        self._ended.append(lane)

    def bookmarks(self) -> Sequence[Any]:
        """The state itself, which is the first lane's bookmark and stands for all."""
        return [{"lanes": as_arrays(self._now)}, *[None] * (self.lanes - 1)]

    def rewind(self, episodes: list[tuple[Any, list[Any]]]) -> Sequence[tuple[Any, bool]]:
        saved = from_arrays(episodes[0][0].get("lanes", []), seeded(self.env, self.lanes, 0))
        if saved is None:
            return [(None, False)]
        self._now = jax.device_put(saved, self.device)
        return [(seen, True) for seen in self._seen(range(self.lanes))]

    def close(self) -> None:
        pass

    def _seen(self, lanes: Iterable[int]) -> list[Any]:
        observations = jax.tree.map(np.asarray, self._now.observation)
        return [jax.tree.map(itemgetter(lane), observations) for lane in lanes]

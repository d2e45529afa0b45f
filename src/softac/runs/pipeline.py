"""Runs chunks of updates behind the collector's back, and vouches for what they return."""

from collections import Counter, deque
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from softac.core.errors import SoftacError
from softac.core.scaling import Standardiser, standardise
from softac.core.spaces import Interface
from softac.core.types import HostArray
from softac.deploy.actor import Actor
from softac.learner.chunk import Chunk, Outcome, q_values, run_chunk
from softac.learner.model import Model
from softac.learner.start import initial_state
from softac.learner.update import ACTOR_METRICS


class _Flight(NamedTuple):
    """A launched chunk. JAX fills in its outcome while Python goes on."""

    outcome: Outcome
    chunk: Chunk
    standardiser: Standardiser | None  # for raw observations
    sampled_steps: HostArray


class Pipeline:
    """The public attributes are those of the last chunk that came back finite."""

    def __init__(self, model: Model, interface: Interface, env_name: str | None) -> None:
        self.state = initial_state(model)
        params = jax.device_get(self.state.actor.params)
        self.actor = Actor(interface, None, model.actor, params, model.gaussians, env_name)
        self.updates = 0
        self.td_errors = np.empty(0), np.empty(0)  # the steps that it sampled, and their errors
        self._config = model.config
        self._run_chunk = jax.jit(partial(run_chunk, model))
        self._q_values = jax.jit(partial(q_values, model))
        self._flights: deque[_Flight] = deque()
        self._sums: dict[str, float] = {}
        self._counts: Counter[str] = Counter()

    @property
    def chunks_launched(self) -> int:
        return self.updates // self._config.chunk_size + len(self._flights)

    def launch(
        self, chunk: Chunk, standardiser: Standardiser | None, sampled_steps: HostArray
    ) -> None:
        """Queue a chunk, then wait for the one before it, so that the learner is never idle."""
        latest = self._flights[-1].outcome.state if self._flights else self.state
        outcome = self._run_chunk(latest, chunk)
        self._flights.append(_Flight(outcome, chunk, standardiser, sampled_steps))
        self.wait(leaving=1)

    def wait(self, leaving: int = 0) -> None:
        while len(self._flights) > leaving:
            self._land()

    def take_metrics(self) -> dict[str, float]:
        """The mean of each metric over the updates since the last call."""
        means = {name: self._sums[name] / count for name, count in self._counts.items() if count}
        self._sums, self._counts = {}, Counter()
        return {**means, "value_unit": float(self.state.value_unit)}

    def q_values(self, observations: HostArray, unit_actions: HostArray) -> HostArray:
        inputs = standardise(np, self.actor.standardiser, observations)
        return np.asarray(
            self._q_values(self.state, inputs, unit_actions.astype(np.float32)), float
        )

    def _land(self) -> None:
        flight = self._flights[0]
        state, sums, td_errors = flight.outcome
        metrics = {name: float(value) for name, value in sums.items()}
        params = jax.tree.map(np.asarray, state.actor.params)
        broken = [name for name, value in metrics.items() if not np.isfinite(value)]
        if broken or not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params)):
            self._flights.clear()
            raise SoftacError(self._diagnosis(broken or ["the actor's weights"], flight.chunk))

        updates = range(self.updates, self.updates + self._config.chunk_size)
        actor_updates = sum(index % self._config.actor_delay == 0 for index in updates)
        for name, value in metrics.items():
            self._sums[name] = self._sums.get(name, 0.0) + value
            self._counts[name] += actor_updates if name in ACTOR_METRICS else len(updates)
        actor = replace(self.actor, params=params, standardiser=flight.standardiser)
        self.state, self.actor, self.updates = state, actor, updates.stop
        if td_errors is not None:
            self.td_errors = flight.sampled_steps, np.asarray(td_errors)
        self._flights.popleft()

    def _diagnosis(self, broken: list[str], chunk: Chunk) -> str:
        config, batches = self._config, chunk.batches
        remedies = [f"lower learning_rate (now {config.learning_rate:g})"]
        if not config.normalize_rewards:
            largest = np.abs(batches.reward).max()
            remedies.append(f"set normalize_rewards=True (rewards reach {largest:.3g})")
        if not config.normalize_observations:
            largest = np.abs(batches.observation).max()
            remedies.append(f"set normalize_observations=True (observations reach {largest:.3g})")
        return (
            f"Training diverged after update {self.updates}: non-finite values in "
            f"{', '.join(broken)}. The last good policy is kept. In a new run, "
            f"{', or '.join(remedies)}."
        )

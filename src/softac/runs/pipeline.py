"""Runs chunks of updates behind the collector's back, and vouches for what they return."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from softac.core.errors import SoftacError
from softac.core.randomness import REPEATABLE
from softac.core.saving import Snapshot
from softac.core.scaling import Standardiser
from softac.core.types import Batch, HostArray, Observation
from softac.deploy.actor import Actor, EnvName
from softac.deploy.policy_file import gives_probe, probe
from softac.learner.chunk import ACTOR_METRICS, Chunk, Outcome, q_values, run_chunk
from softac.learner.model import Model
from softac.learner.start import initial_state
from softac.learner.state import State
from softac.replay.ring import Rows
from softac.runs.averaging import averaged
from softac.runs.hardware import find_device
from softac.runs.tally import Tally

_run_chunk = jax.jit(run_chunk, static_argnums=0, compiler_options=REPEATABLE)
_q_values = jax.jit(q_values, static_argnums=0, compiler_options=REPEATABLE)


class _Flight(NamedTuple):
    """A launched chunk. JAX fills in its outcome while Python goes on."""

    outcome: Outcome
    data: Batch | Rows  # some of what it learns from
    standardiser: Standardiser | None  # for raw observations
    sampled_steps: HostArray


class Pipeline:
    """The public attributes are those of the last chunk that came back finite."""

    def __init__(self, model: Model, env: EnvName) -> None:
        self._model, self._env = model, env
        self.device = find_device(model.config.device)
        with jax.default_device(self.device):
            self.state: State = jax.device_put(initial_state(model), self.device)
        self.standardiser: Standardiser | None = None  # for raw observations
        self.actor = self._actor(self.state, None)  # which explores
        self.policy = self.actor  # which is evaluated and saved
        self.updates = 0
        # The steps that it sampled, and their errors.
        self.td_errors: tuple[HostArray, HostArray] = np.empty((0, 0), int), np.empty((0, 0))
        self._config = model.config
        self._flights: deque[_Flight] = deque()
        self._tally = Tally(_levels(self.state))

    @property
    def updates_launched(self) -> int:
        return self.updates + len(self._flights) * self._config.chunk_size

    @property
    def latest_state(self) -> State:
        """After the chunks in flight."""
        return self._flights[-1].outcome.state if self._flights else self.state

    def launch(
        self, chunk: Chunk, standardiser: Standardiser | None, sampled_steps: HostArray
    ) -> None:
        """Queue a chunk behind those in flight."""
        outcome = _run_chunk(self._model, self.latest_state, chunk)
        self.track(outcome, chunk.batches, standardiser, sampled_steps)

    def track(
        self,
        outcome: Outcome,
        data: Batch | Rows,
        standardiser: Standardiser | None,
        sampled_steps: HostArray,
    ) -> None:
        """Take on a chunk that was launched from `latest_state`."""
        self._flights.append(_Flight(outcome, data, standardiser, sampled_steps))

    def compile(self, chunk: Chunk) -> None:
        """Run a chunk and throw it away, so that no later launch has to compile."""
        jax.block_until_ready(_run_chunk(self._model, self.state, chunk))

    def poll(self) -> int:
        """Take in the chunks that have come back, without waiting. How many have not?"""
        while self._flights and all(
            a.is_ready() for a in jax.tree.leaves(self._flights[0].outcome)
        ):
            self._land()
        return len(self._flights)

    def wait(self, leaving: int = 0) -> None:
        while len(self._flights) > leaving:
            self._land()

    def take_metrics(self, *, all_landed: bool) -> dict[str, float]:
        """Unless `all_landed`, as if the last chunk launched were still in flight.

        Then a row needs no wait, and is the same whether or not something else has waited.
        """
        return self._tally.take(with_newest=all_landed or bool(self._flights))

    def q_values(self, recent: Observation, actions: HostArray) -> HostArray:
        space = self._model.interface.observations
        if space.width:
            recent = recent._replace(numbers=space.features(np, self.standardiser, recent.numbers))
        return np.asarray(_q_values(self._model, self.state, recent, actions), float)

    def snapshot(self) -> Snapshot:
        """Of the last chunk that came back."""
        return {
            "state": {name: np.asarray(array) for name, array in _named(self.state)},
            "standardiser": self.standardiser,
            "average": (
                {"params": self.policy.params, "encoders": self.policy.encoders}
                if self._config.policy_average
                else None
            ),
            "probe": probe(self.actor) if callable(self._config.trunk) else None,
            "td_errors": self.td_errors,
            "tally": self._tally.snapshot(),
        }

    def restore(self, snapshot: Snapshot, same_run: bool) -> None:
        ours = {name: (array.shape, array.dtype) for name, array in _named(self.state)}
        saved = snapshot["state"]
        fits = ours == {name: (array.shape, array.dtype) for name, array in saved.items()}
        if fits:
            arrays = jax.device_put([saved[name] for name in ours], self.device)
            self.state = jax.tree.unflatten(jax.tree.structure(self.state), arrays)
            self.standardiser = snapshot["standardiser"] and Standardiser(*snapshot["standardiser"])
            self.actor, self.updates = (
                self._actor(self.state, self.standardiser),
                int(self.state.updates),
            )
        if not fits or (snapshot["probe"] and not gives_probe(self.actor, snapshot["probe"])):
            raise SoftacError(
                "The trunk given computes something else than the one that this run was trained "
                "with. Pass it as it was in training."
            )
        average = snapshot.get("average") if self._config.policy_average else None
        self.policy = replace(self.actor, **average or {})
        if same_run:
            steps, errors = snapshot["td_errors"]
            self.td_errors = steps, errors
            self._tally.restore(snapshot["tally"])
        else:
            self._tally.levels = _levels(self.state)

    def _actor(self, state: State, standardiser: Standardiser | None) -> Actor:
        actor = actor_of(self._model, state, standardiser)
        params, encoders = jax.device_get((actor.params, actor.encoders))
        return replace(actor, params=params, encoders=encoders, env=self._env)

    def _land(self) -> None:
        flight = self._flights[0]
        state, sums, td_errors = flight.outcome
        metrics = {name: float(value) for name, value in jax.device_get(sums).items()}
        actor = self._actor(state, flight.standardiser)
        weights = jax.tree.leaves((actor.params, actor.encoders))
        broken = [name for name, value in metrics.items() if not np.isfinite(value)]
        if broken or not all(np.isfinite(leaf).all() for leaf in weights):
            self._flights.clear()
            raise SoftacError(self._diagnosis(broken or ["the actor's weights"], flight.data))

        updates = range(self.updates, self.updates + self._config.chunk_size)
        actor_updates = sum(index % self._config.actor_delay == 0 for index in updates)
        counts = {
            name: actor_updates if name in ACTOR_METRICS else len(updates) for name in metrics
        }
        self._tally.add(metrics, counts, _levels(state))
        self.standardiser = flight.standardiser
        self.state, self.actor, self.updates = state, actor, updates.stop
        self.policy = averaged(self._config, self.policy, actor, self.updates)
        if td_errors is not None:
            self.td_errors = flight.sampled_steps, np.asarray(td_errors)
        self._flights.popleft()

    def _diagnosis(self, broken: list[str], data: Batch | Rows) -> str:
        config = self._config
        remedies = [f"lower learning_rate (now {config.learning_rate:g})"]
        if not config.normalize_rewards:
            largest = np.abs(data.reward).max()
            remedies.append(f"set normalize_rewards=True (rewards reach {largest:.3g})")
        if not config.normalize_observations:
            largest = np.abs(data.observation.numbers).max(initial=0)
            remedies.append(f"set normalize_observations=True (observations reach {largest:.3g})")
        return (
            f"Training diverged after update {self.updates}: non-finite values in "
            f"{', '.join(broken)}. The last good policy is kept. In a new run, "
            f"{', or '.join(remedies)}."
        )


def actor_of(model: Model, state: State, standardiser: Standardiser | None) -> Actor:
    space = model.interface.observations
    return Actor(
        interface=model.interface.visible,
        standardiser=standardiser and space.visible_standardiser(standardiser),
        encoder=model.encoder,
        encoders=state.encoders.params[: len(space.visible.images)],
        network=model.actor,
        params=state.actor.params,
        head=model.policy_head,
        env=EnvName(),
    )


def _levels(state: State) -> dict[str, float]:
    return {"updates": int(state.updates), "value_unit": float(state.value_unit)}


def _named(state: State) -> list[tuple[str, jax.Array]]:
    leaves = jax.tree.leaves_with_path(state)
    return [(jax.tree_util.keystr(path, simple=True, separator="."), leaf) for path, leaf in leaves]

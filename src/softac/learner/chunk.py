"""Many updates as one compiled program, from transitions in the env's units."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from softac.core import types
from softac.core.scaling import Standardiser
from softac.core.types import Batch, Observation
from softac.learner.headroom import next_headroom
from softac.learner.model import Model
from softac.learner.noise import Noise
from softac.learner.state import Metrics, State
from softac.learner.update import update

ACTOR_METRICS = ("actor_loss", "entropy", "discrete_entropy")


class Chunk(NamedTuple):
    batches: Any  # a Batch of (updates, batch, ...) arrays
    noise: Noise
    standardiser: Standardiser | None
    value_unit: types.Array  # before headroom


class Outcome(NamedTuple):
    state: State
    sums: Metrics  # over the chunk's updates
    td_errors: Array | None  # (updates, batch), if the replay wants them


def run_chunk(model: Model, state: State, chunk: Chunk) -> Outcome:
    state = state._replace(value_unit=chunk.value_unit * state.headroom)

    def step(state: State, inputs: tuple[Batch, Noise]) -> tuple[State, Metrics]:
        raw, noise = inputs
        batch = raw._replace(
            observation=model.features(chunk.standardiser, raw.observation),
            action=model.interface.actions.features(jnp, raw.action),
            reward=raw.reward / state.value_unit,
            next_observation=model.features(chunk.standardiser, raw.next_observation),
        )
        return update(model, state, batch, noise)

    state, metrics = jax.lax.scan(step, state, (chunk.batches, chunk.noise))

    td_errors = metrics.pop("td_errors")
    overflow, reach = jnp.mean(metrics.pop("overflow")), jnp.max(metrics.pop("reach"))
    sums = {name: jnp.sum(values, axis=0) for name, values in metrics.items()}
    sums["temperature"] = model.temperature.alpha(state) * state.value_unit * len(td_errors)
    sums["target_q"] *= state.value_unit
    for name in ("entropy", "temperature"):  # a second kind of action is the discrete one
        sums |= dict(zip((name, f"discrete_{name}"), sums[name], strict=False))
    state = state._replace(headroom=next_headroom(state.headroom, overflow, reach))
    return Outcome(state, sums, td_errors if model.config.sampling == "prioritized" else None)


def q_values(model: Model, state: State, observation: Observation, action: Array) -> Array:
    """The ensemble's mean Q in the env's reward units, where the numbers are features already."""
    seen = model.encode(state.encoders.params, observation)
    action = model.interface.actions.features(jnp, action)
    outputs, _ = model.critics(state.critics.params, seen, action)
    return jnp.mean(model.head.atoms(outputs).mean(), axis=0) * state.value_unit

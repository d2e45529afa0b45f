"""Many updates as one compiled program, from transitions in the env's units."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from softac.core import types
from softac.core.scaling import Standardiser, standardise
from softac.core.types import Batch, Noise
from softac.learner.headroom import next_headroom
from softac.learner.model import Model
from softac.learner.state import Metrics, State
from softac.learner.update import update


class Chunk(NamedTuple):
    batches: Batch  # (updates, batch, ...)
    noise: Noise  # likewise
    standardiser: Standardiser | None
    reward_scale: types.Array


def run_chunk(model: Model, state: State, chunk: Chunk) -> tuple[State, Metrics]:
    """The state after an update on each batch, and each metric's sum over those updates."""
    state = state._replace(reward_scale=chunk.reward_scale * state.headroom)

    def step(state: State, inputs: tuple[Batch, Noise]) -> tuple[State, Metrics]:
        raw, noise = inputs
        batch = raw._replace(
            observation=standardise(jnp, chunk.standardiser, raw.observation),
            reward=raw.reward / state.reward_scale,
            next_observation=standardise(jnp, chunk.standardiser, raw.next_observation),
        )
        return update(model, state, batch, noise)

    state, metrics = jax.lax.scan(step, state, (chunk.batches, chunk.noise))

    overflow, reach = jnp.mean(metrics.pop("overflow")), jnp.max(metrics.pop("reach"))
    sums = jax.tree.map(jnp.sum, metrics)
    sums["temperature"] = (
        model.temperature.alpha(state) * state.reward_scale * len(chunk.batches.reward)
    )
    sums["target_q"] *= state.reward_scale
    return state._replace(headroom=next_headroom(state.headroom, overflow, reach)), sums


def q_values(model: Model, state: State, observation: Array, action: Array) -> Array:
    """The ensemble's mean Q, in the env's reward units."""
    outputs = model.critics(state.critics.params, observation, action)
    return jnp.mean(model.head.mean(outputs), axis=0) * state.reward_scale

"""Tiny JAX envs."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box

import softac

TINY = {"actor_layers": (8,), "critic_layers": (8,), "batch_size": 16, "chunk_size": 4}


def walk(time_limit=7, bad_at=None):
    """A noisy walk that ends at a wall. The count starts as an integer, and the key is typed."""

    def reset(key):
        place = jax.random.uniform(key, minval=-1, maxval=1)
        return (place, 0, jax.random.wrap_key_data(key)), jnp.array([place, 0])

    def step(state, action, key):
        place, count, first_key = state
        place, count = place + action[0] / 4 + jax.random.normal(key) / 8, count + 0.5
        seen = jnp.array([place, count])
        if bad_at:
            seen = jnp.where((2 * count == bad_at) & (place > 0), jnp.nan, seen)
        return (place, count, first_key), seen, -jnp.abs(place), jnp.abs(place) > 1

    return softac.JaxEnv(reset, step, Box(-2, 2, (1,)), time_limit=time_limit)


class BraxState(NamedTuple):
    obs: Any
    reward: Any
    done: Any


class Braxlike:
    action_size = 2

    def reset(self, rng):
        seen = {"state": jnp.zeros(2), "privileged_state": jax.random.normal(rng, (3,))}
        return BraxState(seen, 0.0, 0.0)

    def step(self, state, action):
        return BraxState(state.obs | {"state": action}, action.sum(), 0.0)

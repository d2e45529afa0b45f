"""A JAX env of your own: bring a point mass to rest at the origin, in a wind that it cannot sense.

softac train examples/hovering.py:make --preset parallel --steps 200000
"""

import jax
import jax.numpy as jnp
from gymnasium.spaces import Box

import softac

STEP_SECONDS, ARENA = 0.05, 3.0


def reset(key):
    position, wind = jax.random.uniform(key, (2, 2), minval=-1, maxval=1)
    state = {"position": position, "velocity": jnp.zeros(2), "wind": wind}
    return state, state


def step(state, thrust, key):
    gust = jax.random.normal(key, (2,))
    velocity = state["velocity"] + STEP_SECONDS * (thrust + state["wind"] + gust)
    position = state["position"] + STEP_SECONDS * velocity
    state = state | {"position": position, "velocity": velocity}
    distance = jnp.linalg.norm(position)
    return state, state, 1 - distance / ARENA, distance > ARENA


def make(time_limit=100):
    return softac.JaxEnv(reset, step, Box(-5, 5, (2,)), time_limit=time_limit, critic_only="wind")

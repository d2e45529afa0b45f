"""Policy heads. Each offers weighted candidate actions, so every loss is one weighted sum."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from softac.core.networks import Gaussian


class Candidates(NamedTuple):
    action: Array  # (candidates, batch, action)
    log_prob: Array  # (candidates, batch)
    weight: Array  # (candidates, batch), summing to 1 over the candidates

    def expectation(self, values: Array) -> Array:
        """The mean of `values` over the policy and over the batch."""
        return jnp.mean(jnp.sum(self.weight * values, axis=0))


def squashed_gaussian(gaussian: Gaussian, output: Array, noise: Array) -> Candidates:
    """One reparameterised sample, a = tanh(u), with its log-probability."""
    u = gaussian.sample(jnp, output, noise)
    log_normal = -0.5 * noise**2 - gaussian.log_std(jnp, output) - 0.5 * math.log(2 * math.pi)
    # log(1 - tanh(u)^2), from u: once tanh rounds to 1, the action no longer holds the answer.
    log_slope = 2 * (math.log(2) - jnp.abs(u) - jnp.log(1 + jnp.exp(-2 * jnp.abs(u))))
    log_prob = jnp.sum(log_normal - log_slope, axis=-1)[None]
    return Candidates(jnp.tanh(u)[None], log_prob, jnp.ones_like(log_prob))

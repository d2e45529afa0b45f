"""Policy heads. Each offers weighted candidate actions, so every loss is one weighted sum."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from softac.core.gaussians import Gaussians


class Candidates(NamedTuple):
    action: Array  # (candidates, batch, action)
    log_prob: Array  # (candidates, batch)
    weight: Array  # (candidates, batch), summing to 1 over the candidates

    def expectation(self, values: Array) -> Array:
        """The mean of `values` under the policy, for each row of the batch."""
        return jnp.sum(self.weight * values, axis=0)


def squashed_gaussian(gaussians: Gaussians, output: Array, noise: Array) -> Candidates:
    """One reparameterised sample, a = tanh(mean + std * noise), with its log-probability."""
    log_std = gaussians.log_stds(jnp, output)
    u = gaussians.means(output) + jnp.exp(log_std) * noise
    log_prob = jnp.sum(_log_normal(noise, log_std) - _log_tanh_slope(u), axis=-1)[None]
    return Candidates(jnp.tanh(u)[None], log_prob, jnp.ones_like(log_prob))


def squashed_mixture(gaussians: Gaussians, output: Array, noise: Array) -> Candidates:
    """A sample from each component: a single one would give the weights no gradient."""

    def by_component(block: Array) -> Array:
        return jnp.stack(jnp.split(block, gaussians.components, axis=-1))

    mean, log_std = (
        by_component(gaussians.means(output)),
        by_component(gaussians.log_stds(jnp, output)),
    )
    log_weight = jax.nn.log_softmax(gaussians.logits(output)).T
    offset = jnp.exp(log_std) * by_component(noise)
    # Each sample's score under each component. Means go first, or a tiny offset would round away.
    scores = (mean[:, None] - mean[None] + offset[:, None]) * jnp.exp(-log_std)[None]
    log_joint = log_weight[None] + jnp.sum(_log_normal(scores, log_std[None]), axis=-1)
    u = mean + offset
    log_prob = jax.nn.logsumexp(log_joint, axis=1) - jnp.sum(_log_tanh_slope(u), axis=-1)
    return Candidates(jnp.tanh(u), log_prob, jnp.exp(log_weight))


def _log_normal(score: Array, log_std: Array) -> Array:
    return -0.5 * score**2 - log_std - 0.5 * math.log(2 * math.pi)


def _log_tanh_slope(u: Array) -> Array:
    """log(1 - tanh(u)^2), from u: once tanh rounds to 1, the action no longer holds the answer."""
    return 2 * (math.log(2) - jnp.abs(u) - jnp.log(1 + jnp.exp(-2 * jnp.abs(u))))

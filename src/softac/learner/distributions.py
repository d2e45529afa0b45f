"""Policy heads. Each offers weighted candidate actions, so every loss is one weighted sum."""

import math
import operator
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from softac.core.choices import ILLEGAL, Choices, gumbel
from softac.core.gaussians import Gaussians
from softac.core.heads import PolicyHead


class Candidates(NamedTuple):
    action: Array  # (candidates, batch, features)
    log_probs: tuple[Array, ...]  # (candidates, batch) for each kind: continuous, then discrete
    weight: Array  # (candidates, batch), summing to 1 over the candidates
    most_discrete_entropy: Array | float = 0.0  # what the masks allow, on average

    def expectation(self, values: Array) -> Array:
        """The mean of `values` under the policy, for each row of the batch."""
        return jnp.sum(self.weight * values, axis=0)

    def entropy_cost(self, alpha: Array) -> Array:
        """Alpha times log pi, where each kind of action has an alpha of its own."""
        return reduce(operator.add, (alpha[kind] * log for kind, log in enumerate(self.log_probs)))

    def entropy(self) -> Array:
        """The batch's mean, for each kind."""
        return jnp.stack([-jnp.mean(self.expectation(log_prob)) for log_prob in self.log_probs])


def offer(
    head: PolicyHead, output: Array, legal: Array | None, noise: Array, *, every_option: bool
) -> Candidates:
    """The candidates of any head. Discrete options are all tried, or else one draw stands in."""
    gaussians = head.gaussians
    squashed = squashed_gaussian if gaussians.components == 1 else squashed_mixture
    if not head.choices.total:
        return squashed(gaussians, output, noise)
    noise, option_noise = jnp.split(noise, [gaussians.components * gaussians.actions], axis=1)
    picks = categorical(head.choices, head.logits(output), legal, option_noise, every_option)
    if not gaussians.actions:
        return picks

    count, batch = picks.weight.shape
    given = head.given(output, picks.action).reshape(count * batch, -1)
    amounts = squashed(gaussians, given, jnp.tile(noise, (count, 1)))

    def spread(array: Array) -> Array:
        return jnp.concatenate([array] * gaussians.components)

    action = amounts.action.reshape(-1, batch, gaussians.actions)
    return picks._replace(
        action=jnp.concatenate([action, spread(picks.action)], axis=-1),
        log_probs=(amounts.log_probs[0].reshape(-1, batch), spread(picks.log_probs[0])),
        weight=amounts.weight.reshape(-1, batch) * spread(picks.weight),
    )


def categorical(
    choices: Choices, logits: Array, legal: Array | None, noise: Array, every_option: bool
) -> Candidates:
    """One joint draw, and then each option of each branch with the other branches held.

    So the cost is the sum of the branches' sizes, not their product, and the gradient is unbiased.
    """
    legal = jnp.ones_like(logits, bool) if legal is None else legal
    logits = jnp.where(legal, logits, ILLEGAL)
    by_branch = jax.nn.log_softmax(choices.by_branch(jnp, logits, 2 * ILLEGAL))
    log_shares = by_branch[:, choices.branch, choices.pick]
    shares = jnp.exp(log_shares)
    # The score's own gradient has mean zero, so it would add only noise.
    log_p = jax.lax.stop_gradient(jnp.where(legal, log_shares, 0))
    p = jax.lax.stop_gradient(shares)
    entropies = -choices.by_branch(jnp, p * log_p, 0.0).sum(axis=-1)
    entropy = entropies.sum(axis=-1, keepdims=True)
    legal_counts = choices.by_branch(jnp, legal.astype(logits.dtype), 0.0).sum(axis=-1)
    most = jnp.log(jnp.maximum(legal_counts, 1)).sum() / len(logits)

    drawn = choices.one_hot(jnp, choices.best(jnp, logits + gumbel(jnp, noise), legal))[None]
    if not every_option:
        return Candidates(drawn, (-entropy.T,), jnp.ones_like(entropy.T), most)
    same_branch = (choices.branch[:, None] == choices.branch[None])[:, None]
    action = jnp.where(same_branch, jnp.eye(choices.total, dtype=drawn.dtype)[:, None], drawn)
    log_prob = log_p - (entropy - entropies[:, choices.branch])  # the other branches' mean
    # Worth p / branches, but with the whole gradient of p.
    weight = shares - (1 - 1 / len(choices.sizes)) * p
    return Candidates(action, (log_prob.T,), weight.T, most)


def squashed_gaussian(gaussians: Gaussians, output: Array, noise: Array) -> Candidates:
    """One reparameterised sample, a = tanh(mean + std * noise), with its log-probability."""
    log_std = gaussians.log_stds(jnp, output)
    u = gaussians.means(output) + jnp.exp(log_std) * noise
    log_prob = jnp.sum(_log_normal(noise, log_std) - _log_tanh_slope(u), axis=-1)[None]
    return Candidates(jnp.tanh(u)[None], (log_prob,), jnp.ones_like(log_prob))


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
    return Candidates(jnp.tanh(u), (log_prob,), jnp.exp(log_weight))


def _log_normal(score: Array, log_std: Array) -> Array:
    return -0.5 * score**2 - log_std - 0.5 * math.log(2 * math.pi)


def _log_tanh_slope(u: Array) -> Array:
    """log(1 - tanh(u)^2), from u: once tanh rounds to 1, the action no longer holds the answer."""
    return 2 * (math.log(2) - jnp.abs(u) - jnp.log(1 + jnp.exp(-2 * jnp.abs(u))))

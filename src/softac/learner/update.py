"""Soft Actor-Critic: three losses and one step. docs/algorithm.md has the equations."""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from jax import Array

from softac.core.networks import Params
from softac.core.types import Batch, Noise
from softac.learner.headroom import measure_fit
from softac.learner.model import Model
from softac.learner.state import Metrics, State
from softac.learner.values import Atoms, lowest

ACTOR_METRICS = ("actor_loss", "entropy")


def soft_target(model: Model, state: State, batch: Batch, noise: Array) -> tuple[Atoms, Array]:
    """y = r + discount * (min Q_target(s', a') - alpha log pi(a'|s')), and the mean of that Q."""
    alpha = model.temperature.alpha(state)
    policy = model.policy(state.actor.params, batch.next_observation, noise)
    outputs = model.critics(state.target_critics, batch.next_observation, policy.action)
    q, weight = lowest(model.head, outputs)
    weight = weight * policy.weight[..., None]
    v = q - alpha * policy.log_prob[..., None]
    y = batch.reward[None, :, None] + batch.discount[None, :, None] * v
    return Atoms(y, weight), Atoms(q, weight).mean()


def critic_loss(critics: Params, model: Model, batch: Batch, target: Atoms) -> Array:
    """The sum over the critics of each one's distance from the target."""
    outputs = model.critics(critics, batch.observation, batch.action)
    return jnp.sum(jnp.mean(model.head.loss(outputs, target), axis=-1))


def actor_loss(
    actor: Params, model: Model, state: State, batch: Batch, noise: Array
) -> tuple[Array, Array]:
    """E[alpha log pi(a|s) - min Q(s, a)], and the policy's entropy."""
    alpha = model.temperature.alpha(state)
    policy = model.policy(actor, batch.observation, noise)
    outputs = model.critics(state.critics.params, batch.observation, policy.action)
    q = jnp.min(model.head.mean(outputs), axis=0)
    return policy.expectation(alpha * policy.log_prob - q), policy.expectation(-policy.log_prob)


def temperature_loss(log_alpha: Array, model: Model, entropy: Array) -> Array:
    """-log alpha * (target entropy - entropy): alpha rises while entropy falls short."""
    return -log_alpha * model.temperature.shortfall(entropy)


def evaluate_policy(
    model: Model, state: State, batch: Batch, noise: Array
) -> tuple[State, Metrics]:
    """Move the critics toward the soft target, and the target critics toward them."""
    target, next_q = soft_target(model, state, batch, noise)
    loss, gradients = jax.value_and_grad(critic_loss)(state.critics.params, model, batch, target)
    critics = model.network_optimiser.step(state.critics, gradients, state.updates)
    targets = optax.incremental_update(critics.params, state.target_critics, model.config.tau)
    fit = measure_fit(model.head.limit, target, batch.discount, next_q)
    metrics = {"critic_loss": loss, "target_q": jnp.mean(target.mean()), **fit}
    return state._replace(critics=critics, target_critics=targets), metrics


def improve_policy(model: Model, state: State, batch: Batch, noise: Array) -> tuple[State, Metrics]:
    """Move the actor toward exp(Q / alpha), and alpha toward the target entropy."""
    (loss, entropy), gradients = jax.value_and_grad(actor_loss, has_aux=True)(
        state.actor.params, model, state, batch, noise
    )
    actor = model.network_optimiser.step(state.actor, gradients, state.updates)
    gradient = jax.grad(temperature_loss)(state.log_temperature.params, model, entropy)
    log_alpha = model.temperature_optimiser.step(state.log_temperature, gradient, state.updates)
    metrics = {"actor_loss": loss, "entropy": entropy}
    return state._replace(actor=actor, log_temperature=log_alpha), metrics


def update(model: Model, state: State, batch: Batch, noise: Noise) -> tuple[State, Metrics]:
    """One step. The actor's metrics are zero on the steps that it sits out."""
    state, critic_metrics = evaluate_policy(model, state, batch, noise.next_action)
    improve = partial(improve_policy, model, state, batch, noise.action)
    if model.config.actor_delay == 1:  # a branch would keep XLA from overlapping the two halves
        state, actor_metrics = improve()
    else:
        idle = dict.fromkeys(ACTOR_METRICS, jnp.float32(0))
        due = state.updates % model.config.actor_delay == 0
        state, actor_metrics = jax.lax.cond(due, improve, lambda: (state, idle))
    return state._replace(updates=state.updates + 1), critic_metrics | actor_metrics

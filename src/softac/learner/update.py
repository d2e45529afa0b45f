"""Soft Actor-Critic: three losses and one step. docs/algorithm.md has the equations."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from softac.core.layers import Params
from softac.core.types import Batch
from softac.learner.bootstrap import make_bootstrap, soft_value
from softac.learner.headroom import measure_fit
from softac.learner.model import Model
from softac.learner.noise import Noise
from softac.learner.state import Metrics, State

type Loss = tuple[Array, tuple[Params, Metrics]]  # with the network's running statistics


def critic_loss(critics: Params, model: Model, state: State, batch: Batch, noise: Noise) -> Loss:
    """Each critic's distance from y = r + discount * (Q(s', a') - alpha log pi(a'|s'))."""
    policy, _ = model.policy(state.actor.params, batch.next_observation, noise.next_action)
    outputs, statistics, next_q = make_bootstrap(model).predict(
        critics, state, batch, policy, noise
    )
    next_v = soft_value(next_q, policy, model.temperature.alpha(state))
    y = jax.lax.stop_gradient(next_v.times(batch.discount).plus(batch.reward))
    loss = jnp.mean(batch.weight * jnp.sum(model.head.loss(outputs, y), axis=0))

    metrics = {
        "critic_loss": loss,
        "target_q": jnp.mean(y.mean()),
        "td_errors": jnp.mean(model.head.atoms(outputs).mean(), axis=0) - y.mean(),
        **measure_fit(model.head.limit, y, batch.discount, policy.expectation(next_q.mean())),
    }
    return loss, (statistics, metrics)


def actor_loss(actor: Params, model: Model, state: State, batch: Batch, noise: Noise) -> Loss:
    """E[alpha log pi(a|s) - Q(s, a)]: the divergence from exp(Q / alpha), up to a constant."""
    policy, statistics = model.policy(actor, batch.observation, noise.action, training=True)
    critics = state.critics.params
    outputs, _ = model.critics(critics, batch.observation, policy.action, noise.actor_dropout)
    alpha = model.temperature.alpha(state)
    loss = jnp.mean(policy.expectation(policy.entropy_cost(alpha) - model.actor_q(outputs)))
    shortfall = model.temperature.shortfall(policy)
    metrics = {"actor_loss": loss, "entropy": policy.entropy(), "shortfall": shortfall}
    return loss, (statistics, metrics)


def temperature_loss(log_alpha: Array, model: Model, shortfall: Array) -> Array:
    """-alpha * (target entropy - entropy): alpha rises while entropy falls short."""
    return -jnp.sum(model.temperature.multiplier(log_alpha) * shortfall)


def evaluate_policy(
    model: Model, state: State, batch: Batch, noise: Noise
) -> tuple[State, Batch, Metrics]:
    """Step the critics and the encoders, and let the bootstrap follow. The batch is encoded."""

    def loss(critics: Params, encoders: list[Params]) -> tuple[Array, Any]:
        seen = model.see(encoders, batch, noise.shifts)
        value, (statistics, metrics) = critic_loss(critics, model, state, seen, noise)
        return value, (seen, statistics, metrics)

    gradient_of = jax.grad(loss, argnums=(0, 1), has_aux=True)
    gradients, (seen, statistics, metrics) = gradient_of(
        state.critics.params, state.encoders.params
    )
    state = state._replace(
        critics=model.optimiser.step_network(
            state.critics, gradients[0], statistics, state.updates
        ),
        encoders=model.optimiser.step(state.encoders, gradients[1], state.updates),
    )
    bootstrap = make_bootstrap(model).follow(state, seen, noise)
    return state._replace(bootstrap=bootstrap), seen, metrics


def improve_policy(model: Model, state: State, batch: Batch, noise: Noise) -> tuple[State, Metrics]:
    """Step the actor, then the temperature."""
    gradient_of = jax.grad(actor_loss, has_aux=True)
    gradients, (statistics, metrics) = gradient_of(state.actor.params, model, state, batch, noise)
    actor = model.optimiser.step_network(state.actor, gradients, statistics, state.updates)
    shortfall = metrics.pop("shortfall")
    gradient = jax.grad(temperature_loss)(state.log_temperature.params, model, shortfall)
    log_temperature = model.optimiser.step(state.log_temperature, gradient, state.updates)
    return state._replace(actor=actor, log_temperature=log_temperature), metrics


def update(model: Model, state: State, batch: Batch, noise: Noise) -> tuple[State, Metrics]:
    """One step. The actor's metrics are zero on the steps that it sits out."""
    state, batch, critic_metrics = evaluate_policy(model, state, batch, noise)
    improve = partial(improve_policy, model, state, batch, noise)
    if model.config.actor_delay == 1:  # a branch would keep XLA from overlapping the two halves
        state, actor_metrics = improve()
    else:
        idle = {
            "actor_loss": jnp.float32(0),
            "entropy": jnp.zeros_like(state.log_temperature.params),
        }
        due = state.updates % model.config.actor_delay == 0
        state, actor_metrics = jax.lax.cond(due, improve, lambda: (state, idle))
    return state._replace(updates=state.updates + 1), critic_metrics | actor_metrics

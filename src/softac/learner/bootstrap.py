"""Where the next value comes from.

Each bootstrap gives the current and next predictions together, since batch-normalised critics
must see both in one pass.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jax import Array

from softac.core.layers import BATCH_NORMS, Params
from softac.core.types import Batch
from softac.learner.distributions import Candidates
from softac.learner.model import Model
from softac.learner.noise import Noise
from softac.learner.optimiser import Trained, start_training
from softac.learner.state import State
from softac.learner.values import Atoms


class Predictions(NamedTuple):
    outputs: Array  # of the critics being trained, at (s, a)
    statistics: Params
    next_q: Atoms  # at s' and each candidate action


class Bootstrap(Protocol):
    def start(self, critics: Params, value_network: Params) -> Any:
        """`State.bootstrap` at the outset."""

    def predict(
        self, critics: Params, state: State, batch: Batch, next_policy: Candidates, noise: Noise
    ) -> Predictions: ...

    def follow(self, state: State, batch: Batch, noise: Noise) -> Any:
        """`State.bootstrap` after the critics' step."""


def make_bootstrap(model: Model) -> Bootstrap:
    bootstraps: dict[str, Bootstrap] = {
        "target_critics": TargetCritics(model),
        "value_network": ValueNetwork(model),
        "joint": JointPass(model),
    }
    return bootstraps[model.config.bootstrap]


@dataclass(frozen=True)
class TargetCritics:
    """Slow copies of the critics."""

    model: Model

    def start(self, critics: Params, value_network: Params) -> Params:
        return critics

    def predict(
        self, critics: Params, state: State, batch: Batch, next_policy: Candidates, noise: Noise
    ) -> Predictions:
        model, targets = self.model, _subset(self.model, state.bootstrap, noise)
        if model.config.critic_norm in BATCH_NORMS:
            outputs, _, statistics = _joint(
                model, critics, batch, next_policy, noise.current_dropout
            )
            _, next_outputs, _ = _joint(model, targets, batch, next_policy, noise.next_dropout)
        else:
            outputs, statistics = _current(model, critics, batch, noise)
            next_pairs = batch.next_observation, next_policy.action
            next_outputs, _ = model.critics(targets, *next_pairs, noise.next_dropout)
        return Predictions(outputs, statistics, model.target_q(next_outputs))

    def follow(self, state: State, batch: Batch, noise: Noise) -> Params:
        return _toward(state.bootstrap, state.critics.params, self.model.config.tau)


@dataclass(frozen=True)
class JointPass:
    """CrossQ's: the critics' own predictions, from the pass that trains them."""

    model: Model

    def start(self, critics: Params, value_network: Params) -> None:
        return None

    def predict(
        self, critics: Params, state: State, batch: Batch, next_policy: Candidates, noise: Noise
    ) -> Predictions:
        model, seeds = self.model, noise.current_dropout
        outputs, next_outputs, statistics = _joint(model, critics, batch, next_policy, seeds)
        return Predictions(outputs, statistics, model.target_q(_subset(model, next_outputs, noise)))

    def follow(self, state: State, batch: Batch, noise: Noise) -> None:
        return None


class Values(NamedTuple):
    online: Trained[Params]
    target: Params


@dataclass(frozen=True)
class ValueNetwork:
    """The first paper's: a slow copy of a network that regresses on the soft value."""

    model: Model

    def start(self, critics: Params, value_network: Params) -> Values:
        return Values(start_training(value_network), value_network)

    def predict(
        self, critics: Params, state: State, batch: Batch, next_policy: Candidates, noise: Noise
    ) -> Predictions:
        model = self.model
        output, _ = model.ensemble(
            state.bootstrap.target, batch.next_observation, None, training=False
        )
        v = model.head.atoms(jnp.repeat(output, len(next_policy.weight), axis=0))
        # V already holds the entropy bonus that the backup will add, so take it out.
        next_q = v.plus(next_policy.entropy_cost(model.temperature.alpha(state)))
        return Predictions(*_current(model, critics, batch, noise), next_q)

    def follow(self, state: State, batch: Batch, noise: Noise) -> Values:
        model, (online, target) = self.model, state.bootstrap
        policy, _ = model.policy(state.actor.params, batch.observation, noise.action)
        critics = _subset(model, state.critics.params, noise)
        outputs, _ = model.critics(critics, batch.observation, policy.action, noise.next_dropout)
        v = soft_value(model.target_q(outputs), policy, model.temperature.alpha(state))

        def loss(params: Params) -> tuple[Array, Params]:
            output, statistics = model.ensemble(params, batch.observation, None, training=True)
            return jnp.mean(model.head.loss(output, v)), statistics

        gradients, statistics = jax.grad(loss, has_aux=True)(online.params)
        online = model.optimiser.step_network(online, gradients, statistics, state.updates)
        return Values(online, _toward(target, online.params, model.config.tau))


def soft_value(q: Atoms, policy: Candidates, alpha: Array) -> Atoms:
    """V(s) = E[Q(s, a) - alpha log pi(a|s)], over the policy's candidates."""
    return q.plus(-policy.entropy_cost(alpha)).mix(policy.weight)


def _current(model: Model, critics: Params, batch: Batch, noise: Noise) -> tuple[Array, Params]:
    pairs = batch.observation, batch.action
    return model.critics(critics, *pairs, noise.current_dropout, training=True)


def _joint(
    model: Model, critics: Params, batch: Batch, next_policy: Candidates, dropout_seeds: Array
) -> tuple[Array, Array, Params]:
    """Outputs at (s, a) and at (s', a'), normalised as one batch; and the statistics."""
    observation = jnp.stack(
        [batch.observation] + [batch.next_observation] * len(next_policy.action)
    )
    action = jnp.concatenate([batch.action[None], next_policy.action])
    outputs, statistics = model.critics(critics, observation, action, dropout_seeds, training=True)
    return outputs[:, 0], outputs[:, 1:], statistics


def _subset[Tree](model: Model, ensemble: Tree, noise: Noise) -> Tree:
    size = model.config.target_subset
    if size is None:
        return ensemble
    subset: Tree = jax.tree.map(lambda array: array[noise.members[:size]], ensemble)
    return subset


def _toward(target: Params, online: Params, tau: float) -> Params:
    moved: Params = optax.incremental_update(online, target, tau)
    return moved

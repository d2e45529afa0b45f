"""Adam, with a rate that follows the update counter."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from softac.core.config import Config
from softac.core.layers import Params, project


class Trained[Tree](NamedTuple):
    params: Tree
    moments: optax.OptState


def start_training[Tree](params: Tree) -> Trained[Tree]:
    return Trained(params, optax.scale_by_adam().init(params))


class Optimiser:
    def __init__(self, config: Config) -> None:
        self._config = config
        first, share, updates = (
            config.learning_rate,
            config.learning_rate_decay,
            config.schedule_updates,
        )
        self.rate: optax.Schedule = (
            optax.cosine_decay_schedule(first, updates, share)
            if config.learning_rate_schedule == "cosine"
            else optax.linear_schedule(first, first * share, updates)
        )

    def step[Tree](
        self,
        old: Trained[Tree],
        gradients: Tree,
        updates: Array,
        beta1: float = 0.9,
        decay: float = 0,
    ) -> Trained[Tree]:
        directions, moments = optax.scale_by_adam(b1=beta1).update(gradients, old.moments)
        rate = self.rate(updates)
        kept = 1 - rate * decay if decay else 1
        params = jax.tree.map(
            lambda p, direction: kept * p - rate * direction, old.params, directions
        )
        return Trained(params, moments)

    def step_network(
        self, old: Trained[Params], gradients: Params, statistics: Params, updates: Array
    ) -> Trained[Params]:
        """A step, then the new running statistics, then the projection."""
        config = self._config
        params, moments = self.step(old, gradients, updates, config.adam_beta1, config.weight_decay)
        params = [layer | measured for layer, measured in zip(params, statistics, strict=True)]
        return Trained(project(jnp, config.project_weights, params), moments)

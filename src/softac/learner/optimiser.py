"""Adam, with a rate that follows the update counter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import jax
import optax
from jax import Array

Tree = TypeVar("Tree")

_ADAM = optax.scale_by_adam()


class Trained(NamedTuple, Generic[Tree]):
    params: Tree
    moments: optax.OptState


def start_training(params: Tree) -> Trained[Tree]:
    return Trained(params, _ADAM.init(params))


@dataclass(frozen=True)
class Optimiser(Generic[Tree]):
    rate: optax.Schedule
    constrain: Callable[[Tree], Tree] = lambda params: params

    def step(self, trained: Trained[Tree], gradients: Tree, updates: Array) -> Trained[Tree]:
        directions, moments = _ADAM.update(gradients, trained.moments)
        rate = self.rate(updates)
        params = jax.tree.map(lambda old, step: old - rate * step, trained.params, directions)
        return Trained(self.constrain(params), moments)

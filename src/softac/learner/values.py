"""Value heads: what a critic's output means. A scalar is a distribution with one atom."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from softac.core.config import Config
from softac.core.scaling import VALUE_LIMIT


class Atoms(NamedTuple):
    """Distributions over values. The last axis of both arrays counts atoms."""

    value: Array
    weight: Array

    def mean(self) -> Array:
        return jnp.sum(self.value * self.weight, axis=-1)

    def plus(self, amount: Array) -> Atoms:
        return Atoms(self.value + amount[..., None], self.weight)

    def times(self, factor: Array) -> Atoms:
        return Atoms(self.value * factor[..., None], self.weight)

    def mix(self, shares: Array) -> Atoms:
        """The mixture, with these shares, of the distributions along the first axis."""
        weight = self.weight * shares[..., None]
        return Atoms(jnp.concatenate(self.value, axis=-1), jnp.concatenate(weight, axis=-1))


class ValueHead(Protocol):
    @property
    def outputs(self) -> int:
        """The width of a critic's last layer."""

    @property
    def limit(self) -> float:
        """The largest magnitude that the head can express."""

    def atoms(self, output: Array) -> Atoms: ...

    def loss(self, output: Array, target: Atoms) -> Array:
        """(ensemble, batch) losses, from (ensemble, batch, outputs) and (batch, atoms)."""


def make_head(config: Config) -> ValueHead:
    heads: dict[str, ValueHead] = {
        "scalar": Scalar(),
        "quantile": Quantile(config.quantiles),
        "categorical": Categorical(config.bins),
    }
    return heads[config.critic]


@dataclass(frozen=True)
class Scalar:
    outputs: int = 1
    limit: float = math.inf

    def atoms(self, output: Array) -> Atoms:
        return Atoms(output, jnp.ones_like(output))

    def loss(self, output: Array, target: Atoms) -> Array:
        return 0.5 * (output[..., 0] - target.mean()[None]) ** 2


@dataclass(frozen=True)
class Quantile:
    """Equally likely values, each trained toward its quantile by a Huber loss."""

    outputs: int
    limit: float = math.inf

    def atoms(self, output: Array) -> Atoms:
        return Atoms(output, jnp.full_like(output, 1 / self.outputs))

    def loss(self, output: Array, target: Atoms) -> Array:
        levels = (
            jnp.arange(self.outputs, dtype=output.dtype)[None, None, :, None] + 0.5
        ) / self.outputs
        error = target.value[None, :, None] - output[..., None]
        slope = jax.lax.stop_gradient(jnp.clip(error, -1, 1))
        huber = slope * (error - slope / 2)
        lean = jnp.where(error < 0, 1 - levels, levels)
        return jnp.mean(jnp.sum(target.weight[None, :, None] * lean * huber, axis=-1), axis=-1)


@dataclass(frozen=True)
class Categorical:
    """Logits for evenly spaced values, trained by cross-entropy."""

    outputs: int
    limit: float = VALUE_LIMIT

    def atoms(self, output: Array) -> Atoms:
        support = jnp.linspace(-self.limit, self.limit, self.outputs, dtype=output.dtype)
        return Atoms(jnp.broadcast_to(support, output.shape), jax.nn.softmax(output))

    def loss(self, output: Array, target: Atoms) -> Array:
        return -jnp.sum(self.project(target)[None] * jax.nn.log_softmax(output), axis=-1)

    def project(self, target: Atoms) -> Array:
        """(batch, bins) probabilities: each atom is split between the two bins around it."""
        last = self.outputs - 1
        position = jnp.clip((target.value / self.limit + 1) * (last / 2), 0, last)
        # A GPU adds scattered values in no fixed order, so one seed would give many runs.
        shares: Array = jax.lax.platform_dependent(
            position, target.weight, cpu=self.scattered, default=self.summed
        )
        return shares

    def summed(self, position: Array, weight: Array) -> Array:
        distance = jnp.abs(position[..., None] - jnp.arange(self.outputs)[None, None])
        return jnp.sum(weight[..., None] * jnp.maximum(1 - distance, 0), axis=1)

    def scattered(self, position: Array, weight: Array) -> Array:
        """The same, at a cost that is linear in the bins."""
        batch = len(position)
        below = jnp.minimum(position.astype(jnp.int32), self.outputs - 2)
        upper_weight = weight * (position - below)
        index = below + self.outputs * jnp.arange(batch, dtype=jnp.int32)[:, None]

        def scatter(weight: Array) -> Array:
            slots = jnp.zeros(batch * self.outputs, weight.dtype).at[index.ravel()]
            return slots.add(weight.ravel(), wrap_negative_indices=False)

        flat = scatter(weight - upper_weight) + jnp.roll(scatter(upper_weight), 1)
        return flat.reshape(batch, self.outputs)

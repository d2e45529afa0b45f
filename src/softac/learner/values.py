"""Value heads: what a critic's output means. A scalar is a distribution with one atom."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from softac.core.scaling import VALUE_LIMIT


class Atoms(NamedTuple):
    """A distribution for each transition. Both arrays are (candidates, batch, atoms)."""

    value: Array
    weight: Array

    def mean(self) -> Array:
        return jnp.sum(self.value * self.weight, axis=(0, -1))


class ValueHead(Protocol):
    @property
    def outputs(self) -> int:
        """The width of a critic's last layer."""

    @property
    def limit(self) -> float:
        """The largest magnitude that the head can express."""

    def atoms(self, output: Array) -> Atoms: ...

    def mean(self, output: Array) -> Array: ...

    def loss(self, output: Array, target: Atoms) -> Array:
        """(ensemble, batch) losses, from (ensemble, batch, outputs)."""


@dataclass(frozen=True)
class Scalar:
    outputs: int = 1
    limit: float = float("inf")

    def atoms(self, output: Array) -> Atoms:
        return Atoms(output, jnp.ones_like(output))

    def mean(self, output: Array) -> Array:
        return output[..., 0]

    def loss(self, output: Array, target: Atoms) -> Array:
        return 0.5 * (self.mean(output) - target.mean()[None]) ** 2


@dataclass(frozen=True)
class Categorical:
    """Logits for evenly spaced values, trained by cross-entropy."""

    outputs: int
    limit: float = VALUE_LIMIT

    def atoms(self, output: Array) -> Atoms:
        support = jnp.linspace(-self.limit, self.limit, self.outputs, dtype=output.dtype)
        return Atoms(jnp.broadcast_to(support, output.shape), jax.nn.softmax(output))

    def mean(self, output: Array) -> Array:
        atoms = self.atoms(output)
        return jnp.sum(atoms.value * atoms.weight, axis=-1)

    def loss(self, output: Array, target: Atoms) -> Array:
        return -jnp.sum(self.project(target)[None] * jax.nn.log_softmax(output), axis=-1)

    def project(self, target: Atoms) -> Array:
        """(batch, bins) probabilities: each atom is split between the two bins around it."""
        batch, last = target.value.shape[1], self.outputs - 1
        position = jnp.clip((target.value / self.limit + 1) * (last / 2), 0, last)
        below = jnp.minimum(position.astype(jnp.int32), last - 1)
        upper_weight = target.weight * (position - below)
        index = below + self.outputs * jnp.arange(batch, dtype=jnp.int32)[None, :, None]

        def scatter(weight: Array) -> Array:
            slots = jnp.zeros(batch * self.outputs, weight.dtype).at[index.ravel()]
            return slots.add(weight.ravel(), wrap_negative_indices=False)

        flat = scatter(target.weight - upper_weight) + jnp.roll(scatter(upper_weight), 1)
        return flat.reshape(batch, self.outputs)


def lowest(head: ValueHead, outputs: Array) -> Atoms:
    """For each input, the prediction of the critic whose mean is lower."""
    first, second = head.mean(outputs)
    return head.atoms(jnp.where((first <= second)[..., None], outputs[0], outputs[1]))

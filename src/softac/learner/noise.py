"""An update's randomness. It is drawn outside the update, where that costs least."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from softac.core.config import Config
from softac.core.types import Array


class Noise(NamedTuple):
    action: Array  # standard normal, (batch, components * action)
    next_action: Array
    members: Array  # the critics in a random order
    current_dropout: Array  # a seed for each critic
    next_dropout: Array
    actor_dropout: Array


def draw_noise(rng: np.random.Generator, config: Config, action_size: int) -> Noise:
    """For a whole chunk: the first axis of each array counts updates."""
    updates, critics = config.chunk_size, config.num_critics
    shape = (2, updates, config.batch_size, config.components * action_size)
    return Noise._make(
        [
            *rng.standard_normal(shape, dtype=np.float32),
            rng.random((updates, critics)).argsort().astype(np.int32),
            *rng.integers(2**32, size=(3, updates, critics), dtype=np.uint32),
        ]
    )


def dropout(rate: float, seed: Array, x: Array, layer: int) -> Array:
    """Zero a share `rate` of `x`, and scale up the rest.

    The mask is MurmurHash3's finaliser of a counter. XLA fuses that into the layer for almost
    nothing, where JAX's own generator would cost as much as the layer's matrix product.
    """
    start = seed + np.uint32(layer * 0x9E3779B9 % 2**32)
    bits = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape) + start
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return jnp.where(bits >= np.uint32(rate * 2**32), x * (1 / (1 - rate)), 0)

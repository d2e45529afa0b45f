"""An update's randomness. It is drawn outside the update, where that costs least."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from softac.core.config import Config
from softac.core.interface import Interface
from softac.core.types import Array


class Noise(NamedTuple):
    action: Array  # standard normal, (batch, draws)
    next_action: Array
    members: Array  # the critics in a random order
    current_dropout: Array  # a seed for each critic
    next_dropout: Array
    actor_dropout: Array
    shifts: Array  # uniform, (current and next, images, batch, down and across)


def draw_noise(rng: np.random.Generator, config: Config, interface: Interface) -> Noise:
    """For a whole chunk: the first axis of each array counts updates."""
    updates, critics = config.chunk_size, config.num_critics
    actions, images = interface.actions, len(interface.observations.images)
    draws = config.components * actions.box.size + 2 * actions.choices.total
    shape = (2, updates, config.batch_size, draws)
    return Noise._make(
        [
            *rng.standard_normal(shape, dtype=np.float32),
            rng.random((updates, critics)).argsort().astype(np.int32),
            *rng.integers(2**32, size=(3, updates, critics), dtype=np.uint32),
            rng.random((updates, 2, images, config.batch_size, 2), dtype=np.float32),
        ]
    )


def shift(share: float, frames: Array, draws: Array) -> Array:
    """Move each row's frames together by up to `share` of their sides, repeating the edges."""
    *_, height, width, _ = frames.shape
    down, across = int(share * height), int(share * width)
    if not (down or across):
        return frames
    padded = jnp.pad(frames, [(0, 0), (0, 0), (down, down), (across, across), (0, 0)], "edge")
    corners = (draws * np.array([[2 * down + 1, 2 * across + 1]])).astype(jnp.int32)

    def crop(padded: Array, corner: Array) -> Array:
        start = jnp.pad(corner, 1)
        return jax.lax.dynamic_slice(padded, start, frames.shape[1:])

    return jax.vmap(crop)(padded, corners)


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

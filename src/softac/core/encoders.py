"""From images to a few features each. The critics train the encoders, and the actor shares them.

A convolution is written as patches times a matrix. That runs on any array namespace, and inside
a loop on a CPU it is many times faster than XLA's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from softac.core.images import image_shape
from softac.core.layers import Layers, Mode, Params
from softac.core.leaves import Leaf
from softac.core.networks import ACTING, new_linear
from softac.core.observations import Observations
from softac.core.types import Array, Namespace, Observation


@dataclass(frozen=True)
class Encoder:
    layers: tuple[tuple[int, int, int], ...]  # channels, kernel, stride
    features: int

    def init(self, rng: np.random.Generator, space: Observations) -> list[Params]:
        """Parameters for each of the space's images."""
        encoders: list[Params] = [[] for _ in space.images]
        for leaf, params in zip(space.images, encoders, strict=True):
            net = Layers(np, params, "layer", ACTING, partial(new_linear, rng, "he"))
            self._run(net, leaf, np.zeros((1, space.history, *image_shape(leaf.shape))))
        return encoders

    def inputs(self, space: Observations) -> int:
        """The width of `see`."""
        return space.inputs + self.features * len(space.images)

    def see(
        self,
        xp: Namespace,
        space: Observations,
        encoders: Sequence[Params],
        observation: Observation,
        mode: Mode = ACTING,
    ) -> Array:
        """The images' features joined to the numbers', with all that the actor may see first."""
        if not space.images:
            return observation.numbers
        parts = [
            self._run(Layers(xp, params, "layer", mode), leaf, frames)
            for leaf, params, frames in zip(space.images, encoders, observation.images, strict=True)
        ]
        if space.inputs:
            parts.insert(len(space.visible.images), observation.numbers)
        return xp.concat(parts, axis=1)

    def _run(self, net: Layers, leaf: Leaf, frames: Array) -> Array:
        xp, (low,), (high,) = net.xp, leaf.low, leaf.high
        _, history, height, width, channels = frames.shape
        x = xp.permute_dims(frames, (0, 2, 3, 1, 4)).reshape(-1, height, width, history * channels)
        for index, (channels, kernel, stride) in enumerate(self.layers):
            patches = _patches(xp, x, min(kernel, *x.shape[1:3]), stride)
            if index == 0:  # only now, since bytes are cheaper to move than floats
                patches = (patches.astype(xp.float32) - (low + high) / 2) * (2 / (high - low))
            _, height, width, inputs = patches.shape
            x = net.relu(net.linear(patches.reshape(-1, inputs), channels))
            x = x.reshape(-1, height, width, channels)
        x = x.reshape(-1, height * width * channels)
        return xp.tanh(net.norm(net.linear(x, self.features)))


def _patches(xp: Namespace, x: Array, kernel: int, stride: int) -> Array:
    """(batch, rows, columns, kernel * kernel * channels), with no padding."""
    _, height, width, channels = x.shape
    rows, columns = (height - kernel) // stride + 1, (width - kernel) // stride + 1
    if kernel == stride:  # tiles need only a reshape, which is five times faster
        tiles = x[:, : rows * kernel, : columns * kernel]
        tiles = tiles.reshape(-1, kernel, columns, kernel * channels)
        return xp.permute_dims(tiles, (0, 2, 1, 3)).reshape(-1, rows, columns, kernel**2 * channels)
    down, across = (rows - 1) * stride + 1, (columns - 1) * stride + 1
    corners = [(top, left) for top in range(kernel) for left in range(kernel)]
    views = [x[:, i : i + down : stride, j : j + across : stride] for i, j in corners]
    return xp.concat(views, axis=3)

"""Which arrays are images, and their layout."""

import math

from softac.core.leaves import Leaf
from softac.core.types import Array, Namespace

SHORTEST_SIDE = 16
MOST_CHANNELS = 64


def height_axis(shape: tuple[int, ...]) -> int:
    """The height and the width are the two neighbouring axes whose shorter one is longest."""
    return max(range(len(shape) - 1), key=lambda axis: min(shape[axis : axis + 2]))


def image_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """(height, width, channels), where every other axis counts as channels."""
    axis = height_axis(shape)
    return shape[axis], shape[axis + 1], math.prod(shape[:axis] + shape[axis + 2 :])


def is_image(shape: tuple[int, ...], dtype: str) -> bool:
    """A plain matrix of floats is more often a table than a picture."""
    if not (2 if dtype == "uint8" else 3) <= len(shape) <= 4:
        return False
    height, width, channels = image_shape(shape)
    return min(height, width) >= SHORTEST_SIDE and channels <= MOST_CHANNELS


def channels_last(xp: Namespace, leaf: Leaf, images: Array) -> Array:
    """(rows, height, width, channels), from one image or a batch in the leaf's own layout."""
    height, width, channels = image_shape(leaf.shape)
    before = math.prod(leaf.shape[: height_axis(leaf.shape)])
    planes = images.reshape(-1, before, height * width, channels // before)
    return xp.permute_dims(planes, (0, 2, 1, 3)).reshape(-1, height, width, channels)

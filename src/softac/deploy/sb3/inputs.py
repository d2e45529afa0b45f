"""From the inputs that softac makes of an observation to those that Stable-Baselines3 makes.

They differ in order and in scale, and the first layer's weights can take up both.
"""

from typing import NamedTuple

import numpy as np

from softac.core.leaves import Keys, Leaf
from softac.core.observations import Observations
from softac.core.scaling import OBSERVATION_CLIP, Standardiser
from softac.core.types import HostArray
from softac.deploy.sb3.normaliser import Normaliser

# softac clips every standardised number at the same place. A number that is to be clipped
# elsewhere is shrunk before, and grown again after. A power of two loses no digits on the way.
_NEVER_CLIPPED = 2.0**40


class Inputs(NamedTuple):
    standardiser: Standardiser | None
    sources: HostArray  # for each of softac's inputs, its place among the model's
    gains: HostArray  # and what to multiply it by

    def reweighted(self, weight: HostArray, power: int = 1) -> HostArray:
        """Weights for softac's inputs, raised to `power`, from those for the model's."""
        return np.asarray(weight[self.sources] * self.gains[:, None] ** power)


def match_inputs(space: Observations, order: list[Keys], normaliser: Normaliser | None) -> Inputs:
    """`order` is the model's order of the leaves."""
    leaves = {leaf.keys: leaf for leaf in space.leaves}
    ends = np.cumsum([_width(leaves[keys]) for keys in order])
    places = {
        k: np.arange(end - _width(leaves[k]), end) for k, end in zip(order, ends, strict=True)
    }
    in_row = sorted(space.leaves, key=lambda leaf: space.columns[leaf].start)
    sources = np.concatenate([places[leaf.keys] for leaf in in_row])
    gains = np.ones(len(sources))
    if normaliser is None or not normaliser.moments:
        return Inputs(None, sources, gains)

    mean, std = np.zeros(space.measured), np.ones(space.measured)
    gains[: space.measured] = _NEVER_CLIPPED
    for keys, moments in normaliser.moments.items():
        columns = space.columns[leaves[keys]]
        mean[columns], std[columns] = moments.mean.ravel(), moments.std.ravel()
        gains[columns] = min(normaliser.clip / OBSERVATION_CLIP, _NEVER_CLIPPED)
    inverse_std = 1 / (std * gains[: space.measured])
    return Inputs(Standardiser(mean[None], inverse_std[None]), sources, gains)


def _width(leaf: Leaf) -> int:
    return sum(leaf.option_counts) if leaf.kind == "options" else leaf.size

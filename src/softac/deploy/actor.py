"""An actor's weights, with all that is needed to run them on raw observations."""

from dataclasses import dataclass

from softac.core.gaussians import Gaussians
from softac.core.layers import Params
from softac.core.networks import Network
from softac.core.scaling import Standardiser, standardise
from softac.core.spaces import Interface
from softac.core.types import Array, Namespace


@dataclass(frozen=True, eq=False)
class Actor:
    interface: Interface
    standardiser: Standardiser | None
    network: Network
    params: Params
    gaussians: Gaussians
    env_name: str | None  # what it was trained on, if that was given by name

    def unit_actions(self, xp: Namespace, observations: Array, noise: Array | None) -> Array:
        """Actions in [-1, 1] for rows of raw observations; deterministic if there is no noise."""
        inputs = standardise(xp, self.standardiser, observations)
        output, _ = self.network.apply(xp, self.params, inputs)
        return xp.tanh(self.gaussians.choose(xp, output, noise))

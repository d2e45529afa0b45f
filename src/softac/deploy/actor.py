"""An actor's weights, with all that is needed to run them on raw observations."""

from dataclasses import dataclass

from softac.core.networks import Gaussian, Params, mlp
from softac.core.scaling import Standardiser, standardise
from softac.core.spaces import Interface
from softac.core.types import Array, Namespace


@dataclass(frozen=True, eq=False)
class Actor:
    interface: Interface
    standardiser: Standardiser | None
    params: Params
    gaussian: Gaussian
    env_name: str | None  # what it was trained on, if that was given by name

    def unit_actions(self, xp: Namespace, observations: Array, noise: Array | None) -> Array:
        """Actions in [-1, 1] for rows of raw observations. With no noise, the squashed mean."""
        output = mlp(xp, self.params, standardise(xp, self.standardiser, observations))
        if noise is None:
            return xp.tanh(self.gaussian.mean(output))
        return xp.tanh(self.gaussian.sample(xp, output, noise))

"""An actor's weights, with all that is needed to run them on raw observations."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from softac.core.encoders import Encoder
from softac.core.heads import PolicyHead
from softac.core.interface import Interface
from softac.core.layers import Params
from softac.core.networks import Network
from softac.core.scaling import Standardiser
from softac.core.types import Array, Namespace, Observation


class EnvName(NamedTuple):
    """How to build the env again, if it was given by name."""

    name: str | None = None
    kwargs: dict[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class Actor:
    interface: Interface  # without what only the critics see
    standardiser: Standardiser | None
    encoder: Encoder
    encoders: list[Params]  # one for each image
    network: Network
    params: Params
    head: PolicyHead
    env: EnvName

    def act(self, xp: Namespace, recent: Observation, noise: Array | None = None) -> Array:
        """A row of softac's for each history of observations; deterministic without noise."""
        space, features, legal = self.interface.observations, None, None
        if space.width:
            features = space.features(xp, self.standardiser, recent.numbers)
        if space.mask:
            legal = space.legal(recent.numbers[:, -1])
        inputs = self.encoder.see(xp, space, self.encoders, Observation(features, recent.images))
        output, _ = self.network.apply(xp, self.params, inputs)
        return self.head.choose(xp, output, legal, noise)

"""The two sources of alpha. Both give it in the critics' units."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.learner.state import State


@dataclass(frozen=True)
class LearnedTemperature:
    target_entropy: float

    def alpha(self, state: State) -> Array:
        # Headroom must shrink the entropy bonus with the rewards, or no amount would be enough.
        return jnp.exp(state.log_temperature.params) / state.headroom

    def shortfall(self, entropy: Array) -> Array:
        return self.target_entropy - entropy


@dataclass(frozen=True)
class FixedTemperature:
    in_env_units: float

    def alpha(self, state: State) -> Array:
        return self.in_env_units / state.reward_scale

    def shortfall(self, entropy: Array) -> Array:
        return jnp.zeros_like(entropy)


def make_temperature(config: Config, action_size: int) -> LearnedTemperature | FixedTemperature:
    if config.temperature != "auto":
        return FixedTemperature(config.temperature)
    target, source = config.target_entropy, "target_entropy"
    if target == "auto":
        target, source = config.entropy_per_action * action_size, "entropy_per_action"
    most = action_size * math.log(2)
    if target >= most:
        raise SoftacError(
            f"A target entropy of {target:g} cannot be met: uniform actions have {most:.3g}, "
            f"the most there can be. Lower {source}."
        )
    return LearnedTemperature(target)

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
    loss_on_log: bool

    def alpha(self, state: State) -> Array:
        # Headroom must shrink the entropy bonus with the rewards, or no amount would be enough.
        return jnp.exp(state.log_temperature.params) / state.headroom

    def multiplier(self, log_alpha: Array) -> Array:
        """Alpha or its logarithm: the same optimum, approached at different speeds."""
        return log_alpha if self.loss_on_log else jnp.exp(log_alpha)

    def shortfall(self, entropy: Array) -> Array:
        return self.target_entropy - entropy


@dataclass(frozen=True)
class FixedTemperature:
    in_env_units: float

    def alpha(self, state: State) -> Array:
        return self.in_env_units / state.value_unit

    def multiplier(self, log_alpha: Array) -> Array:
        return log_alpha

    def shortfall(self, entropy: Array) -> Array:
        return jnp.zeros_like(entropy)


def make_temperature(config: Config, action_size: int) -> LearnedTemperature | FixedTemperature:
    if config.temperature != "auto":
        return FixedTemperature(config.temperature / config.reward_scale)
    target, source = config.target_entropy, "target_entropy"
    if target == "auto":
        target, source = config.entropy_per_action * action_size, "entropy_per_action"
    most = action_size * math.log(2)
    if target >= most:
        raise SoftacError(
            f"A target entropy of {target:g} cannot be met: uniform actions have {most:.3g}, "
            f"the most there can be. Lower {source}."
        )
    return LearnedTemperature(target, loss_on_log=config.temperature_loss == "log_alpha")

"""The two sources of alpha. Both give it in the critics' units, for each kind of action."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from softac.core.actions import Actions
from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.learner.distributions import Candidates
from softac.learner.state import State


class Target(NamedTuple):
    """An entropy: so many nats, plus a share of the most that the legal options allow."""

    nats: float = 0.0
    share: float = 0.0


@dataclass(frozen=True)
class LearnedTemperature:
    targets: tuple[Target, ...]
    loss_on_log: bool

    def alpha(self, state: State) -> Array:
        # Headroom must shrink the entropy bonus with the rewards, or no amount would be enough.
        return jnp.exp(state.log_temperature.params) / state.headroom

    def multiplier(self, log_alpha: Array) -> Array:
        """Alpha or its logarithm: the same optimum, approached at different speeds."""
        return log_alpha if self.loss_on_log else jnp.exp(log_alpha)

    def shortfall(self, policy: Candidates) -> Array:
        entropy = policy.entropy()
        nats, share = jnp.array(self.targets, entropy.dtype).T
        target: Array = nats + share * policy.most_discrete_entropy
        return target - entropy


@dataclass(frozen=True)
class FixedTemperature:
    in_env_units: float

    def alpha(self, state: State) -> Array:
        return jnp.full_like(state.log_temperature.params, self.in_env_units) / state.value_unit

    def multiplier(self, log_alpha: Array) -> Array:
        return log_alpha

    def shortfall(self, policy: Candidates) -> Array:
        return jnp.zeros_like(policy.entropy())


def make_temperature(config: Config, actions: Actions) -> LearnedTemperature | FixedTemperature:
    if config.temperature != "auto":
        return FixedTemperature(config.temperature / config.reward_scale)
    targets = []
    if actions.box.size:
        targets.append(Target(nats=_continuous_target(config, actions.box.size)))
    if actions.choices.total:
        targets.append(Target(share=_discrete_share(config, actions)))
    return LearnedTemperature(tuple(targets), loss_on_log=config.temperature_loss == "log_alpha")


def _continuous_target(config: Config, entries: int) -> float:
    target, source = config.target_entropy, "target_entropy"
    if target == "auto":
        target, source = config.entropy_per_action * entries, "entropy_per_action"
    most = entries * math.log(2)
    if target >= most:
        raise SoftacError(
            f"A target entropy of {target:g} cannot be met: uniform actions have {most:.3g}, "
            f"the most there can be. Lower {source}."
        )
    return target


def _discrete_share(config: Config, actions: Actions) -> float:
    target = config.target_entropy
    if target == "auto" or actions.box.size:
        return config.discrete_entropy
    most = sum(map(math.log, actions.choices.sizes))
    if not 0 < target < most:
        raise SoftacError(
            f"A target entropy of {target:g} cannot be met: that of these discrete actions lies "
            f"between 0 and {most:.3g}. Set target_entropy within that, or leave it out."
        )
    return target / most

"""An agent's envs: those that it trains in, and the one that it is evaluated in."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.deploy.actor import EnvName
from softac.envs.building import make_evaluation_fleet, make_fleet
from softac.envs.checked import CheckedEnvs
from softac.envs.fleets import Fleet
from softac.envs.matching import require_fit, require_same
from softac.envs.pure.env import JaxEnv
from softac.envs.pure.fleet import PureFleet
from softac.envs.sources import EnvSource, Spaces, is_instance
from softac.envs.spaces import describe
from softac.envs.wrappers import find_goals


class Environments:
    """`training` is None if a plant owns the loop."""

    def __init__(
        self,
        source: EnvSource | Spaces,
        eval_source: EnvSource | None,
        config: Config,
        saved: Interface | None = None,
    ) -> None:
        self.name = EnvName(source, config.env_kwargs) if isinstance(source, str) else EnvName()
        self._source, self._eval_source, self._config = source, eval_source, config
        self._built: list[Fleet] = []
        self._device: Any = None
        self.training, self.goals = None, None
        self.jax_env: JaxEnv | None = None
        try:
            if isinstance(source, Spaces):
                self.interface = _interface(source, config, saved)
            else:
                fleet = make_fleet(source, config.env_kwargs, config.num_envs, config.env_workers)
                if not is_instance(source):
                    self._built.append(fleet)
                if isinstance(fleet, PureFleet):
                    self.jax_env = fleet.env
                    hidden = (*config.critic_only, *fleet.env.critic_only)
                    config = replace(config, critic_only=hidden)
                self.interface = _interface(fleet.spaces, config, saved)
                self.training = CheckedEnvs(fleet, self.interface)
                self.goals = find_goals(fleet.specimen, self.interface.observations)
            if eval_source is not None:
                _ = self.evaluation  # a bad one is refused now, not after the training
        except BaseException:
            self.close()
            raise

    @cached_property
    def evaluation(self) -> CheckedEnvs:
        """Built on first use. An env is never cloned: copies silently lose attributes."""
        return self._placed(CheckedEnvs(self._evaluation_fleet(), self.interface.visible))

    @property
    def time_limit(self) -> int | None:
        """The training env's, if it declares one."""
        return self.training.fleet.time_limit if self.training else None

    @property
    def shared(self) -> bool:
        """Whether evaluating would borrow the training env, as with a lone instance."""
        return self.training is not None and self.evaluation.fleet.core is self.training.fleet.core

    @property
    def can_evaluate_aside(self) -> bool:
        """Whether evaluating would leave the training alone."""
        return not self.shared if self.training else self._eval_source is not None

    def step_on(self, device: Any) -> None:
        """Give JAX envs the run's device. JAX itself would choose the first GPU."""
        self._device = device
        if self.training:
            self._placed(self.training)
        if self._eval_source is not None:  # which is built already
            self._placed(self.evaluation)

    def close(self) -> None:
        while self._built:
            self._built.pop().close()

    def _placed(self, envs: CheckedEnvs) -> CheckedEnvs:
        if isinstance(envs.fleet, PureFleet):
            envs.fleet.device = self._device
        return envs

    def _evaluation_fleet(self) -> Fleet:
        source, kwargs = self._eval_source, None
        if source is None:
            if isinstance(self._source, Spaces):
                raise SoftacError("There is no env to evaluate in. Give the agent an eval_env.")
            source, kwargs = self._source, self._config.env_kwargs
        if self.jax_env and source is self._source:
            return make_evaluation_fleet(self.jax_env)
        if self.training and source is self._source and is_instance(source):
            return self.training.fleet
        fleet = make_evaluation_fleet(source, kwargs)
        if self.training and fleet.core is self.training.fleet.core:
            return fleet
        if not is_instance(source):
            self._built.append(fleet)
        require_fit(fleet.spaces, self.interface.visible)
        return fleet


def _interface(spaces: Spaces, config: Config, saved: Interface | None) -> Interface:
    found = describe(spaces, config)
    if saved is None:
        return found
    require_same(saved, found)
    return replace(saved, action_repeat=config.action_repeat)  # in its own order of keys

"""An env whose every answer is checked and copied before anything else sees it."""

from typing import Any, NamedTuple

import gymnasium

from softac.core.errors import SoftacError
from softac.core.spaces import LARGEST, as_numbers
from softac.core.types import HostArray
from softac.envs.sources import Env, EnvSource, make_env


class Step(NamedTuple):
    observation: HostArray  # (1, features), float64
    reward: float
    terminated: bool
    truncated: bool


class CheckedEnv:
    def __init__(self, source: EnvSource) -> None:
        self.env: Env = make_env(source)
        self._built_here = not isinstance(source, gymnasium.Env)
        self._shape = getattr(getattr(self.env, "observation_space", None), "shape", None)
        # As the env declares it, or else as the first truncation shows it.
        self.time_limit = self.env.spec.max_episode_steps if self.env.spec else None
        self._episode_steps = 0

    def reset(self, seed: int | None, step: int) -> HostArray:
        """Start an episode. `step` is only for messages, here and in `step`."""
        answer = self.env.reset(seed=seed)
        self._episode_steps = 0
        try:
            observation, _ = _unpack(answer, "reset", ("observation", "info"))
            return self._observation(observation)
        except SoftacError as error:
            raise SoftacError(f"At the reset after step {step}, {error} Fix the env.") from None

    def step(self, action: HostArray, step: int) -> Step:
        answer = self.env.step(action)
        self._episode_steps += 1
        try:
            observation, reward, terminated, truncated, _ = _unpack(
                answer, "step", ("observation", "reward", "terminated", "truncated", "info")
            )
            checked = Step(
                self._observation(observation), _reward(reward), bool(terminated), bool(truncated)
            )
        except SoftacError as error:
            raise SoftacError(
                f"At step {step} (step {self._episode_steps} of its episode), {error} "
                "Fix the env: nothing from this step was used."
            ) from None
        if checked.truncated and self.time_limit is None:
            self.time_limit = self._episode_steps
        return checked

    def close(self) -> None:
        """Close the env, unless it is the user's own instance."""
        if self._built_here:
            self.env.close()

    def _observation(self, observation: Any) -> HostArray:
        numbers = as_numbers(observation, "the observation")
        if numbers.shape != self._shape:
            raise SoftacError(
                f"the observation has shape {numbers.shape}, but its space has {self._shape}."
            )
        return numbers.reshape(1, -1)


def _unpack(answer: Any, method: str, names: tuple[str, ...]) -> tuple[Any, ...]:
    if not isinstance(answer, tuple) or len(answer) != len(names):
        raise SoftacError(f"the env's {method} did not return ({', '.join(names)}).")
    return answer


def _reward(reward: Any) -> float:
    if isinstance(reward, float) and abs(reward) < LARGEST:
        return float(reward)
    numbers = as_numbers(reward, "the reward")
    if numbers.size != 1:
        raise SoftacError(f"the reward has shape {numbers.shape}, but must be one number.")
    return float(numbers.item())

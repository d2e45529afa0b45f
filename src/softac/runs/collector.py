"""Steps the env, and keeps what it returns."""

from collections import deque
from statistics import fmean

import numpy as np

from softac.core.config import Config
from softac.core.randomness import Purpose, generator
from softac.core.scaling import ObservationStatistics, ReturnStatistics
from softac.core.spaces import Interface
from softac.core.types import HostArray
from softac.deploy.actor import Actor
from softac.envs.checked import CheckedEnv
from softac.replay.ring import Ring
from softac.runs.exploration import EXPLORATION_NOISE, WARMUP_NOISE, Noise

RECENT_EPISODES = 10


class Collector:
    def __init__(
        self, env: CheckedEnv, interface: Interface, config: Config, noise_size: int
    ) -> None:
        self.env = env
        self.ring = Ring(config.buffer_size, interface.observation_size, interface.action.size)
        self.observations = ObservationStatistics() if config.normalize_observations else None
        self.returns = ReturnStatistics(config.gamma)
        self.episodes = 0
        self._recent_episodes: deque[tuple[float, int]] = deque(maxlen=RECENT_EPISODES)

        self._box, self._seed = interface.action, config.seed
        size, seed = interface.action.size, config.seed
        self._warmup = Noise(WARMUP_NOISE[config.warmup_noise], size, seed, Purpose.WARMUP)
        self._noise = Noise(
            EXPLORATION_NOISE[config.exploration_noise], noise_size, seed, Purpose.EXPLORATION
        )
        self._observation: HostArray | None = None  # None between episodes
        self._needs_seed = True
        self._episode_return, self._episode_length = 0.0, 0

    def step(self, actor: Actor | None) -> None:
        """Take one step, at random if there is no actor."""
        steps = self.ring.steps
        observation = self._reset() if self._observation is None else self._observation
        if actor is None:
            action = self._warmup.at(steps)
        else:
            action = actor.unit_actions(np, observation, self._noise.at(steps))

        step = self.env.step(self._box.to_env(action), steps + 1)
        self.ring.add_step(action, step.reward, step.terminated, self._stored(step.observation))
        self.returns.add(step.reward)
        self._observation = step.observation
        self._episode_return += step.reward
        self._episode_length += 1
        if step.terminated or step.truncated:
            self.episodes += 1
            self._recent_episodes.append((self._episode_return, self._episode_length))
            self._end_episode(step.terminated)

    def recent_means(self) -> dict[str, float]:
        """Return and length of the latest episodes; empty until one has ended."""
        columns = zip(*self._recent_episodes, strict=True)
        return dict(zip(("episode_return", "episode_length"), map(fmean, columns), strict=False))

    def abandon_episode(self) -> None:
        """End the open episode as truncated, because the env is no longer where we left it."""
        self._end_episode(terminated=False)
        self._needs_seed = True  # or training would replay the starts of an evaluation's seed

    def _end_episode(self, terminated: bool) -> None:
        self.returns.end_episode(terminated)
        self._observation = None
        self._episode_return, self._episode_length = 0.0, 0

    def _reset(self) -> HostArray:
        steps, seed = self.ring.steps, None
        if self._needs_seed:
            seed = int(generator(self._seed, Purpose.ENV, steps).integers(2**31))
        observation = self.env.reset(seed, steps)
        self._needs_seed = False
        self.ring.add_observation(self._stored(observation))
        return observation

    def _stored(self, observation: HostArray) -> HostArray:
        return observation if self.observations is None else self.observations.add(observation)

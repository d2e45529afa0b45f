"""Tiny envs whose answers are known, and agents small enough to train in a moment."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

import softac
from softac.core.config import Config
from softac.core.types import Observation
from softac.envs.spaces import describe

SMALL = {"actor_layers": (32, 32), "critic_layers": (32, 32), "batch_size": 64, "warmup_steps": 100}


def small_agent(env="Pendulum-v1", **settings):
    return softac.SAC(env, **(SMALL | settings))


def interface_of(observation_space, action_space, **settings):
    return describe(softac.Spaces(observation_space, action_space), Config(**settings))


def flat(observations=1, actions=1, **settings):
    return interface_of(Box(-1, 1, (observations,)), Box(-1, 1, (actions,)), **settings)


def row(value):
    return Observation(np.array([[value]], float), ())


def fingerprint(agent, observation_size=3):
    """Bytes that change with any of the actor's or the critics' weights."""
    observations = np.random.default_rng(0).normal(size=(16, observation_size))
    actions = agent.policy.act(observations)
    return actions.tobytes() + agent.q_values(observations, actions).tobytes()


class Clock(gymnasium.Env):
    """Shows the step within the episode. `reward` and `observe` are functions of that step."""

    observation_space = Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, length=5, ends="truncated", reward=None, observe=None, action_space=None):
        self.length, self.ends = length, ends
        self.reward = reward or (lambda t, action: 1.0)
        self.observe = observe or (lambda t: np.array([float(t)]))
        self.action_space = Box(-1, 1, (1,)) if action_space is None else action_space
        self.actions, self.closings = [], 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observe(0), {}

    def step(self, action):
        self.actions.append(action)
        self.t += 1
        over = self.t == self.length
        flags = over and self.ends == "terminated", over and self.ends == "truncated"
        return self.observe(self.t), self.reward(self.t, action), *flags, {}

    def close(self):
        self.closings += 1


def featureless(**arguments):
    """A clock that shows nothing, so that a time limit is invisible, as it should be."""
    return Clock(observe=lambda t: np.ones(1), **arguments)


class OddUnitsPendulum(gymnasium.Env):
    """Pendulum in other units. Like most users' own envs, it declares no time limit."""

    observation_space = Box(-np.inf, np.inf, (3,), np.float64)
    action_space = Box(-2, 2, (1,))

    def __init__(self, reward_unit=1e6, units=(1e6, 1.0, 1e-4), offsets=0.0):
        self.inner = gymnasium.make("Pendulum-v1")
        self.reward_unit, self.units, self.offsets = reward_unit, np.array(units), offsets

    def reset(self, *, seed=None, options=None):
        observation, info = self.inner.reset(seed=seed)
        return observation * self.units + self.offsets, info

    def step(self, action):
        observation, reward, *rest = self.inner.step(action)
        return observation * self.units + self.offsets, reward * self.reward_unit, *rest

"""Tiny envs whose answers are known, and agents small enough to train in a moment."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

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


class Sampler(gymnasium.Env):
    """Shows random members of its observation space, and insists on members of its action space."""

    def __init__(self, observation_space=None, action_space=None, reward=lambda seen, action: 0.0):
        self.observation_space = (
            Box(-1, 1, (2,)) if observation_space is None else observation_space
        )
        self.action_space = Box(-1, 1, (1,)) if action_space is None else action_space
        self.reward, self.actions = reward, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.seen, self.t = self.observe(), 0
        return self.seen, {}

    def observe(self):
        return self.observation_space.sample()

    def step(self, action):
        assert self.action_space.contains(action)
        self.actions.append(action)
        reward, self.seen, self.t = self.reward(self.seen, action), self.observe(), self.t + 1
        return self.seen, reward, False, self.t == 7, {}


class Masked(Sampler):
    """Pays the action's number. A random half is legal, and anything else is an error."""

    def __init__(self, options=4):
        seen = Dict(action_mask=MultiBinary(options), noise=Box(-1, 1, (1,)))
        super().__init__(seen, Discrete(options), lambda seen, action: float(action))

    def observe(self):
        seen = super().observe()
        seen["action_mask"][0] = not seen["action_mask"][1:].any()
        return seen

    def step(self, action):
        assert self.seen["action_mask"][action]
        return super().step(action)


class Bits(gymnasium.Env):
    """Flip bits until they match the goal. Its goal functions take no batches."""

    def __init__(self, size=4):
        self.size, self.action_space = size, Discrete(size)
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = Dict({key: MultiBinary(size) for key in keys})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.bits, self.goal), self.t = self.np_random.integers(2, size=(2, self.size)), 0
        return self.observe(), {}

    def observe(self):
        return {"observation": self.bits, "achieved_goal": self.bits, "desired_goal": self.goal}

    def step(self, action):
        self.bits, self.t = self.bits ^ (np.arange(self.size) == action), self.t + 1
        goals = self.bits, self.goal, {}
        outcome = self.compute_reward(*goals), self.compute_terminated(*goals)
        return self.observe(), *outcome, self.t == self.size, {}

    def compute_reward(self, achieved, desired, info):
        return float(self.compute_terminated(achieved, desired, info)) - 1

    def compute_terminated(self, achieved, desired, info):
        return bool(np.all(achieved == desired))


def replay_of(agent):
    return agent._run.replay


def recorded(env, steps, seed=0):
    """Random steps of a flat env, in the form of demonstrations."""
    (observation, _), rows = env.reset(seed=seed), []
    env.action_space.seed(seed)
    for _ in range(steps):
        action = env.action_space.sample()
        arrival, reward, terminated, truncated, _ = env.step(action)
        rows.append((observation, action, reward, arrival, terminated, truncated))
        observation = env.reset()[0] if terminated or truncated else arrival
    keys = "observations actions rewards next_observations terminations truncations"
    return dict(zip(keys.split(), map(np.array, zip(*rows, strict=True)), strict=True))

"""Small tasks, each of which needs one feature to be solved."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete


def blind_pendulum():
    """Pendulum without its velocity."""
    angle_only = Box(-1, 1, (2,))
    env = gymnasium.make("Pendulum-v1")
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen[:2], angle_only)


class Chase(gymnasium.Env):
    """From pixels alone, steer a red square onto a green one. Each step costs their distance."""

    action_space = Box(-1, 1, (2,))

    def __init__(self, side=32):
        self.side = side
        self.observation_space = Box(0, 255, (side, side, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.random((2, 2))
        self.steps = 0
        return self._picture(), {}

    def step(self, action):
        self.place = np.clip(self.place + 0.1 * action, 0, 1)
        self.steps += 1
        return self._picture(), -np.linalg.norm(self.goal - self.place), False, self.steps == 25, {}

    def best_action(self):
        return np.clip(10 * (self.goal - self.place), -1, 1)

    def _picture(self):
        picture, size = np.full(self.observation_space.shape, 40, np.uint8), self.side // 8
        for channel, point in enumerate((self.place, self.goal)):
            top, left = np.rint(point * (self.side - size)).astype(int)
            picture[top : top + size, left : left + size, channel] = 255
        return picture


class Docking(gymnasium.Env):
    """A probe in four dimensions is paid 1 for reaching a small, far port, and nothing else."""

    observation_space = Box(-10, 10, (4,), np.float64)
    action_space = Box(-1, 1, (4,))
    PORT = np.array([6.0, -4.0, 3.0, -5.0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-1, 1, 4), 0
        return self.place, {}

    def step(self, action):
        self.place = np.clip(self.place + 0.5 * action, -10, 10)
        self.steps += 1
        docked = bool(np.linalg.norm(self.PORT - self.place) < 0.8)
        return self.place, float(docked), docked, self.steps == 50, {}


def docking_demonstrations(episodes=20):
    """By a clumsy pilot."""
    env, rng, steps = Docking(), np.random.default_rng(0), []
    for episode in range(episodes):
        (observation, _), over = env.reset(seed=episode), False
        while not over:
            action = np.clip(0.4 * (env.PORT - observation) + rng.normal(0, 0.3, 4), -1, 1)
            arrival, reward, terminated, truncated, _ = env.step(action)
            steps.append((observation, action, reward, arrival, terminated, truncated))
            observation, over = arrival, terminated or truncated
    keys = "observations actions rewards next_observations terminations truncations"
    return dict(zip(keys.split(), map(np.array, zip(*steps, strict=True)), strict=True))


class Dials(gymnasium.Env):
    """Five-way dials, each of which is to be set to the number shown for it."""

    def __init__(self, dials=10):
        self.observation_space = self.action_space = MultiDiscrete([5] * dials)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.integers(self.action_space.nvec)
        return self.shown, {}

    def step(self, action):
        return self.shown, float(np.mean(action == self.shown)), True, False, {}

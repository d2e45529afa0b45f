"""A stirred tank reactor: continuous actions, and readings from 0.003 to 2,000 in one Dict."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

STEP_SECONDS, EPISODE_STEPS = 30.0, 100
VOLUME = 2.0  # m3
JACKET_TRANSFER = 6e-3  # 1/s
REACTION_HEAT = 0.02  # K per mol/m3 converted
USUAL_FEED = np.array([300.0, 2000.0])  # K, mol/m3
LOWEST = np.array([310.0, 5e-4], np.float32)  # jacket in K, feed flow in m3/s
HIGHEST = np.array([410.0, 9e-3], np.float32)


def rate_constant(catalyst_activity, temperature):
    return catalyst_activity * np.exp(6000.0 * (1 / 350.0 - 1 / temperature))


class Reactor(gym.Env):
    """Reach and hold an ordered temperature and concentration while the feed drifts."""

    def __init__(self):
        self.action_space = spaces.Box(LOWEST, HIGHEST)
        self.observation_space = spaces.Dict(
            temperature=spaces.Box(250.0, 500.0, (), np.float64),  # K
            concentration=spaces.Box(0.0, np.inf, (), np.float64),  # mol/m3
            catalyst_activity=spaces.Box(3e-3, 5e-3, (), np.float64),  # 1/s at 350 K
            feed=spaces.Box(0.0, np.inf, (2,), np.float64),  # K, mol/m3
            target=spaces.Box(0.0, np.inf, (2,), np.float64),  # K, mol/m3
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.temperature = self.np_random.uniform(338.0, 358.0)
        self.concentration = self.np_random.uniform(450.0, 950.0)
        self.catalyst_activity = self.np_random.uniform(3e-3, 5e-3)
        self.feed = self.np_random.normal(USUAL_FEED, (4.0, 120.0))
        self.target = self.np_random.uniform((343.0, 550.0), (355.0, 800.0))
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        if action not in self.action_space:
            raise ValueError(f"{action!r} is outside {self.action_space}")
        jacket, flow = map(float, action)
        dilution = flow / VOLUME
        for _ in range(3):  # one Euler step is too coarse for a hot tank
            reaction = rate_constant(self.catalyst_activity, self.temperature) * self.concentration
            supply = dilution * (self.feed[1] - self.concentration)
            warming = dilution * (self.feed[0] - self.temperature) + REACTION_HEAT * reaction
            warming += JACKET_TRANSFER * (jacket - self.temperature)
            self.concentration += STEP_SECONDS / 3 * (supply - reaction)
            self.temperature += STEP_SECONDS / 3 * warming
        self.temperature += self.np_random.normal(0.0, 0.2)
        self.feed += 0.05 * (USUAL_FEED - self.feed) + self.np_random.normal(size=2) * (1.2, 40.0)
        off_spec_euros = 2.0 * abs(self.temperature - self.target[0])
        off_spec_euros += 0.08 * abs(self.concentration - self.target[1])
        self.steps += 1
        return self.observe(), -float(off_spec_euros), False, self.steps >= EPISODE_STEPS, {}

    def observe(self):
        return {name: np.array(getattr(self, name)) for name in self.observation_space}


def controller(observation):
    """Feed-forward from the mass and heat balances, with a proportional term on each."""
    temperature, concentration = observation["temperature"], observation["concentration"]
    feed, target = observation["feed"], observation["target"]
    gain = 1 / STEP_SECONDS
    reaction = rate_constant(observation["catalyst_activity"], temperature) * concentration
    flow = VOLUME * (reaction + gain * (target[1] - concentration)) / (feed[1] - concentration)
    flow = np.clip(flow, LOWEST[1], HIGHEST[1])
    drift = flow / VOLUME * (feed[0] - temperature) + REACTION_HEAT * reaction
    jacket = temperature + (gain * (target[0] - temperature) - drift) / JACKET_TRANSFER
    return np.clip([jacket, flow], LOWEST, HIGHEST).astype(np.float32)

"""A pumping station: MultiDiscrete speeds that must be chosen together, as they share a main."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

STEP_SECONDS, EPISODE_STEPS = 900.0, 96
AREA, TARGET_LEVEL, BRIM = 150.0, 4.0, 7.0  # m2, m, m
# Litres a second and efficiency, by pump and speed. Each pump is best at a different speed.
FLOWS = ((0, 50, 80, 110), (0, 35, 60), (0, 15, 25, 40))
EFFICIENCIES = ((1, 0.55, 0.82, 0.72), (1, 0.58, 0.78), (1, 0.74, 0.64, 0.48))
SPEED_COUNTS = tuple(map(len, FLOWS))


def tabulate():
    """The flow and the kWh a step of every combination of speeds."""
    flow, energy = np.zeros(SPEED_COUNTS), np.zeros(SPEED_COUNTS)
    for speeds in np.ndindex(SPEED_COUNTS):
        flow[speeds] = sum(FLOWS[pump][speed] for pump, speed in enumerate(speeds))
        pascals = 4e5 + 9.0 * flow[speeds] ** 2  # every pump pays for the friction of all
        for pump, speed in enumerate(speeds):
            watts = pascals * FLOWS[pump][speed] / 1000 / EFFICIENCIES[pump][speed]
            energy[speeds] += watts * STEP_SECONDS / 3.6e6
    return flow, energy


STATION_FLOW, STATION_ENERGY = tabulate()


def level_after(level, flow, demand):
    return level + (flow - demand) / 1000 * STEP_SECONDS / AREA


class Pumps(gym.Env):
    """Hold a reservoir's level against a wandering demand, for the least electricity bill."""

    def __init__(self):
        self.action_space = spaces.MultiDiscrete(SPEED_COUNTS)
        # Level in m, demand in litres a second, tariff in euros a kWh.
        self.observation_space = spaces.Box(
            np.array([0.0, 20.0, 0.08]), np.array([BRIM, 180.0, 0.40]), dtype=np.float64
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform((3.0, 40.0, 0.12), (5.0, 150.0, 0.32))
        self.steps = 0
        return self.state.copy(), {}

    def step(self, action):
        if action not in self.action_space:
            raise ValueError(f"{action!r} is outside {self.action_space}")
        speeds = tuple(action)
        level, demand, tariff = self.state
        euros = tariff * STATION_ENERGY[speeds]
        level = level_after(level, STATION_FLOW[speeds], demand)
        euros += 6.0 * (level - TARGET_LEVEL) ** 2
        demand += 0.05 * (90.0 - demand) + self.np_random.normal(0.0, 10.0)
        tariff += 0.05 * (0.22 - tariff) + self.np_random.normal(0.0, 0.02)
        limits = self.observation_space
        self.state = np.array([level, demand, tariff]).clip(limits.low, limits.high)
        self.steps += 1
        return self.state.copy(), -float(euros), False, self.steps >= EPISODE_STEPS, {}


def controller(observation):
    """One step of predictive control over all the combinations."""
    level, demand, tariff = observation
    error = level_after(level, STATION_FLOW, demand) - TARGET_LEVEL
    # Water not pumped now must be pumped later, so each litre earns its usual cost.
    euros = tariff * STATION_ENERGY - 0.05 * STATION_FLOW + 20.0 * error**2
    return np.array(np.unravel_index(euros.argmin(), SPEED_COUNTS))

"""A lorry on hills: a Dict action of gear and throttle, where the throttle depends on the gear."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

STEP_SECONDS, EPISODE_STEPS = 2.0, 100
RATIOS = {1: 30.0, 2: 20.0, 3: 13.5, 4: 9.5, 5: 6.8}  # engine radians per metre travelled
IDLE, REDLINE = 70.0, 290.0  # rad/s
# Speed and target speed in m/s, slope in radians, mass in kg.
LOWEST, HIGHEST = np.array([0.0, 6.0, -0.01, 7e3]), np.array([45.0, 25.0, 0.05, 12e3])


def drive(road, old_gear, gear, throttle):
    """The speed after one step, and the euros of fuel and clutch wear that it took."""
    speed, _, slope, mass = road.tolist()
    revs = max(speed * RATIOS[gear], IDLE)  # the clutch slips below idle
    peak_torque = 900.0 * max(1 - ((revs - 170.0) / 140.0) ** 2, 0.0) if revs < REDLINE else 0.0
    torque = peak_torque * throttle / 100
    friction = 20.0 + 0.3 * revs  # N m: why a high gear saves fuel, and a low one brakes
    force = (torque - friction) * RATIOS[gear] - 3.0 * speed**2 - mass * 9.81 * (0.008 + slope)
    litres = torque * revs * STEP_SECONDS / 1.5e7
    euros = 1.7 * litres + 0.01 * abs(gear - old_gear)
    return max(speed + STEP_SECONDS * force / mass, 0.0), euros


class Gearbox(gym.Env):
    """Keep to a changing target speed on little fuel, without hunting between gears."""

    def __init__(self):
        gears = spaces.Discrete(len(RATIOS), start=1)
        self.action_space = spaces.Dict(gear=gears, throttle=spaces.Box(0.0, 100.0, (1,)))  # %
        self.observation_space = spaces.Tuple((gears, spaces.Box(LOWEST, HIGHEST, dtype=float)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.road = self.np_random.uniform(LOWEST, HIGHEST)
        self.road[0] = self.road[1] + self.np_random.uniform(-4.0, 2.0)
        self.gear = int(self.np_random.integers(1, len(RATIOS) + 1))
        self.steps = 0
        return (self.gear, self.road.copy()), {}

    def step(self, action):
        if action not in self.action_space:
            raise ValueError(f"{action!r} is outside {self.action_space}")
        gear, throttle = int(action["gear"]), float(action["throttle"][0])
        speed, euros = drive(self.road, self.gear, gear, throttle)
        _, target, slope, mass = self.road
        euros += 0.04 * abs(speed - target)
        if self.np_random.random() < 0.06:
            target += self.np_random.uniform(-4.0, 4.0)
        slope += 0.05 * (0.015 - slope) + self.np_random.normal(0.0, 0.004)
        self.gear, self.road = gear, np.array([speed, target, slope, mass]).clip(LOWEST, HIGHEST)
        self.steps += 1
        observation = (self.gear, self.road.copy())
        return observation, -float(euros), False, self.steps >= EPISODE_STEPS, {}


def controller(observation):
    """Work out the throttle that each gear needs, then take the gear that costs least."""
    old_gear, road = observation
    target = road[1]
    choices = []
    for gear in RATIOS:
        coasting, _ = drive(road, old_gear, gear, 0.0)
        flat_out, _ = drive(road, old_gear, gear, 100.0)
        throttle = np.clip(100 * (target - coasting) / max(flat_out - coasting, 1e-9), 0, 100)
        speed, euros = drive(road, old_gear, gear, throttle)
        # A shift is paid once and saves fuel for many steps, so most of its cost is written off.
        euros -= 0.008 * abs(gear - old_gear)
        choices.append((euros + 0.12 * abs(speed - target), gear, throttle))
    _, gear, throttle = min(choices)
    return {"gear": gear, "throttle": np.array([throttle], np.float32)}

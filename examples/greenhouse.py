"""A greenhouse: a Tuple action of switches and a heater, and a nested Dict observation."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

STEP_SECONDS, EPISODE_STEPS = 900.0, 96
HEAT_CAPACITY, HEATER_LIMIT, LAMP_WATTS = 2.5e7, 9e4, 1.5e4  # J/K, W, W
BEST_TEMPERATURE, OUTDOOR_CO2 = 295.0, 420.0  # K, ppm


def reading(low, high):
    return spaces.Box(low, high, (), np.float64)


def heat_gain(temperature, outside_temperature, sunlight, lamps, vent):
    """Watts into the house from everything but the heater."""
    loss = (2500.0 + 7000.0 * vent) * (temperature - outside_temperature)
    return 130.0 * sunlight + LAMP_WATTS * lamps - loss


class Greenhouse(gym.Env):
    """Grow the most crop for the least spent on heat, lamps and carbon dioxide."""

    def __init__(self):
        switches = spaces.MultiBinary(3)  # lamps, vent, CO2 dosing
        self.action_space = spaces.Tuple((switches, spaces.Box(0.0, HEATER_LIMIT, (1,))))
        self.observation_space = spaces.Dict(
            inside=spaces.Dict(temperature=reading(250.0, 380.0), co2=reading(0.0, 2000.0)),
            outside=spaces.Dict(temperature=reading(272.0, 294.0), sunlight=reading(0.0, 700.0)),
            hour=reading(0.0, 24.0),  # episodes start at any hour, so this is not their clock
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        start = self.np_random.uniform((290.0, 420.0, 276.0, 0.0), (299.0, 900.0, 290.0, 24.0))
        self.temperature, self.co2, self.outside_temperature, self.hour = start.tolist()
        self.steps = 0
        return self.observe_next_sky(), {}

    def step(self, action):
        if action not in self.action_space:
            raise ValueError(f"{action!r} is outside {self.action_space}")
        (lamps, vent, dosing), heater = map(int, action[0]), float(action[1][0])
        gain = heat_gain(self.temperature, self.outside_temperature, self.sunlight, lamps, vent)
        self.temperature += (gain + heater) * STEP_SECONDS / HEAT_CAPACITY
        self.co2 += 200.0 * dosing - (0.15 + 0.55 * vent) * (self.co2 - OUTDOOR_CO2)
        light = self.sunlight + 150.0 * lamps  # W/m2
        stress = ((self.temperature - BEST_TEMPERATURE) / 5.0) ** 2
        crop = 8.0 * light / (light + 250.0) * self.co2 / (self.co2 + 500.0) / (1 + stress)
        euros = crop - 0.3 * stress - 1.2e-5 * heater - 0.9 * lamps - 0.45 * dosing
        drift = 0.02 * (283.0 - self.outside_temperature) + self.np_random.normal(0.0, 0.6)
        self.outside_temperature = min(max(self.outside_temperature + drift, 272.0), 294.0)
        self.hour = (self.hour + STEP_SECONDS / 3600) % 24
        self.steps += 1
        return self.observe_next_sky(), float(euros), False, self.steps >= EPISODE_STEPS, {}

    def observe_next_sky(self):
        elevation = max(-np.cos(np.pi * self.hour / 12), 0.0)
        self.sunlight = elevation * self.np_random.uniform(450.0, 700.0)
        outside = {"temperature": self.outside_temperature, "sunlight": self.sunlight}
        return {
            "inside": {"temperature": np.array(self.temperature), "co2": np.array(self.co2)},
            "outside": {name: np.array(value) for name, value in outside.items()},
            "hour": np.array(self.hour),
        }


def controller(observation):
    """A climate computer: thresholds for the switches, and a heat balance for the heater."""
    inside, outside = observation["inside"], observation["outside"]
    climate = inside["temperature"], outside["temperature"], outside["sunlight"]
    wanted = (BEST_TEMPERATURE - inside["temperature"]) * HEAT_CAPACITY / STEP_SECONDS
    lamps = outside["sunlight"] < 120.0
    vent = heat_gain(*climate, lamps, vent=False) - wanted > 5e4
    dosing = not vent and inside["co2"] < 1400.0
    heater = np.clip(wanted - heat_gain(*climate, lamps, vent), 0.0, HEATER_LIMIT)
    return np.array([lamps, vent, dosing], np.int8), np.array([heater], np.float32)

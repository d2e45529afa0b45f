"""The envs that the stored Stable-Baselines3 models were trained in."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete


def box(low, high, shape=None, dtype=np.float32):
    return Box(
        np.full(shape or np.shape(low), low, dtype),
        np.full(shape or np.shape(low), high, dtype),
        dtype=dtype,
    )


def observation_space(kind):
    parts = [  # not in alphabetical order, and with options before numbers
        ("gear", Discrete(3)),
        ("speed", box([-4, 20], [2, 30])),
        ("dials", MultiDiscrete([2, 3])),
        ("lamps", MultiBinary(2)),
        ("grid", box(-40, 40, (2, 2))),
    ]
    return {
        "vector": box([-1, -8, 3], [1, 8, 9]),
        "doubles": box([-1, -8, 3], [1, 8, 9], dtype=np.float64),
        "shifted": box([-1, -8, 4], [1, 8, 9]),
        "longer": box(-1, 1, (4,)),
        "options": Discrete(5),
        "parts": Dict(parts),
        "reversed": Dict(parts[::-1]),
        "goals": Dict(
            {k: box(-1, 1, (2,)) for k in ("observation", "achieved_goal", "desired_goal")}
        ),
    }[kind]


class Plant(gymnasium.Env):
    """Observations at random, and a reward that pushes lopsided actions apart."""

    def __init__(self, kind="vector", low=(-0.3, 1 / 3), high=(2.0, 1.7)):
        self.observation_space = observation_space(kind)
        self.action_space = box(low, high)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self._steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self._steps += 1
        reward = float(action[0] - action[-1])
        return self.observation_space.sample(), reward, False, self._steps == 20, {}

    def compute_reward(self, achieved, desired, info):
        return -np.linalg.norm(achieved - desired, axis=-1)

"""Two carriages on springs: a linear plant with quadratic cost, so the optimum is known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

STEP_SECONDS, EPISODE_STEPS = 0.1, 100
MASSES = np.array([[400.0], [150.0]])  # kg
# One spring ties the first carriage to a buffer, and another joins the two.
STIFFNESS = np.array([[3900.0, -900.0], [-900.0, 900.0]])  # N/m
DAMPING = 0.04 * STIFFNESS  # N s/m: about 5% of critical
LOWEST = np.array([-400.0, -250.0], np.float32)  # N on each carriage
HIGHEST = np.array([550.0, 300.0], np.float32)
# The state is both positions in mm, then both speeds in mm/s.
START_RANGE = np.array([80.0, 80.0, 100.0, 100.0])
PROCESS_NOISE = np.array([0.0, 0.0, 12.0, 25.0])
STATE_COST = np.diag([1e-3, 1e-3, 1e-4, 1e-4])
FORCE_COST = np.diag([5e-5, 2e-4])


def discretise():
    """A and B for a force held over each step, from the matrix exponential's series."""
    rates = np.zeros((6, 6))
    rates[:2, 2:4] = np.eye(2)
    rates[2:4] = np.hstack([-STIFFNESS, -DAMPING, 1000 * np.eye(2)]) / MASSES
    exponential = term = np.eye(6)
    for order in range(1, 16):
        term = term @ rates * STEP_SECONDS / order
        exponential = exponential + term
    return exponential[:4, :4], exponential[:4, 4:]


def optimal_gain(a, b):
    cost_to_go = STATE_COST
    for _ in range(300):
        gain = np.linalg.solve(FORCE_COST + b.T @ cost_to_go @ b, b.T @ cost_to_go @ a)
        cost_to_go = STATE_COST + a.T @ cost_to_go @ (a - b @ gain)
    return gain


A, B = discretise()
GAIN = optimal_gain(A, B)


class LinearQuadratic(gym.Env):
    """Bring both carriages to rest at their marks, and keep them there against random knocks."""

    def __init__(self):
        self.action_space = spaces.Box(LOWEST, HIGHEST)
        self.observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-START_RANGE, START_RANGE)
        self.steps = 0
        return self.state.copy(), {}

    def step(self, action):
        if action not in self.action_space:
            raise ValueError(f"{action!r} is outside {self.action_space}")
        cost = self.state @ STATE_COST @ self.state + action @ FORCE_COST @ action
        self.state = A @ self.state + B @ action + PROCESS_NOISE * self.np_random.normal(size=4)
        self.steps += 1
        return self.state.copy(), -float(cost), False, self.steps >= EPISODE_STEPS, {}


def controller(observation):
    """The linear-quadratic regulator, which has the least average cost per step."""
    return np.clip(-GAIN @ observation, LOWEST, HIGHEST).astype(np.float32)

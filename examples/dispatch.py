"""A machine shop: Discrete actions, of which the observation's action_mask marks the legal ones."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

EPISODE_STEPS = 100
PARTS_PER_MINUTE = np.array([12.0, 8.0, 5.0, 4.0, 3.0])
LONGEST_PART = np.array([400.0, 1200.0, 700.0, 1200.0, 400.0])  # mm that each machine can clamp
MACHINES = len(PARTS_PER_MINUTE)
OUTSOURCE = MACHINES  # the last action, and always legal
FULL_QUEUE = 180.0  # minutes of backlog at which a machine takes no more
EUROS_PER_MINUTE = 0.5  # of an order's lead time


def outsourcing_euros(parts):
    return 40.0 + 0.2 * parts


class Dispatch(gym.Env):
    """Send each arriving order to a machine that can take it, or pay another shop to make it."""

    def __init__(self):
        self.action_space = spaces.Discrete(MACHINES + 1)
        self.observation_space = spaces.Dict(
            backlog=spaces.Box(0.0, 320.0, (MACHINES,), np.float64),  # minutes
            parts=spaces.Box(40.0, 400.0, (), np.float64),
            length=spaces.Box(50.0, 1000.0, (), np.float64),  # mm
            action_mask=spaces.MultiBinary(MACHINES + 1),
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.backlog = self.np_random.uniform(0.0, 60.0, MACHINES)
        self.steps = 0
        return self.receive_order(), {}

    def step(self, action):
        if action not in self.action_space:
            raise ValueError(f"{action!r} is outside {self.action_space}")
        if not self.legal[action]:
            raise ValueError(f"action {action} is masked: the mask is {self.legal}")
        if action == OUTSOURCE:
            euros = outsourcing_euros(self.parts)
        else:
            self.backlog[action] += self.parts / PARTS_PER_MINUTE[action]
            euros = EUROS_PER_MINUTE * self.backlog[action]
        self.backlog = np.maximum(self.backlog - self.np_random.exponential(9.0), 0.0)
        self.steps += 1
        return self.receive_order(), -float(euros), False, self.steps >= EPISODE_STEPS, {}

    def receive_order(self):
        self.parts = float(self.np_random.integers(40, 401))
        length = self.np_random.uniform(50.0, 1000.0)
        self.legal = np.ones(MACHINES + 1, np.int8)
        self.legal[:MACHINES] = (length <= LONGEST_PART) & (self.backlog < FULL_QUEUE)
        return {
            "backlog": self.backlog.copy(),
            "parts": np.array(self.parts),
            "length": np.array(length),
            "action_mask": self.legal.copy(),
        }


def controller(observation):
    """Earliest completion time among the legal machines, unless outsourcing is cheaper."""
    machining = observation["parts"] / PARTS_PER_MINUTE
    # An order also delays those that queue behind it, which costs about as much again.
    in_house = 2.0 * EUROS_PER_MINUTE * (observation["backlog"] + machining)
    euros = np.append(in_house, outsourcing_euros(observation["parts"]))
    return int(np.where(observation["action_mask"], euros, np.inf).argmin())

"""The cost of a transition, with its update, for each kind of space and source at two sizes.

The envs do next to nothing, so all of the time is softac's. The cases take turns, and each one's
fastest turn counts.
"""

import argparse
import time
from functools import partial

import envpool
import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from gymnasium.vector import SyncVectorEnv

import softac


class Idle(gymnasium.Env):
    """Shows a few observations, over and over."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space
        observation_space.seed(0)
        self.shown = [observation_space.sample() for _ in range(16)]

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.shown[0], {}

    def step(self, action):
        self.steps += 1
        return self.shown[self.steps % 16], 1.0, False, self.steps == 200, {}


class Goals(Idle):
    def __init__(self, size):
        keys = ("observation", "achieved_goal", "desired_goal")
        super().__init__(Dict({key: box(size) for key in keys}), box(6))

    def compute_reward(self, achieved, desired, info):
        return 1.0 + 0 * np.linalg.norm(achieved - desired, axis=-1)


def box(size):
    return Box(-1, 1, (size,))


def idle(observations=None, actions=None, **settings):
    spaces = box(20) if observations is None else observations, actions or box(6)
    return softac.SAC(partial(Idle, *spaces), warmup_steps=200, **settings)


def masked(options):
    space = Dict(state=box(20), action_mask=Box(1, 1, (options,), np.int8))
    return idle(space, Discrete(options))


def shown(steps):
    rng = np.random.default_rng(0)
    states, never = rng.random((steps + 1, 20)), np.zeros(steps, bool)
    data = {"observations": states[:-1], "next_observations": states[1:], "rewards": np.ones(steps)}
    data |= {"actions": rng.random((steps, 6)), "terminations": never, "truncations": never}
    return idle().add_demonstrations(data)


def given(make):
    return lambda size: softac.SAC(make(size), warmup_steps=200)


CASES = {
    "Box observation, entries": (lambda n: idle(box(n)), 20, 200),
    "Dict observation, leaves of 10": (
        lambda n: idle(Dict({f"k{i}": box(10) for i in range(n)})),
        2,
        20,
    ),
    "Discrete observation, options": (lambda n: idle(Discrete(n)), 20, 200),
    "Image, pixels": (lambda n: idle(Box(0, 255, (round(n**0.5),) * 2 + (3,), "u1")), 729, 7_056),
    "History, steps": (lambda n: idle(history=n), 2, 20),
    "Goals, entries": (given(lambda n: partial(Goals, n)), 3, 30),
    "Demonstrations, steps": (shown, 100_000, 1_000_000),
    "Box action, entries": (lambda n: idle(actions=box(n)), 6, 60),
    "Discrete action, options": (lambda n: idle(actions=Discrete(n)), 4, 40),
    "Masked action, options": (masked, 4, 40),
    "MultiDiscrete, five-way branches": (lambda n: idle(actions=MultiDiscrete([5] * n)), 2, 10, 20),
    "MultiBinary, switches": (lambda n: idle(actions=MultiBinary(n)), 2, 20),
    "Hybrid, options": (lambda n: idle(actions=Dict(a=Discrete(n), b=box(2))), 3, 30),
    "num_envs": (lambda n: idle(num_envs=n), 4, 40),
    "SyncVectorEnv, envs": (
        given(lambda n: SyncVectorEnv([partial(Idle, box(20), box(6))] * n)),
        4,
        40,
    ),
    "env_workers, envs": (lambda n: idle(num_envs=n, env_workers=True), 2, 20),
    "envpool Pendulum, envs": (
        given(lambda n: envpool.make_gymnasium("Pendulum-v1", num_envs=n)),
        4,
        40,
    ),
}


def timed_turns(agent, seconds=0.25):
    """Milliseconds a step in each turn. A turn's pace sets the length of the next."""
    length = 0
    while True:
        steps, updates, started = agent.steps, agent.updates, time.perf_counter()
        agent.learn(max(length, 4 * agent.config.chunk_size))
        took = time.perf_counter() - started
        length = round((agent.steps - steps) * seconds / took)
        yield 1e3 * took / (agent.updates - updates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="The starts of their names.")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    flat = idle().learn(300)
    print("| Case | Sizes | ms a step | Against a Box of 20 |\n|---|---|---|---|")
    for name, (make, *sizes) in CASES.items():
        if not name.startswith(tuple(options.cases or [""])):
            continue
        agents = [flat, *(make(size).learn(240) for size in sizes)]
        timers = [timed_turns(agent) for agent in agents]
        turns = [list(map(next, timers)) for _ in range(options.turns)]
        base, *costs = np.min(turns, axis=0)
        cells = [
            (f"{size:,}", f"{cost:.2f}", f"{cost / base:.2f}")
            for size, cost in zip(sizes, costs, strict=True)
        ]
        print(f"| {name} | {' | '.join(map('; '.join, zip(*cells, strict=True)))} |", flush=True)
        for agent in agents[1:]:
            agent.close()


if __name__ == "__main__":
    main()

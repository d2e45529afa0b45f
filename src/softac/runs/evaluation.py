"""Scores a policy on episodes that are the same every time."""

import statistics
import warnings
from dataclasses import dataclass

import numpy as np

from softac.core.kinds import count
from softac.deploy.actor import Actor
from softac.envs.checked import CheckedEnv

FIRST_SEED = 2**31  # training seeds are all below this
STEP_LIMIT = 100_000  # only for an env with no time limit, whose episodes may never end


@dataclass(frozen=True)
class Evaluation:
    """Undiscounted returns of the deterministic policy, in the env's units."""

    returns: list[float]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.returns)

    @property
    def std(self) -> float:
        return statistics.pstdev(self.returns)

    def __str__(self) -> str:
        return f"{self.mean:.6g} +/- {self.std:.3g} over {len(self.returns)} episodes"


def evaluate(actor: Actor, env: CheckedEnv, episodes: int) -> Evaluation:
    episodes = count(1).check("episodes", episodes)
    return Evaluation([_episode(actor, env, FIRST_SEED + index) for index in range(episodes)])


def _episode(actor: Actor, env: CheckedEnv, seed: int) -> float:
    observation, total = env.reset(seed, 0), 0.0
    for step in range(1, max(STEP_LIMIT, env.time_limit or 0) + 1):
        action = actor.interface.action.to_env(actor.unit_actions(np, observation, None))
        observation, reward, terminated, truncated = env.step(action, step)
        total += reward
        if terminated or truncated:
            return total
    warnings.warn(
        f"An evaluation episode had not ended after {step:,} steps, and was cut there. "
        "Wrap the env in gymnasium.wrappers.TimeLimit to choose the length.",
        stacklevel=1,
    )
    return total

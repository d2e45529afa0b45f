"""Scores a policy on episodes that are the same every time."""

import itertools
import statistics
import warnings
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from softac.core.kinds import count
from softac.deploy.actor import Actor
from softac.deploy.memory import Memory
from softac.envs.checked import CheckedEnvs

FIRST_SEED = 2**31  # training seeds are all below this
STEP_LIMIT = 100_000  # only for an env with no time limit, whose episodes may never end


@dataclass(frozen=True)
class Evaluation:
    """Undiscounted returns of the deterministic policy, in the env's units."""

    returns: list[float]
    lengths: list[int] = field(default_factory=list, repr=False)  # in env steps

    @property
    def mean(self) -> float:
        return statistics.fmean(self.returns)

    @property
    def std(self) -> float:
        return statistics.pstdev(self.returns)

    def __str__(self) -> str:
        return f"{self.mean:.6g} +/- {self.std:.3g} over {len(self.returns)} episodes"


def evaluate(actor: Actor, envs: CheckedEnvs, episodes: int) -> Evaluation:
    episodes = count(1).check("episodes", episodes)
    returns: list[float] = []
    lengths: list[int] = []
    while len(returns) < episodes:
        lanes = min(envs.fleet.lanes, episodes - len(returns))
        for total, length in _round(actor, envs, FIRST_SEED + len(returns), lanes):
            returns.append(total)
            lengths.append(length)
    return Evaluation(returns, lengths)


def _round(actor: Actor, envs: CheckedEnvs, seed: int, lanes: int) -> list[tuple[float, int]]:
    """The first episode in each of these lanes: later ones would favour short episodes."""
    memory, choose = Memory(actor.interface, envs.fleet.lanes), partial(actor.act, np)
    totals, lengths, going = [0.0] * lanes, [0] * lanes, set(range(lanes))
    for steps in itertools.count():
        for lane, observation in envs.begin(None if steps else seed, steps).items():
            memory.start(lane, observation)
        for lane, step in envs.step(memory.decide(choose), steps).items():
            ended = step.terminated or step.truncated
            memory.advance(lane, step.observation, ended)
            if lane in going:
                totals[lane] += step.reward
                lengths[lane] += 1
                if ended or lengths[lane] == max(STEP_LIMIT, envs.time_limit or 0):
                    going.remove(lane)
                    _warn_if_cut(ended, lengths[lane])
        if not going:
            break
    return list(zip(totals, lengths, strict=True))


def _warn_if_cut(ended: bool, steps: int) -> None:
    if not ended:
        warnings.warn(
            f"An evaluation episode had not ended after {steps:,} steps, and was cut there. "
            "Wrap the env in gymnasium.wrappers.TimeLimit to choose the length.",
            stacklevel=1,
        )

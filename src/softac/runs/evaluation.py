"""Scores a policy on episodes that are the same every time."""

import itertools
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from softac.core.kinds import count
from softac.core.types import HostArray, Observation
from softac.deploy.actor import Actor
from softac.deploy.memory import Memory
from softac.deploy.single import single_pass
from softac.envs.answers import success_rate
from softac.envs.checked import CheckedEnvs

FIRST_SEED = 2**31  # training seeds are all below this
STEP_LIMIT = 100_000  # only for an env with no time limit, whose episodes may never end


@dataclass(frozen=True)
class Evaluation:
    """Undiscounted returns of the deterministic policy, in the env's units."""

    returns: list[float]
    lengths: list[int] = field(default_factory=list, repr=False)  # in env steps
    success_rate: float | None = None  # if the env reports `is_success` or `success`

    @property
    def mean(self) -> float:
        return statistics.fmean(self.returns)

    @property
    def std(self) -> float:
        return statistics.pstdev(self.returns)

    def __str__(self) -> str:
        text = f"{self.mean:.6g} +/- {self.std:.3g} over {len(self.returns)} episodes"
        return text if self.success_rate is None else f"{text}, {self.success_rate:.0%} successful"


def evaluate(
    actor: Actor, envs: CheckedEnvs, episodes: int, watch: Callable[[], object] | None = None
) -> Evaluation:
    """`watch` is called after each reset and each step."""
    episodes = count(1).check("episodes", episodes)
    played: list[tuple[float, int, bool | None]] = []
    while len(played) < episodes:
        lanes = min(envs.fleet.lanes, episodes - len(played))
        played += _round(actor, envs, FIRST_SEED + len(played), lanes, watch or (lambda: None))
    returns, lengths, successes = zip(*played, strict=True)
    return Evaluation(list(returns), list(lengths), success_rate(successes))


def _round(
    actor: Actor, envs: CheckedEnvs, seed: int, lanes: int, watch: Callable[[], object]
) -> list[tuple[float, int, bool | None]]:
    """The first episode in each of these lanes: later ones would favour short episodes."""
    memory, choose = Memory(actor.interface, envs.fleet.lanes), _chooser(actor, envs.fleet.lanes)
    totals, lengths, going = [0.0] * lanes, [0] * lanes, set(range(lanes))
    successes: list[bool | None] = [None] * lanes
    for steps in itertools.count():
        for lane, observation in envs.begin(None if steps else seed, steps).items():
            memory.start(lane, observation)
        if not steps:
            watch()
        for lane, step in envs.step(memory.decide(choose), steps).items():
            ended = step.terminated or step.truncated
            memory.advance(lane, step.observation, ended)
            if lane in going:
                totals[lane] += step.reward
                lengths[lane] += 1
                if ended or lengths[lane] == max(STEP_LIMIT, envs.fleet.time_limit or 0):
                    going.remove(lane)
                    successes[lane] = step.success
                    _warn_if_cut(ended, lengths[lane])
        watch()
        if not going:
            break
    return list(zip(totals, lengths, successes, strict=True))


def _chooser(actor: Actor, lanes: int) -> Callable[[Observation], HostArray]:
    """A lone env gets the very bits of `policy.act`, so that a user's own loop scores the same."""
    if lanes > 1:
        return partial(actor.act, np)
    play = single_pass(actor, deterministic=True)
    return lambda recent: play(*recent.arrays)[0]


def _warn_if_cut(ended: bool, steps: int) -> None:
    if not ended:
        warnings.warn(
            f"An evaluation episode had not ended after {steps:,} steps, and was cut there. "
            "Wrap the env in gymnasium.wrappers.TimeLimit to choose the length.",
            stacklevel=1,
        )

"""Chooses each env's actions, and keeps what comes of them."""

from collections import deque
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np

from softac.core.config import Config
from softac.core.interface import Interface
from softac.core.randomness import Purpose
from softac.core.saving import Snapshot
from softac.core.types import HostArray, Observation
from softac.deploy.actor import Actor
from softac.deploy.memory import Memory
from softac.envs.answers import Step, success_rate
from softac.replay.replay import Replay
from softac.runs.exploration import EXPLORATION_NOISE, Noise
from softac.runs.warmup import Warmup

RECENT_EPISODES = 10


class Collector:
    def __init__(
        self,
        config: Config,
        interface: Interface,
        replay: Replay,
        noise: int,
        time_limit: int | None,
    ) -> None:
        self.replay, self._interface = replay, interface
        lanes = config.num_envs
        self.memory = Memory(interface, lanes)
        self.episodes = 0
        self.time_limit = time_limit  # as the env declares it, or as its first truncation shows it
        self.recent_episodes: deque[tuple[float, int]] = deque(maxlen=RECENT_EPISODES)
        self._successes: deque[bool | None] = deque(maxlen=RECENT_EPISODES)
        self._warmup = Warmup(config, interface, replay.ring)
        sources = EXPLORATION_NOISE[config.exploration_noise]
        self._noise = Noise(sources, noise, config.seed, Purpose.EXPLORATION, lanes)
        self._rounds = 0  # of choosing actions
        self._held_rewards = [0.0] * lanes  # since each action was chosen
        self._totals = [(0.0, 0)] * lanes  # each open episode's return and length

    @property
    def steps(self) -> int:
        return self.replay.ring.steps

    @property
    def mid_episode(self) -> bool:
        return all(length for _, length in self._totals)

    def start(self, lane: int, observation: Observation) -> None:
        self.memory.start(lane, observation)
        self.replay.start(lane, observation)
        self._held_rewards[lane] = 0.0

    def actions(self, actor: Actor | None, as_given: Mapping[int, Any]) -> HostArray:
        """A row for each lane: the actor's, or else the warm-up's, which sees raw observations."""

        def choose(recent: Observation) -> HostArray:
            self._rounds += 1
            if actor is None:
                due = {lane: seen for lane, seen in as_given.items() if not self.memory.held[lane]}
                return self._warmup.actions(
                    self._rounds - 1, recent.numbers[:, -1], due, self.steps
                )
            visible = self._interface.observations.visible_part(recent)
            rows: HostArray = actor.act(np, visible, self._noise.at(self._rounds - 1))
            return rows

        return self.memory.decide(choose)

    def draws(self, rounds: int, warms_up: bool, consumed: bool) -> tuple[HostArray, HostArray]:
        """For the next rounds, the warm-up's actions or else the actor's noise, and zeros."""
        actions = np.zeros((rounds, *self.memory.actions.shape), np.float32)
        noise = np.zeros((*actions.shape[:2], self._noise.size), np.float32)
        for index in range(rounds * consumed):
            if warms_up:
                actions[index] = self._warmup.actions(self._rounds, np.empty(0), {}, self.steps)
            else:
                noise[index] = self._noise.at(self._rounds)
            self._rounds += 1
        return actions, noise

    def record(self, lane: int, step: Step) -> None:
        ended = step.terminated or step.truncated
        total, length = self._totals[lane]
        self._totals[lane] = total + step.reward, length + 1
        self._held_rewards[lane] += step.reward
        if self.memory.advance(lane, step.observation, ended):
            reward, self._held_rewards[lane] = self._held_rewards[lane], 0.0
            action = self.memory.actions[lane]
            self.replay.add(lane, action, reward, step.terminated, step.observation)
        if step.truncated and self.time_limit is None:
            self.time_limit = length + 1
        if ended:
            self._count_episode(lane, step.terminated, step.success)

    def record_round(
        self,
        actions: HostArray,
        rewards: HostArray,
        terminated: HostArray,
        ended: HostArray,
        lengths: HostArray,
        arrivals: Observation,
    ) -> None:
        """A decision that the compiled loop has made and held, in every lane."""
        space = self._interface.observations
        if space.history > 1:
            arrivals.numbers[:, space.last_action] = self._interface.actions.features(np, actions)
        self.replay.add_round(actions, rewards, terminated, arrivals)
        lanes = zip(self._totals, rewards.tolist(), lengths.tolist(), strict=True)
        self._totals = [(total + reward, length) for (total, _), reward, length in lanes]
        for lane in np.flatnonzero(ended).tolist():
            self._count_episode(lane, terminated[lane], None)

    def recent_means(self) -> dict[str, float]:
        """Return, length and success rate of the latest episodes; empty until one has ended."""
        columns = zip(*self.recent_episodes, strict=True)
        means = dict(zip(("episode_return", "episode_length"), map(fmean, columns), strict=False))
        rate = success_rate(self._successes)
        return means if rate is None else means | {"success_rate": rate}

    def abandon_episodes(self) -> None:
        """End the open episodes as truncated, because the envs are not where we left them."""
        for lane in range(len(self._totals)):
            self._end_episode(lane, terminated=False)

    def snapshot(self) -> Snapshot:
        memory = self.memory
        return {
            "rounds": self._rounds,
            "warmup_noise": self._warmup.kind,
            "episodes": self.episodes,
            "recent_episodes": list(self.recent_episodes),
            "successes": list(self._successes),
            "held_rewards": self._held_rewards,
            "totals": self._totals,
            "recent": memory.recent,
            "actions": memory.actions,
            "held": memory.held,
        }

    def restore(self, snapshot: Snapshot, same_run: bool) -> None:
        self._rounds, self.episodes = snapshot["rounds"], snapshot["episodes"]
        if same_run:
            self._warmup.use(snapshot.get("warmup_noise", self._warmup.kind))
            self.recent_episodes.extend(snapshot["recent_episodes"])
            self._successes.extend(snapshot.get("successes", ()))
            self._held_rewards, self._totals = snapshot["held_rewards"], snapshot["totals"]
            numbers, images = snapshot["recent"]
            for ours, saved in zip(self.memory.recent.arrays, (numbers, *images), strict=True):
                ours[:] = saved
            self.memory.actions, self.memory.held = snapshot["actions"], snapshot["held"]

    def _count_episode(self, lane: int, terminated: bool, success: bool | None) -> None:
        self.episodes += 1
        self.recent_episodes.append(self._totals[lane])
        told_before = success_rate(self._successes) is not None
        self._successes.append(bool(success) if told_before else success)
        self._end_episode(lane, terminated)

    def _end_episode(self, lane: int, terminated: bool) -> None:
        self.replay.returns.end_episode(lane, terminated)
        self._totals[lane] = 0.0, 0

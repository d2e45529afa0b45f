"""Everything that is learned from: the steps, their statistics, and how they become batches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from softac.core.config import Config
from softac.core.discount import gamma_for
from softac.core.errors import SoftacError
from softac.core.goals import Goals
from softac.core.interface import Interface
from softac.core.saving import Snapshot
from softac.core.scaling import ObservationStatistics, ReturnStatistics, Standardiser
from softac.core.types import Batch, HostArray, Observation
from softac.replay.demonstrations import extended, read_transitions
from softac.replay.hindsight import Hindsight
from softac.replay.priorities import Priorities
from softac.replay.ring import Ring
from softac.replay.sampling import Picks, assemble, choose_ages, rows_at, young

USUAL_HINDSIGHT = 0.8
_DEMONSTRATIONS = -1  # their lane in the return statistics


class Replay:
    def __init__(self, config: Config, interface: Interface, goals: Goals | None) -> None:
        self._config, self._interface = config, interface
        space = interface.observations
        share = USUAL_HINDSIGHT if config.hindsight == "auto" else config.hindsight
        self.hindsight = Hindsight(goals, space, share) if goals else None
        goal_columns = self.hindsight.columns if self.hindsight else 0
        self.ring = Ring(int(config.buffer_size), interface, config.num_envs, goal_columns)
        self.demonstrations: Ring | None = None
        self.priorities = (
            Priorities(config, self.ring) if config.sampling == "prioritized" else None
        )
        standardises = config.normalize_observations and space.measured > 0
        # Relabelling puts achieved goals where desired ones were, even if those never vary.
        twins = None
        if goals and goals.achieved.kind == "numbers":
            twins = space.columns[goals.achieved], space.columns[goals.desired]
        self.observations = ObservationStatistics(space.measured, twins) if standardises else None
        self.returns = ReturnStatistics(gamma_for(config))

    @property
    def gamma(self) -> float:
        """Batches and the reward scale share it, so that values keep their size as it rises."""
        return self.returns.gamma

    @gamma.setter
    def gamma(self, gamma: float) -> None:
        self.returns.gamma = gamma

    def start(self, lane: int, observation: Observation) -> None:
        self.ring.start(lane, *self._stored(observation))

    def add(
        self, lane: int, action: HostArray, reward: float, terminated: bool, arrival: Observation
    ) -> None:
        self.ring.add(lane, action, reward, terminated, *self._stored(arrival))
        self.returns.add(lane, reward)

    def start_lanes(self, lanes: HostArray, observations: Observation) -> None:
        self.ring.start_lanes(lanes, self._stored(observations)[0])

    def add_round(
        self, actions: HostArray, rewards: HostArray, terminated: HostArray, arrivals: Observation
    ) -> None:
        self.ring.add_round(actions, rewards, terminated, self._stored(arrivals)[0])
        for lane, reward in enumerate(rewards.tolist()):
            self.returns.add(lane, reward)

    def add_demonstrations(self, data: Any) -> None:
        new = read_transitions(data, self._interface)
        observations, goals = self._stored(new.observations)
        goals = np.empty((len(observations.numbers), 0)) if goals is None else goals
        new = new._replace(observations=observations)
        self.demonstrations = extended(self.demonstrations, new, goals, self._interface)
        timed_out = new.truncated & ~new.terminated
        for reward, last, cut in zip(
            *(a.tolist() for a in (new.rewards, new.last, timed_out)), strict=True
        ):
            self.returns.add(_DEMONSTRATIONS, reward)
            if last:
                self.returns.end_episode(_DEMONSTRATIONS, terminated=not cut)

    def standardisers(self) -> tuple[Standardiser, Standardiser] | tuple[None, None]:
        """One for raw observations, and one for the batches'."""
        return self.observations.standardisers() if self.observations else (None, None)

    def pick(self, rng: np.random.Generator, updates: int) -> tuple[Picks, HostArray]:
        """What a chunk is to learn from, and the steps at the start of the ring's transitions."""
        config, ring, shown = self._config, self.ring, self.demonstrations
        draws = rng.random((config.chunk_size, config.batch_size))
        own, shown_batch = config.batch_size, None
        if shown:
            own = min(max(round((1 - config.demonstration_fraction) * own), 1), max(own - 1, 1))
        if self.priorities and ring.size:
            ages, weight = self.priorities.choose(draws[:, :own], updates)
        else:
            ages = choose_ages(np, config, ring.size, draws[:, :own])
            weight = np.ones(ages.shape, np.float32)
        if shown and own < config.batch_size:
            any_ages = (shown.size * draws[:, own:]).astype(int)
            shown_batch = self._batch(shown, self._picks(shown, any_ages, False), rng)
        picks = self._picks(ring, ages, young(config, ages))
        return picks._replace(weight=weight, shown=shown_batch), ring.steps - 1 - ages

    def sample(self, rng: np.random.Generator, updates: int) -> tuple[Batch, HostArray]:
        """As `pick`, but with the batches made."""
        picks, steps = self.pick(rng, updates)
        return self._batch(self.ring, picks, rng), steps

    def blank(self, rng: np.random.Generator, updates: int) -> tuple[Batch, HostArray]:
        """Like `sample`, but with nothing in it."""
        ages = np.zeros((self._config.chunk_size, self._config.batch_size), int)
        picks = self._picks(self.ring, ages, False)
        return assemble(np, self._config, self.ring.rows, self.ring.lanes, picks), ages

    def rings(self) -> dict[str, Ring]:
        shown = {"demonstrations": self.demonstrations} if self.demonstrations else {}
        return {"replay": self.ring, **shown}

    def snapshot(self) -> Snapshot:
        """All but the rings' rows."""
        return {
            "rings": {name: ring.snapshot() for name, ring in self.rings().items()},
            "gamma": self.gamma,
            "returns": self.returns.snapshot(),
            "observations": self.observations and self.observations.snapshot(),
            "priorities": self.priorities and self.priorities.snapshot(),
            "hindsight": self.hindsight and self.hindsight.share,
        }

    def restore(
        self, snapshot: Snapshot, fill: Callable[[str, Ring], None], keep: bool, same_run: bool
    ) -> None:
        """`fill` puts a ring's rows in. Unless told to `keep` them, the agent's own are dropped."""
        saved = snapshot["rings"]
        if (snapshot["hindsight"] is None) != (self.hindsight is None):
            raise SoftacError(
                "Of this env and the one that the run was saved with, only one has a "
                "compute_reward for its goals. Pass an env like the one that it was trained on."
            )
        if "demonstrations" in saved:
            rows, goals = saved["demonstrations"]["written"][0], self.ring.rows.goals.shape[1]
            self.demonstrations = Ring(rows, self._interface, goals=goals)
            self.demonstrations.restore(saved["demonstrations"])
            fill("demonstrations", self.demonstrations)
        if keep:
            self.ring.restore(saved["replay"])
            fill("replay", self.ring)
        else:
            self.ring.steps = self.ring.oldest = saved["replay"]["steps"]
        self.returns.restore(snapshot["returns"] | ({} if same_run else {"open": []}))
        if self.observations:
            self.observations.restore(snapshot["observations"])
        if same_run:
            self.gamma = snapshot.get("gamma", self.gamma)
        if same_run and self.priorities:
            self.priorities.restore(snapshot["priorities"])
        if same_run and self.hindsight:
            self.hindsight.share = snapshot["hindsight"]

    def _picks(self, ring: Ring, ages: HostArray, extends: HostArray | bool) -> Picks:
        first = rows_at(np, ring.rows, ring.steps, ages)
        return Picks(first, extends, self.gamma, np.ones(ages.shape, np.float32), None)

    def _batch(self, ring: Ring, picks: Picks, rng: np.random.Generator) -> Batch:
        hindsight, first = self.hindsight, picks.first
        if hindsight and hindsight.share and ring is self.ring:
            hindsight.audit(ring, first)
        if not hindsight or not hindsight.share:
            return assemble(np, self._config, ring.rows, ring.lanes, picks)
        chosen = rng.random(first.shape) < hindsight.share
        # The steps after the first were taken toward another goal, so they say nothing of this one.
        picks = picks._replace(extends=picks.extends & ~chosen)
        batch = assemble(np, self._config, ring.rows, ring.lanes, picks)
        origin = self.observations.origin if self.observations else None
        hindsight.relabel(ring, batch, np.nonzero(chosen), first[chosen], self.gamma, origin, rng)
        return batch

    def _stored(self, observation: Observation) -> tuple[Observation, HostArray | None]:
        numbers, images = observation
        goals = self.hindsight.goals_in(numbers) if self.hindsight else None
        if self.observations:
            observation = Observation(self.observations.add(numbers), images)
        return observation, goals

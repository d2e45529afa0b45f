"""The schedule that joins collecting and learning.

It is absolute: chunk j is sampled and launched at a step fixed by the config, and its actor takes
over when chunk j + 1 is launched. Neither timing nor pauses between calls can change a run. Only
real-time mode gives that up: there a chunk waits for the learner, and the plant never does.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from softac.core.config import Config
from softac.core.discount import gamma_for, gamma_rises
from softac.core.interface import Interface
from softac.core.randomness import Purpose, generator
from softac.core.saving import Saved, Snapshot
from softac.core.scaling import Standardiser
from softac.core.types import HostArray
from softac.deploy.actor import Actor
from softac.learner.chunk import Chunk
from softac.learner.noise import draw_noise
from softac.runs.collector import Collector
from softac.runs.pipeline import Pipeline
from softac.runs.warmup import warmup_for

MOST_IN_FLIGHT = 2  # one running and one queued, so that the learner is never idle


class Trainer(Saved):
    SAVED = ("_warm", "_updates_from", "_updates_before", "_gamma_held_until")

    def __init__(
        self, config: Config, interface: Interface, collector: Collector, pipeline: Pipeline
    ) -> None:
        self.config, self.interface = config, interface
        self.collector, self.pipeline, self._replay = collector, pipeline, collector.replay
        self.acting: Actor | None = None  # None until a chunk has come back
        self.target = 0  # `learn` raises it, so that a vector env's overshoot does not add up
        self.planned = 0  # the target of the latest `learn`, even if that was cut short
        self._warm = False
        self._updates_from: int | None = None
        self._updates_before = 0  # made on an earlier schedule
        self._gamma_held_until = 0  # the latest update at which it could not rise
        if config.realtime:
            pipeline.compile(self.next_chunk(self._replay.blank)[0])

    @property
    def steps(self) -> int:
        return self.collector.steps

    @property
    def warm(self) -> bool:
        return self._warm

    @property
    def chunks_due(self) -> int:
        if self._updates_from is None:
            return 0
        due = (self.steps - self._updates_from) * self.config.updates_per_step
        made = self.pipeline.updates_launched - self._updates_before
        return max(int((due - made) // self.config.chunk_size), 0)

    def env_seed(self) -> int:
        return int(generator(self.config.seed, Purpose.ENV, self.steps).integers(2**31))

    def actor(self) -> Actor | None:
        """Who is to act now; None during the warm-up."""
        config, steps = self.config, self.steps
        self._warm = self._warm or steps >= warmup_for(config, self.collector.time_limit)
        early = config.updates_from is not None and steps >= config.updates_from
        if self._updates_from is None and (self._warm or early):
            self._updates_from = steps
        return self.acting if self._warm else None

    def catch_up(self) -> None:
        """Launch the chunks that the steps so far have made due."""
        pipeline = self.pipeline
        if self.config.realtime:
            if pipeline.poll() < MOST_IN_FLIGHT and self.chunks_due:
                pipeline.launch(*self.next_chunk(self._replay.sample))
                self._take_over()
            self.acting = pipeline.actor if pipeline.updates else None
            return
        while self.chunks_due:
            pipeline.launch(*self.next_chunk(self._replay.sample))
            self.hand_over()

    def next_chunk(
        self, sample: Callable[[np.random.Generator, int], tuple[Any, HostArray]]
    ) -> tuple[Chunk, Standardiser | None, HostArray]:
        """With the standardiser for raw observations, and the steps that were sampled."""
        config, updates = self.config, self.pipeline.updates_launched
        rng = generator(config.seed, Purpose.CHUNK, updates // config.chunk_size)
        if not gamma_rises(config, self.collector.time_limit):
            self._gamma_held_until = updates
        self._replay.gamma = gamma_for(config, updates, self._gamma_held_until)
        batches, steps = sample(rng, updates)
        noise = draw_noise(rng, config, self.interface)
        for_raw, for_stored = self._replay.standardisers()
        return Chunk(batches, noise, for_stored, np.float32(self._value_unit())), for_raw, steps

    def hand_over(self) -> None:
        """After a launch, the chunk before it takes over."""
        self.pipeline.wait(leaving=1)
        self._take_over()

    def settle(self) -> None:
        """Wait for the chunks in flight, unless in real time."""
        if not self.config.realtime:
            self.pipeline.wait()

    def snapshot(self) -> Snapshot:
        """The acting weights lag a chunk behind the learner's, so they are kept too."""
        actor = self.acting
        acting = actor and {
            name: getattr(actor, name) for name in ("params", "encoders", "standardiser")
        }
        return super().snapshot() | {"acting": acting}

    def restore(self, snapshot: Snapshot) -> None:
        super().restore({"gamma_held_until": self.pipeline.updates} | snapshot)
        if acting := snapshot["acting"]:
            standardiser = acting["standardiser"] and Standardiser(*acting["standardiser"])
            self.acting = replace(self.pipeline.actor, **acting | {"standardiser": standardiser})

    def reschedule(self) -> None:
        """Count from here, as the settings may have changed. An empty replay fills up first."""
        self._updates_before = self.pipeline.updates
        if not self._replay.ring.size and self.steps:
            self._updates_from = self.steps + warmup_for(self.config, None)
        elif self._updates_from is not None:
            self._updates_from = self.steps

    def _take_over(self) -> None:
        """Only now, even if the chunk before came back earlier, so that pauses change nothing."""
        pipeline = self.pipeline
        if pipeline.updates:
            self.acting = pipeline.actor
            if self._replay.priorities:
                steps, errors = pipeline.td_errors
                self._replay.priorities.revise(steps, errors[:, : steps.shape[1]])

    def _value_unit(self) -> float:
        config = self.config
        if not config.normalize_rewards:
            return 1 / config.reward_scale
        # The entropy bonus is part of the reward, and a fixed temperature can dwarf the rest.
        bonus = 0.0 if config.temperature == "auto" else config.temperature / config.reward_scale
        return max(self._replay.returns.scale, bonus)

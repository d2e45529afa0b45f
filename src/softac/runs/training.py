"""The schedule that joins collecting and learning.

It is absolute: chunk j is sampled and launched at a step fixed by the config, and its actor takes
over when chunk j + 1 is launched. Neither timing nor pauses between calls can change a run. Only
real-time mode gives that up: there a chunk waits for the learner, and the plant never does.
"""

from dataclasses import replace

import numpy as np

from softac.core.config import Config
from softac.core.interface import Interface
from softac.core.randomness import Purpose, generator
from softac.core.saving import Saved, Snapshot
from softac.core.scaling import Standardiser
from softac.deploy.actor import Actor
from softac.learner.chunk import Chunk
from softac.learner.noise import draw_noise
from softac.replay.sampling import gather
from softac.runs.collector import Collector
from softac.runs.pipeline import Pipeline
from softac.runs.warmup import warmup_for

MOST_IN_FLIGHT = 2  # one running and one queued, so that the learner is never idle


class Trainer(Saved):
    SAVED = ("_warm", "_updates_from", "_updates_before")

    def __init__(
        self, config: Config, interface: Interface, collector: Collector, pipeline: Pipeline
    ) -> None:
        self.config, self.interface = config, interface
        self.collector, self.pipeline, self._replay = collector, pipeline, collector.replay
        self.acting: Actor | None = None  # None until a chunk has come back
        self._warm = False
        self._updates_from: int | None = None
        self._updates_before = 0  # made on an earlier schedule
        if config.realtime:
            pipeline.compile(self._blank_chunk())

    @property
    def steps(self) -> int:
        return self.collector.steps

    def actor(self, time_limit: int | None) -> Actor | None:
        """Who is to act now; None during the warm-up."""
        config, steps = self.config, self.steps
        self._warm = self._warm or steps >= warmup_for(config, time_limit)
        early = config.updates_from is not None and steps >= config.updates_from
        if self._updates_from is None and (self._warm or early):
            self._updates_from = steps
        return self.acting if self._warm else None

    def catch_up(self) -> None:
        """Launch the chunks that the steps so far have made due."""
        pipeline = self.pipeline
        if self.config.realtime:
            if pipeline.poll() < MOST_IN_FLIGHT and self._chunk_is_due():
                self._launch()
                self._hand_over()
            self.acting = pipeline.actor if pipeline.updates else None
            return
        while self._chunk_is_due():
            self._launch()
            pipeline.wait(leaving=1)
            self._hand_over()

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
        super().restore(snapshot)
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

    def _chunk_is_due(self) -> bool:
        if self._updates_from is None:
            return False
        due = (self.steps - self._updates_from) * self.config.updates_per_step
        return self.pipeline.updates_launched - self._updates_before + self.config.chunk_size <= due

    def _launch(self) -> None:
        config, updates = self.config, self.pipeline.updates_launched
        rng = generator(config.seed, Purpose.CHUNK, updates // config.chunk_size)
        batches, steps = self._replay.sample(rng, updates)
        noise = draw_noise(rng, config, self.interface)
        for_raw, for_stored = self._replay.standardisers()
        chunk = Chunk(batches, noise, for_stored, np.float32(self._value_unit()))
        self.pipeline.launch(chunk, for_raw, steps)

    def _hand_over(self) -> None:
        """Only now, even if the chunk before came back earlier, so that pauses change nothing."""
        pipeline = self.pipeline
        if pipeline.updates:
            self.acting = pipeline.actor
            if self._replay.priorities:
                steps, errors = pipeline.td_errors
                self._replay.priorities.revise(steps, errors[:, : steps.shape[1]])

    def _blank_chunk(self) -> Chunk:
        config, ring, standardiser = self.config, self._replay.ring, None
        rows = np.zeros((config.chunk_size, config.batch_size), int)
        if self._replay.observations:
            blank = np.zeros((1, self.interface.observations.measured), np.float32)
            standardiser = Standardiser(blank, blank)
        noise = draw_noise(generator(config.seed, Purpose.CHUNK), config, self.interface)
        batches = gather(np, config, ring.rows, ring.lanes, rows, extends=False)
        return Chunk(batches, noise, standardiser, np.float32(1))

    def _value_unit(self) -> float:
        config = self.config
        if not config.normalize_rewards:
            return 1 / config.reward_scale
        # The entropy bonus is part of the reward, and a fixed temperature can dwarf the rest.
        bonus = 0.0 if config.temperature == "auto" else config.temperature / config.reward_scale
        return max(self._replay.returns.scale, bonus)

"""The schedule that joins collecting and learning.

It is absolute: chunk j is sampled and launched at a step fixed by the config, and its actor takes
over when chunk j + 1 is launched. Neither timing nor pauses between calls can change a run.
"""

import numpy as np

from softac.core.config import Config
from softac.core.randomness import Purpose, generator
from softac.learner.chunk import Chunk
from softac.learner.noise import draw_noise
from softac.replay.priorities import Priorities
from softac.replay.sampling import choose_ages, gather
from softac.runs.collector import Collector
from softac.runs.pipeline import Pipeline

SHORTEST_WARMUP, LONGEST_WARMUP, WARMUP_EPISODES = 1_000, 5_000, 5


def warmup_for(time_limit: int) -> int:
    return min(max(WARMUP_EPISODES * time_limit, SHORTEST_WARMUP), LONGEST_WARMUP)


class Trainer:
    def __init__(self, config: Config, collector: Collector, pipeline: Pipeline) -> None:
        self.config = config
        self.collector = collector
        self.pipeline = pipeline
        prioritized = config.sampling == "prioritized"
        self._priorities = Priorities(config, collector.ring) if prioritized else None
        self._acting = pipeline.actor
        self._updates_from: int | None = None

    @property
    def steps(self) -> int:
        return self.collector.ring.steps

    def step(self) -> None:
        """Collect one transition, and launch the chunks that it makes due."""
        config, pipeline = self.config, self.pipeline
        warm = self.steps >= self._warmup_steps()
        if self._updates_from is None and (warm or self.steps == config.updates_from):
            self._updates_from = self.steps
        # Until a chunk has come back there is no actor worth following, nor statistics for it.
        self.collector.step(self._acting if warm and pipeline.chunks_launched > 1 else None)
        if self._updates_from is None:
            return
        updates_due = (self.steps - self._updates_from) * config.updates_per_step
        while (pipeline.chunks_launched + 1) * config.chunk_size <= updates_due:
            self._launch()
            self._acting = pipeline.actor

    def _warmup_steps(self) -> int:
        if self.config.warmup_steps != "auto":
            return self.config.warmup_steps
        return warmup_for(self.collector.env.time_limit or LONGEST_WARMUP)

    def _launch(self) -> None:
        config, ring, statistics = self.config, self.collector.ring, self.collector.observations
        index = self.pipeline.chunks_launched
        rng = generator(config.seed, Purpose.CHUNK, index)
        draws = rng.random((config.chunk_size, config.batch_size))
        if self._priorities:
            ages, weight = self._priorities.choose(draws, index * config.chunk_size)
        else:
            ages = choose_ages(np, config, ring.size, draws)
            weight = np.ones_like(draws, np.float32)
        batches = gather(np, config, ring.rows, ring.steps, ages, weight)
        noise = draw_noise(rng, config, batches.action.shape[-1])
        for_raw, for_stored = statistics.standardisers() if statistics else (None, None)
        chunk = Chunk(batches, noise, for_stored, np.float32(self._value_unit()))
        self.pipeline.launch(chunk, for_raw, ring.steps - 1 - ages)
        if self._priorities and index > 0:
            # Only now, even if the chunk before came back earlier, so that pauses change nothing.
            self._priorities.revise(*self.pipeline.td_errors)

    def _value_unit(self) -> float:
        config = self.config
        if not config.normalize_rewards:
            return 1 / config.reward_scale
        # The entropy bonus is part of the reward, and a fixed temperature can dwarf the rest.
        bonus = 0.0 if config.temperature == "auto" else config.temperature / config.reward_scale
        return max(self.collector.returns.scale, bonus)

"""The schedule that joins collecting and learning.

It is absolute: chunk j is sampled and launched at a step fixed by the config, and its actor takes
over when chunk j + 1 is launched. Neither timing nor pauses between calls can change a run.
"""

import numpy as np

from softac.core.config import Config
from softac.core.randomness import Purpose, generator
from softac.core.types import Noise
from softac.learner.chunk import Chunk
from softac.replay.sampling import sample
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
        self._acting = pipeline.actor
        self._warmup_end: int | None = None

    @property
    def steps(self) -> int:
        return self.collector.ring.steps

    def step(self) -> None:
        """Collect one transition, and launch the chunks that it makes due."""
        if self._warmup_end is None and self.steps >= self._warmup_steps():
            self._warmup_end = self.steps
        if self._warmup_end is None:
            self.collector.step(None)
            return

        # Until a chunk has come back there is no actor worth following, nor statistics for it.
        self.collector.step(self._acting if self.pipeline.chunks_launched > 1 else None)
        updates_due = (self.steps - self._warmup_end) * self.config.updates_per_step
        while (self.pipeline.chunks_launched + 1) * self.config.chunk_size <= updates_due:
            self._launch()
            self._acting = self.pipeline.actor

    def _warmup_steps(self) -> int:
        if self.config.warmup_steps != "auto":
            return self.config.warmup_steps
        return warmup_for(self.collector.env.time_limit or LONGEST_WARMUP)

    def _launch(self) -> None:
        config, ring, statistics = self.config, self.collector.ring, self.collector.observations
        rng = generator(config.seed, Purpose.CHUNK, self.pipeline.chunks_launched)
        draws = rng.random((config.chunk_size, config.batch_size))
        for_raw, for_stored = statistics.standardisers() if statistics else (None, None)
        batches = sample(np, config, ring.rows, ring.steps, ring.size, draws)
        chunk = Chunk(
            batches=batches,
            noise=Noise(*rng.standard_normal((2, *batches.action.shape), dtype=np.float32)),
            standardiser=for_stored,
            reward_scale=np.float32(self._reward_scale()),
        )
        self.pipeline.launch(chunk, for_raw)

    def _reward_scale(self) -> float:
        if not self.config.normalize_rewards:
            return 1.0
        # The entropy bonus is part of the reward, and a fixed temperature can dwarf the rest.
        bonus = 0.0 if self.config.temperature == "auto" else self.config.temperature
        return max(self.collector.returns.scale, bonus)

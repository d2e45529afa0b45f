"""What a prioritised draw costs as the replay grows."""

import timeit

import numpy as np

from softac.core.config import Config
from softac.replay.priorities import Priorities
from softac.replay.ring import Ring


def nanoseconds_per_draw(rows):
    config, rng = Config(buffer_size=rows), np.random.default_rng(0)
    ring = Ring(rows, 1, 1)
    ring.add_observation(0)
    for _ in range(rows):
        ring.add_step(0, 0, False, 0)
    priorities, shape = Priorities(config, ring), (config.chunk_size, config.batch_size)

    def draw_and_revise():
        ages, _ = priorities.choose(rng.random(shape), updates=0)
        priorities.revise(ring.steps - 1 - ages, rng.normal(size=shape))

    return min(timeit.repeat(draw_and_revise, number=1, repeat=30)) / np.prod(shape) * 1e9


if __name__ == "__main__":
    for rows in (1_000, 32_000, 1_000_000):
        print(f"{rows:,} rows: {nanoseconds_per_draw(rows):.0f} ns to draw and revise one")

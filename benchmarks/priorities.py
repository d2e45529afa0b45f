"""What a prioritised draw costs as the replay grows."""

import timeit

import numpy as np
from gymnasium.spaces import Box

from softac import Spaces
from softac.core.config import Config
from softac.core.types import Observation
from softac.envs.spaces import describe
from softac.replay.priorities import Priorities
from softac.replay.ring import Ring


def nanoseconds_per_draw(rows):
    config, rng = Config(buffer_size=rows), np.random.default_rng(0)
    ring = Ring(rows, describe(Spaces(Box(-1, 1), Box(-1, 1)), config))
    blank = Observation(np.zeros((1, 1)), ())
    ring.start(0, blank)
    for _ in range(rows):
        ring.add(0, 0, 0, False, blank)
    priorities, shape = Priorities(config, ring), (config.chunk_size, config.batch_size)

    def draw_and_revise():
        ages, _ = priorities.choose(rng.random(shape), updates=0)
        priorities.revise(ring.steps - 1 - ages, rng.normal(size=shape))

    return min(timeit.repeat(draw_and_revise, number=1, repeat=30)) / np.prod(shape) * 1e9


if __name__ == "__main__":
    for rows in (1_000, 32_000, 1_000_000):
        print(f"{rows:,} rows: {nanoseconds_per_draw(rows):.0f} ns to draw and revise one")

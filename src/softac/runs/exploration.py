"""The noise behind warm-up actions and behind the policy's own samples."""

from collections.abc import Callable, Sequence

import numpy as np

from softac.core.randomness import Purpose, generator
from softac.core.types import HostArray

BLOCK = 1_000  # steps drawn at a time
LONGEST_HOLD = 16
PINK_GAIN = 1.2

type Source = Callable[[np.random.Generator, int], HostArray]  # gives (BLOCK, size)


def white(rng: np.random.Generator, size: int) -> HostArray:
    return rng.standard_normal((BLOCK, size))


def held(rng: np.random.Generator, size: int) -> HostArray:
    """White noise in which a draw is repeated k times, with P(k) proportional to 1/k^2."""
    lengths = np.arange(1, LONGEST_HOLD + 1)
    odds = 1 / lengths**2
    repeats = rng.choice(lengths, BLOCK, p=odds / odds.sum())
    return np.repeat(white(rng, size), repeats, axis=0)[:BLOCK]


def pink(rng: np.random.Generator, size: int) -> HostArray:
    """Noise of unit variance whose power falls as 1/frequency."""
    amplitude = np.maximum(np.abs(np.fft.fftfreq(BLOCK)), 1 / BLOCK)[:, None] ** -0.5
    shaped = np.fft.ifft(np.fft.fft(white(rng, size), axis=0) * amplitude, axis=0).real
    return np.asarray(shaped / np.sqrt(np.mean(amplitude**2)))


def uniform_actions(rng: np.random.Generator, size: int) -> HostArray:
    return rng.uniform(-1, 1, (BLOCK, size))


def pink_actions(rng: np.random.Generator, size: int) -> HostArray:
    return np.asarray(np.tanh(PINK_GAIN * pink(rng, size)))


WARMUP_CHOICES = {"uniform": [white], "mixed": [white, pink]}  # to be made into Gumbel draws
WARMUP_NOISE = {"uniform": [uniform_actions], "mixed": [uniform_actions, pink_actions]}
EXPLORATION_NOISE = {"white": [white], "held": [held], "pink": [pink]}


class Noise:
    """A row for each lane and round, which depends on nothing else.

    The sources take turns, both from block to block and from lane to lane.
    """

    def __init__(
        self, sources: Sequence[Source], size: int, seed: int, purpose: Purpose, lanes: int = 1
    ) -> None:
        self._lanes = lanes
        self._sources, self.size, self._seed, self._purpose = sources, size, seed, purpose
        self._index = -1
        self._block: HostArray = np.empty(0)

    def at(self, round_number: int) -> HostArray:
        index, row = divmod(round_number, BLOCK)
        if index != self._index:
            self._block = np.empty((BLOCK, self._lanes, self.size), np.float32)
            for lane in range(self._lanes):
                source = self._sources[(index + lane) % len(self._sources)]
                rng = generator(self._seed, self._purpose, index * self._lanes + lane)
                self._block[:, lane] = source(rng, self.size)
            self._index = index
        rows: HostArray = self._block[row]
        return rows

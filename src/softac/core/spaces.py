"""What softac knows of an env's spaces, and the maps between env units and network units."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from softac.core.errors import SoftacError
from softac.core.types import Array, HostArray, Namespace

LARGEST = float(np.finfo(np.float32).max) / 2  # so that a difference of two still fits float32


def as_numbers(value: Any, what: str) -> HostArray:
    """A float64 copy of `value`, all of whose entries the networks can take."""
    try:
        numbers: HostArray = np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise SoftacError(f"{what} is {value!r:.200}, but must be real numbers.") from None
    usable = np.abs(numbers) < LARGEST  # false for NaN
    if not usable.all():
        entry = np.argwhere(~usable)[0].tolist()
        place = f" at entry {entry}" if entry else ""
        raise SoftacError(
            f"{what} is {numbers[tuple(entry)]}{place}, but must be finite and below {LARGEST:.0e}."
        )
    return numbers


def as_rows(value: Any, shape: tuple[int, ...], what: str) -> tuple[HostArray, tuple[int, ...]]:
    """One item of `shape`, or a batch of them, as flat rows; and the batch's shape, () or (n,)."""
    numbers = as_numbers(value, what)
    if shape not in (numbers.shape, numbers.shape[1:]):
        raise SoftacError(
            f"{what} has shape {numbers.shape}. Pass one of shape {shape}, or a batch of those."
        )
    batch_shape = numbers.shape[: numbers.ndim - len(shape)]
    return numbers.reshape(-1, math.prod(shape)), batch_shape


@dataclass(frozen=True, eq=False)
class ActionBox:
    """Finite bounds, in the env's shape and dtype.

    Networks act in [-1, 1], and only on the entries that can vary: an entry pinned by equal
    bounds would otherwise soak up the entropy that is meant for the rest.
    """

    low: HostArray
    high: HostArray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def size(self) -> int:
        """The number of entries in a network's action."""
        return len(self._free)

    def decode(self, xp: Namespace, unit_actions: Array) -> Array:
        """Rows in [-1, 1] as flat actions in the env's units, not yet cast to its dtype."""
        low, high = self._flat_bounds
        actions = low + (xp.take(unit_actions, self._source, axis=-1) + 1.0) * self._half_range
        return xp.minimum(actions, high)  # the sum can round to just past the bound

    def to_env(self, unit_actions: HostArray, batch_shape: tuple[int, ...] = ()) -> HostArray:
        actions: HostArray = self.decode(np, unit_actions.astype(np.float64))
        return actions.astype(self.low.dtype).reshape(batch_shape + self.shape)

    def encode(self, actions: HostArray) -> HostArray:
        """The inverse of `decode`."""
        half_range = np.where(self._half_range > 0, self._half_range, np.inf)
        unit_actions: HostArray = (actions - self._flat_bounds[0]) / half_range - 1.0
        return unit_actions[:, self._free]

    @cached_property
    def _flat_bounds(self) -> tuple[HostArray, HostArray]:
        return self.low.astype(float).reshape(1, -1), self.high.astype(float).reshape(1, -1)

    @cached_property
    def _half_range(self) -> HostArray:
        low, high = self._flat_bounds
        return np.asarray((high - low) / 2)

    @cached_property
    def _free(self) -> HostArray:
        free = np.flatnonzero(self._half_range)
        return free if free.size else np.array([0])  # a network needs at least one output

    @cached_property
    def _source(self) -> HostArray:
        """For each entry of the env's action, the network output that drives it."""
        source = np.zeros(self.low.size, dtype=int)
        source[self._free] = np.arange(self.size)
        return source


@dataclass(frozen=True, eq=False)
class Interface:
    """What goes into a policy and what comes out."""

    observation_shape: tuple[int, ...]
    action: ActionBox

    @property
    def observation_size(self) -> int:
        return math.prod(self.observation_shape)

"""The leaves of a nested space, and how their values are found and checked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from softac.core.errors import SoftacError
from softac.core.types import HostArray

LARGEST = float(np.finfo(np.float32).max) / 2  # so that a difference of two still fits float32

type Keys = tuple[str | int, ...]  # a Dict's keys are strings, and a Tuple's are integers
type LeafKind = Literal["numbers", "options", "image", "mask"]


@dataclass(frozen=True)
class Leaf:
    """`low` and `high` bound each entry of an action or of options, and all of an image."""

    keys: Keys
    kind: LeafKind
    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    critic_only: bool = False

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def name(self) -> str:
        return ".".join(map(str, self.keys))

    @cached_property
    def subscript(self) -> str:
        return "".join(f"[{key!r}]" for key in self.keys)

    @property
    def option_counts(self) -> list[int]:
        return [int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True)]

    def find(self, nest: Any, what: str) -> HostArray:
        """This leaf's value in `nest`, as an array of real numbers."""
        value = nest
        try:
            for key in self.keys:
                value = value[key]
        except LookupError, TypeError:
            raise SoftacError(f"{what} has no {self.subscript}, which its space has.") from None
        return as_real(value, what + self.subscript)

    def take(self, nest: Any, batch_shape: tuple[int, ...], what: str) -> HostArray:
        array = self.find(nest, what)
        if array.shape != batch_shape + self.shape:
            batch = f", in a batch of {batch_shape[0]}" if batch_shape else ""
            raise SoftacError(
                f"{what}{self.subscript} has shape {array.shape}, but its space has "
                f"{self.shape}{batch}."
            )
        return array

    def batch_shape(self, nest: Any, what: str) -> tuple[int, ...]:
        """() if `nest` is one item, and (n,) if it is a batch."""
        shape = self.find(nest, what).shape
        if self.shape not in (shape, shape[1:]):
            raise SoftacError(
                f"{what}{self.subscript} has shape {shape}. Pass one of shape {self.shape}, or a "
                "batch of those."
            )
        return shape[: len(shape) - len(self.shape)]

    def require_within_bounds(self, array: HostArray, what: str, slack: float = 0.0) -> None:
        """`slack` is a share of each entry's range. Options must be whole numbers too."""
        low, high = (np.reshape(bound, self.shape) for bound in (self.low, self.high))
        margin = slack * (high - low + np.maximum(np.abs(low), np.abs(high)))
        if self.kind == "options":
            fine = (low <= array) & (array <= high) & (array == np.floor(array.astype(float)))
        else:
            fine = (low - margin <= array) & (array <= high + margin)
        if not fine.all():
            entry, place = _first(~fine)
            least, most = (np.broadcast_to(bound, array.shape)[entry] for bound in (low, high))
            whole = "a whole number " if self.kind == "options" else ""
            raise SoftacError(
                f"{what}{self.subscript} is {array[entry]}{place}, but must be {whole}from "
                f"{least:g} to {most:g}."
            )


def as_real(value: Any, what: str) -> HostArray:
    try:
        array = np.asarray(value)
    except TypeError, ValueError:
        raise SoftacError(f"{what} is ragged: its rows differ in length.") from None
    if array.dtype.kind not in "fiub":
        raise SoftacError(f"{what} is {value!r:.200}, but must be real numbers.")
    return array


def as_numbers(value: Any, what: str) -> HostArray:
    """A float64 copy of `value`, all of whose entries are usable."""
    array = as_real(value, what)
    require_usable(array, what)
    return array.astype(float)


def plainly_usable(floats: HostArray) -> bool:
    """A quick test that most usable arrays pass, and no others. `require_usable` has the word."""
    return float(np.vdot(floats, floats)) < LARGEST  # false for NaN


def require_usable(array: HostArray, what: str) -> None:
    """Refuse entries that the networks cannot take."""
    usable = np.abs(array) < np.float64(LARGEST)  # false for NaN
    if not usable.all():
        entry, place = _first(~usable)
        raise SoftacError(
            f"{what} is {array[entry]}{place}, but must be finite and below {LARGEST:.0e}."
        )


def _first(faults: HostArray) -> tuple[tuple[int, ...], str]:
    entry = np.argwhere(faults)[0].tolist()
    return tuple(entry), f" at entry {entry}" if entry else ""


def nest(entries: Sequence[tuple[Keys, Any]]) -> Any:
    """The dicts and tuples that hold each value under its keys."""
    if not entries[0][0]:
        return entries[0][1]
    branches: dict[str | int, list[tuple[Keys, Any]]] = {}
    for keys, value in entries:
        branches.setdefault(keys[0], []).append((keys[1:], value))
    nested = {key: nest(branch) for key, branch in branches.items()}
    return tuple(nested.values()) if 0 in nested else nested

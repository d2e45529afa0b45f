"""An action space, and the maps between the env's actions and the networks'.

Inside softac an action is a row: its continuous entries in [-1, 1], then a pick for each branch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from softac.core.choices import Choices
from softac.core.leaves import Leaf, nest, require_usable
from softac.core.types import Array, HostArray, Namespace

ROUNDING = 1e-6  # of an entry's range and size: what float32 may have cost a recorded action


class ActionBox:
    """Finite bounds, as rows.

    Networks act only on the entries that can vary: an entry pinned by equal bounds would
    otherwise soak up the entropy that is meant for the rest.
    """

    def __init__(self, low: list[float], high: list[float], *, may_be_empty: bool) -> None:
        self._low, self._high = np.array([low], float), np.array([high], float)
        self._half_range = (self._high - self._low) / 2
        free = np.flatnonzero(self._half_range)
        self._free = free if free.size or may_be_empty else np.array([0])
        self.size = len(self._free)
        self._source = np.zeros(len(low), dtype=int)  # the column that drives each entry
        self._source[self._free] = np.arange(self.size)

    def decode(self, xp: Namespace, rows: Array) -> Array:
        """Every entry in the env's units, from rows that start with the free ones."""
        all_free = self.size == len(self._source)
        driving = rows[:, : self.size] if all_free else xp.take(rows, self._source, axis=1)
        actions = self._low + (driving + 1.0) * self._half_range
        return xp.minimum(actions, self._high)  # the sum can round to just past the bound

    def encode(self, actions: HostArray) -> HostArray:
        """The inverse of `decode`."""
        half_range = np.where(self._half_range > 0, self._half_range, np.inf)
        unit_actions: HostArray = (actions - self._low) / half_range - 1.0
        return unit_actions[:, self._free]


@dataclass(frozen=True)
class Actions:
    leaves: tuple[Leaf, ...]

    @cached_property
    def choices(self) -> Choices:
        return Choices(tuple(n for leaf in self._of("options") for n in leaf.option_counts))

    @cached_property
    def box(self) -> ActionBox:
        low = [bound for leaf in self._of("numbers") for bound in leaf.low]
        high = [bound for leaf in self._of("numbers") for bound in leaf.high]
        return ActionBox(low, high, may_be_empty=self.choices.total > 0)

    @property
    def columns(self) -> int:
        return self.box.size + len(self.choices.sizes)

    @property
    def inputs(self) -> int:
        """The width of `features`."""
        return self.box.size + self.choices.total

    def picks(self, rows: Array) -> Array:
        return rows[:, self.box.size :]

    def features(self, xp: Namespace, rows: Array) -> Array:
        """Actions as a network takes them."""
        if not self.choices.total:
            return rows
        one_hot = self.choices.one_hot(xp, self.picks(rows))
        return xp.concat([rows[:, : self.box.size], one_hot], axis=1)

    def decode(self, xp: Namespace, rows: Array) -> list[Array]:
        """Each leaf's entries in the env's units, not yet in its shape or dtype."""
        entries = {}
        if self._has_numbers:
            entries["numbers"] = self.box.decode(xp, rows)
        if self.choices.total:
            entries["options"] = self.picks(rows) + self._starts
        return [entries[leaf.kind][:, columns] for leaf, columns in self._places]

    def to_env(self, rows: HostArray, batch_shape: tuple[int, ...] = ()) -> Any:
        return self.nested(self.values(rows, batch_shape))

    def values(self, rows: Array, batch_shape: tuple[int, ...] = ()) -> list[Array]:
        """Each leaf's value, as the env takes it."""
        decoded = zip(self.leaves, self.decode(np, rows.astype(float)), strict=True)
        return [each.astype(leaf.dtype).reshape(batch_shape + leaf.shape) for leaf, each in decoded]

    def nested(self, values: list[HostArray]) -> Any:
        if not self.leaves[0].keys and self._has_numbers:
            return values[0]  # a lone Box, by far the most common, skips the walk
        # A Discrete action is a scalar, so that it can be a key.
        pairs = zip(self.leaves, values, strict=True)
        return nest([(leaf.keys, v[()] if leaf.kind == "options" else v) for leaf, v in pairs])

    def read(
        self, action: Any, batch_shape: tuple[int, ...], what: str, *, bounded: bool = False
    ) -> HostArray:
        """The inverse of `to_env`. Continuous entries may pass their bounds, unless `bounded`."""
        rows = batch_shape[0] if batch_shape else 1
        entries = {kind: [np.empty((rows, 0))] for kind in ("numbers", "options")}
        for leaf in self.leaves:
            array = leaf.take(action, batch_shape, what)
            require_usable(array, what + leaf.subscript)
            if bounded or leaf.kind == "options":
                leaf.require_within_bounds(array, what, ROUNDING)
            entries[leaf.kind].append(array.reshape(rows, leaf.size))
        numbers, options = (np.concatenate(arrays, axis=1) for arrays in entries.values())
        return np.hstack([self.box.encode(numbers), options - self._starts]).astype(np.float32)

    def saturate(self, rows: HostArray) -> HostArray:
        return np.hstack([rows[:, : self.box.size].clip(-1, 1), self.picks(rows)])

    def _of(self, kind: str) -> list[Leaf]:
        return [leaf for leaf in self.leaves if leaf.kind == kind]

    @cached_property
    def _has_numbers(self) -> bool:
        return bool(self._of("numbers"))

    @cached_property
    def _starts(self) -> HostArray:
        return np.array([[start for leaf in self._of("options") for start in leaf.low]], float)

    @cached_property
    def _places(self) -> list[tuple[Leaf, slice]]:
        """Where each leaf lies among the entries of its kind."""
        used, places = {"numbers": 0, "options": 0}, []
        for leaf in self.leaves:
            places.append((leaf, slice(used[leaf.kind], used[leaf.kind] + leaf.size)))
            used[leaf.kind] += leaf.size
        return places

"""An observation space, and the way from the env's observations to the networks' inputs.

All but the images go into one row of numbers, in this order:

    critic-only numbers | numbers | mask | last action | options | critic-only options

So what is standardised lies together, as do the options and all that the actor may see.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from softac.core.choices import Choices
from softac.core.images import channels_last
from softac.core.leaves import Leaf, plainly_usable, require_usable
from softac.core.scaling import Standardiser, standardise
from softac.core.types import Array, HostArray, Namespace, Observation

MASK_KEY = "action_mask"


@dataclass(frozen=True)
class Observations:
    leaves: tuple[Leaf, ...]
    history: int = 1
    action_inputs: int = 0  # columns kept for the last action, which is part of a history

    @cached_property
    def visible(self) -> Observations:
        """Without the leaves that only the critics see."""
        leaves = tuple(leaf for leaf in self.leaves if not leaf.critic_only)
        return Observations(leaves, self.history, self.action_inputs)

    @cached_property
    def images(self) -> list[Leaf]:
        return self._of("image") + self._of("image", critic_only=True)

    @cached_property
    def columns(self) -> dict[Leaf, slice]:
        """Where each leaf lies in a row."""
        ends = accumulate(leaf.size for leaf in self._row)
        places = zip(self._row, ends, strict=True)
        return {leaf: slice(end - leaf.size, end) for leaf, end in places}

    @cached_property
    def width(self) -> int:
        return sum(leaf.size for leaf in self._row)

    @cached_property
    def measured(self) -> int:
        """How many of the first columns are standardised."""
        return sum(leaf.size for leaf in self.leaves if leaf.kind == "numbers")

    @cached_property
    def mask(self) -> slice | None:
        size = sum(leaf.size for leaf in self._of("mask"))
        return slice(self.measured, self.measured + size) if size else None

    @cached_property
    def last_action(self) -> slice:
        return self.columns[self._last_action]

    @cached_property
    def frame_inputs(self) -> int:
        """The features of one row."""
        return self.width - len(self._options.sizes) + self._options.total

    @property
    def inputs(self) -> int:
        """The width of `features`."""
        return self.history * self.frame_inputs

    def read(self, observation: Any, batch_shape: tuple[int, ...], what: str) -> Observation:
        """A checked copy of what an env gave, with a row for each item and no history."""
        rows = batch_shape[0] if batch_shape else 1
        numbers = np.zeros((rows, self.width))
        for leaf, columns in self._sensed:
            numbers[:, columns] = leaf.take(observation, batch_shape, what).reshape(rows, leaf.size)
        if not plainly_usable(numbers):
            for leaf, _ in self._sensed:
                require_usable(leaf.find(observation, what), what + leaf.subscript)
        if self._options.total:
            numbers[:, self.last_action.stop :] = self._checked_picks(numbers, observation, what)
        if self.mask:
            numbers[:, self.mask] = numbers[:, self.mask] != 0
        images = [self._image(leaf, observation, batch_shape, what) for leaf in self.images]
        return Observation(numbers, tuple(images))

    def arrange(self, xp: Namespace, values: dict[Leaf, Array], last_action: Array) -> Observation:
        """What `read` makes of each leaf's batch, on any namespace and so with no checks."""

        def entries(leaf: Leaf) -> Array:
            if leaf is self._last_action:
                return last_action
            rows = values[leaf].reshape(-1, leaf.size)
            if leaf.kind == "options":
                return rows - np.array([leaf.low], rows.dtype)
            return (rows != 0).astype(rows.dtype) if leaf.kind == "mask" else rows

        images = tuple(channels_last(xp, leaf, values[leaf]) for leaf in self.images)
        return Observation(xp.concat([entries(leaf) for leaf in self._row], axis=1), images)

    def picks(self, numbers: Array) -> Array:
        """The options of raw rows, counted from 0."""
        return numbers[:, self.last_action.stop :] - self._starts

    def legal(self, numbers: Array) -> Array | None:
        """For rows of numbers, which discrete options their masks allow."""
        return None if self.mask is None else numbers[:, self.mask] > 0

    def visible_part(self, observation: Observation) -> Observation:
        columns = slice(self._hidden_numbers, self._hidden_numbers + self.visible.width)
        images = observation.images[: len(self.visible.images)]
        return Observation(observation.numbers[..., columns], images)

    def visible_standardiser(self, standardiser: Standardiser) -> Standardiser:
        return Standardiser(*(row[:, self._hidden_numbers :] for row in standardiser))

    def features(self, xp: Namespace, standardiser: Standardiser | None, numbers: Array) -> Array:
        """(batch, inputs) from (batch, history, width), with all that the actor may see first."""
        rows = numbers.reshape(-1, self.width)
        if self.measured == self.width:
            frames = standardise(xp, standardiser, rows)
        else:
            parts = [
                standardise(xp, standardiser, rows[:, : self.measured]),
                rows[:, self.measured : self.last_action.stop].astype(xp.float32),
            ]
            if self._options.total:
                parts.append(self._options.one_hot(xp, rows[:, self.last_action.stop :]))
            frames = xp.concat(parts, axis=1)
        if self.visible.inputs == self.inputs:
            return frames.reshape(-1, self.inputs)
        start, stop = self._hidden_numbers, self._hidden_numbers + self.visible.frame_inputs
        parts = [frames[:, start:stop], frames[:, :start], frames[:, stop:]]
        return xp.concat([part.reshape(len(numbers), -1) for part in parts], axis=1)

    def _checked_picks(self, numbers: HostArray, observation: Any, what: str) -> HostArray:
        picks: HostArray = self.picks(numbers)
        if ((picks < 0) | (picks >= self._options.sizes) | (picks % 1 != 0)).any():
            for leaf in self.leaves:
                if leaf.kind == "options":
                    leaf.require_within_bounds(leaf.find(observation, what), what)
        return picks

    def _image(
        self, leaf: Leaf, observation: Any, batch_shape: tuple[int, ...], what: str
    ) -> HostArray:
        array = leaf.take(observation, batch_shape, what)
        if array.dtype != np.uint8:
            require_usable(array, what + leaf.subscript)
            if leaf.dtype == "uint8":  # or the cast would wrap around, or round to nothing
                entries = (0,) * leaf.size, (255,) * leaf.size
                Leaf(leaf.keys, "options", leaf.shape, "", *entries).require_within_bounds(
                    array, what
                )
        return np.array(channels_last(np, leaf, array), stored_dtype(leaf), order="C")

    def _of(self, kind: str, *, critic_only: bool = False) -> list[Leaf]:
        return [
            each for each in self.leaves if (each.kind, each.critic_only) == (kind, critic_only)
        ]

    @cached_property
    def _last_action(self) -> Leaf:
        return Leaf((), "numbers", (self.action_inputs,), "last action")

    @cached_property
    def _row(self) -> list[Leaf]:
        numbers = self._of("numbers", critic_only=True) + self._of("numbers")
        return [*numbers, *self._of("mask"), self._last_action, *self._option_leaves]

    @cached_property
    def _sensed(self) -> list[tuple[Leaf, slice]]:
        return [place for place in self.columns.items() if place[0] is not self._last_action]

    @cached_property
    def _hidden_numbers(self) -> int:
        return self.measured - self.visible.measured

    @cached_property
    def _option_leaves(self) -> list[Leaf]:
        return self._of("options") + self._of("options", critic_only=True)

    @cached_property
    def _options(self) -> Choices:
        return Choices(tuple(n for leaf in self._option_leaves for n in leaf.option_counts))

    @cached_property
    def _starts(self) -> HostArray:
        return np.array([[start for leaf in self._option_leaves for start in leaf.low]], float)


def stored_dtype(image: Leaf) -> type[np.generic]:
    return np.uint8 if image.dtype == "uint8" else np.float32

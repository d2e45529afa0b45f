"""Discrete choices: several branches, each with its own options, laid end to end."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softac.core.types import Array, HostArray, Namespace

ILLEGAL = -1e9  # a finite logit, so that no NaN arises where nothing is legal


@dataclass(frozen=True)
class Choices:
    """A pick is an option's index within its branch."""

    sizes: tuple[int, ...]

    @cached_property
    def total(self) -> int:
        return sum(self.sizes)

    @cached_property
    def branch(self) -> HostArray:
        """For each option, its branch."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def first(self) -> HostArray:
        """For each branch, where its options start."""
        return np.cumsum((0, *self.sizes))[:-1]

    @cached_property
    def pick(self) -> HostArray:
        """For each option, its index within its branch."""
        return np.asarray(np.arange(self.total) - self.first[self.branch])

    def one_hot(self, xp: Namespace, picks: Array) -> Array:
        """(rows, options) from (rows, branches)."""
        return (xp.take(picks, self.branch, axis=1) == self.pick[None].astype(np.float32)).astype(
            xp.float32
        )

    def by_branch(self, xp: Namespace, values: Array, padding: float) -> Array:
        """(rows, branches, most options) from (rows, options)."""
        places, real = self._grid
        return xp.where(real, xp.take(values, places, axis=1), padding)

    def best(self, xp: Namespace, scores: Array, legal: Array | None) -> Array:
        """Each branch's legal pick with the highest score, as a float."""
        if legal is not None:
            scores = xp.where(legal, scores, ILLEGAL)
        return xp.argmax(self.by_branch(xp, scores, 2 * ILLEGAL), axis=2).astype(xp.float32)

    def has_options(self, legal: HostArray) -> HostArray:
        """For each row, whether every branch has a legal option."""
        return np.asarray(np.logical_or.reduceat(legal, self.first, axis=1).all(axis=1))

    def allows(self, legal: HostArray, picks: HostArray) -> HostArray:
        """For each row, whether all its picks are legal."""
        places = self.first + picks.astype(int)
        return np.asarray(np.take_along_axis(legal, places, axis=1).all(axis=1))

    @cached_property
    def _grid(self) -> tuple[HostArray, HostArray]:
        picks = np.arange(max(self.sizes))
        real = picks < np.array(self.sizes)[:, None]
        return self.first[:, None] + picks * real, real[None]


def gumbel(xp: Namespace, normals: Array) -> Array:
    """A Gumbel draw from each two normal ones: their squares sum to an exponential."""
    half = normals.shape[1] // 2
    squares = normals * normals
    return -xp.log(squares[:, :half] + squares[:, half:] + 1e-30)

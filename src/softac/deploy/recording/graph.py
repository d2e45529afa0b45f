"""The few operations that a recorded pass consists of."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from softac.core.types import HostArray


class Spelling(NamedTuple):
    onnx: str
    c: str  # {f} is the suffix of libm's single-precision functions


# By NumPy's names. As in NumPy, a NaN passes through maximum and minimum.
ELEMENTWISE = {
    "add": Spelling("Add", "{0} + {1}"),
    "subtract": Spelling("Sub", "{0} - {1}"),
    "multiply": Spelling("Mul", "{0} * {1}"),
    "divide": Spelling("Div", "{0} / {1}"),
    "power": Spelling("Pow", "pow{f}({0}, {1})"),
    "maximum": Spelling("Max", "{0} < {1} || isnan((double){1}) ? {1} : {0}"),
    "minimum": Spelling("Min", "{0} > {1} || isnan((double){1}) ? {1} : {0}"),
    "negative": Spelling("Neg", "-{0}"),
    "absolute": Spelling("Abs", "fabs{f}({0})"),
    "floor": Spelling("Floor", "floor{f}({0})"),
    "sqrt": Spelling("Sqrt", "sqrt{f}({0})"),
    "exp": Spelling("Exp", "exp{f}({0})"),
    "log": Spelling("Log", "log{f}({0})"),
    "tanh": Spelling("Tanh", "tanh{f}({0})"),
    "sin": Spelling("Sin", "sin{f}({0})"),
    "cos": Spelling("Cos", "cos{f}({0})"),
    "equal": Spelling("Equal", "{0} == {1}"),
    "less": Spelling("Less", "{0} < {1}"),
    "less_equal": Spelling("LessOrEqual", "{0} <= {1}"),
    "logical_and": Spelling("And", "{0} && {1}"),
    "logical_or": Spelling("Or", "{0} || {1}"),
    "logical_not": Spelling("Not", "!{0}"),
    "where": Spelling("Where", "{0} ? {1} : {2}"),
}


@dataclass(frozen=True, eq=False)
class Node:
    """An array, and how it comes about. It is recorded for one row, whose axis stays the first.

    `op` is one of ELEMENTWISE, or: input, constant, cast, reshape, permute, take, concat, matmul
    (of two matrices), or sum, max or argmax (which keep their axis).
    """

    op: str
    value: HostArray  # a constant's own; of any other, only the shape and dtype count
    sources: tuple[Node, ...] = ()
    axis: int = 0
    places: tuple[int, ...] = ()  # those that take takes, or the axes in permute's order
    serial: int = field(default_factory=itertools.count().__next__)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.value.dtype

    @property
    def even_places(self) -> range | None:
        """The places as a range, if they rise in even steps."""
        first, last = self.places[0], self.places[-1]
        even = range(first, last + 1, max((last - first) // max(len(self.places) - 1, 1), 1))
        return even if tuple(even) == self.places else None


class Graph(NamedTuple):
    inputs: Sequence[Node]
    outputs: Sequence[Node]

    def steps(self) -> list[Node]:
        """The constants and operations that the outputs need, each after its sources."""
        needed: set[Node] = set()
        newest: Iterable[Node] = self.outputs
        while newest := set(newest) - needed:
            needed |= newest
            newest = [source for node in newest for source in node.sources]
        return sorted(needed - set(self.inputs), key=lambda node: node.serial)

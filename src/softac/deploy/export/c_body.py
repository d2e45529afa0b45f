"""A graph as C statements: a nest of loops for each operation, over fixed buffers."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from softac.core.errors import SoftacError
from softac.core.types import HostArray
from softac.deploy.recording.graph import ELEMENTWISE, Graph, Node

TYPES = {"float32": "float", "float64": "double", "bool": "_Bool", "int32": "long", "int64": "long"}
LONG_SUM = 1024  # terms beyond which a float total loses more than NumPy's blocked one


class Body:
    """`inputs` and `outputs` say where each of the graph's lies: a float pointer, and an offset."""

    def __init__(
        self, graph: Graph, inputs: Sequence[tuple[str, int]], outputs: Sequence[tuple[str, int]]
    ) -> None:
        self.constants: list[str] = []
        self.statements: list[str] = []
        self._places = dict(zip(graph.inputs, inputs, strict=True))
        self._buffers: dict[str, tuple[np.dtype[Any], int]] = {}
        self._free: list[str] = []
        steps = [node for node in graph.steps() if node.op not in ("constant", "reshape")]
        reads = [*graph.outputs, *(source for node in steps for source in node.sources)]
        unread = Counter(map(_stored, reads))
        for node in steps:
            self._places[node] = self._buffer(node), 0
            self.statements.append(self._statement(node))
            for source in map(_stored, node.sources):
                unread[source] -= 1
                if not unread[source] and source.sources:
                    self._free.append(self._places[source][0])
        for node, (pointer, offset) in zip(graph.outputs, outputs, strict=True):
            size = node.value.size
            target = _entry(pointer, offset, [size], _counters([size]))
            entry = self._at(node, _counters([size]), [size])
            self.statements.append(_loops([size], f"{target} = (float){entry};"))

    @property
    def buffers(self) -> list[str]:
        return [f"{_type(t)} {name}[{size}];" for name, (t, size) in self._buffers.items()]

    @property
    def buffer_bytes(self) -> int:
        return sum(dtype.itemsize * size for dtype, size in self._buffers.values())

    def _buffer(self, node: Node) -> str:
        """The free one that is nearest in size, grown if need be, or else a new one."""
        size = node.value.size
        fitting = [name for name in self._free if self._buffers[name][0] == node.dtype]
        if fitting:
            name = min(fitting, key=lambda name: abs(self._buffers[name][1] - size))
            self._free.remove(name)
            size = max(size, self._buffers[name][1])
        else:
            name = f"t{len(self._buffers)}"
        self._buffers[name] = node.dtype, size
        return name

    def _statement(self, node: Node) -> str:
        first, at = node.sources[0], _counters(node.shape)
        if node.op == "matmul":
            return self._matmul(node)
        if node.op == "concat":
            return self._concat(node)
        if node.op in ("sum", "max", "argmax"):
            return self._reduction(node)
        if node.op == "cast":
            value = f"({_type(node.dtype)}){self._at(first, at)}"
        elif node.op == "permute":
            value = self._at(first, [at[node.places.index(axis)] for axis in range(len(at))])
        elif node.op == "take":
            if first.shape[node.axis] == 1:  # a table would go unused, which compilers warn of
                place = "0"
            elif even := node.even_places:
                place = f"({_sum([even.start, _times(at[node.axis], even.step)])})"
            else:
                place = f"{self._constant(np.array(node.places))}[{at[node.axis]}]"
            value = self._at(first, _with(at, node.axis, place))
        else:
            operands = [self._at(each, at[len(at) - len(each.shape) :]) for each in node.sources]
            suffix = "f" if node.dtype == np.float32 else ""
            value = ELEMENTWISE[node.op].c.format(*operands, f=suffix)
        return _loops(node.shape, f"{self._at(node, at)} = {value};")

    def _matmul(self, node: Node) -> str:
        """The innermost loop runs along a row of weights, so that compilers can vectorise it."""
        (x, y), (rows, columns) = node.sources, node.shape
        terms, (row,) = x.shape[1], _counters([rows])
        kind = "double" if terms > LONG_SUM else _type(node.dtype)
        product = f"{self._at(x, [row, 'k'])} * {self._at(y, ['k', 'j'])}"
        lines = [
            f"{kind} total[{columns}] = {{0}};",
            _loop("k", terms, _loop("j", columns, f"total[j] += {product};")),
            _loop("j", columns, f"{self._at(node, [row, 'j'])} = ({_type(node.dtype)})total[j];"),
        ]
        return _loops([rows], _block(lines))

    def _concat(self, node: Node) -> str:
        statements, start = [], 0
        for part in node.sources:
            at = _counters(part.shape)
            target = self._at(node, _with(at, node.axis, f"({_sum([start, at[node.axis]])})"))
            statements.append(_loops(part.shape, f"{target} = {self._at(part, at)};"))
            start += part.shape[node.axis]
        return "\n".join(statements)

    def _reduction(self, node: Node) -> str:
        (source,), at = node.sources, _counters(node.shape)
        term, best = (self._at(source, _with(at, node.axis, place)) for place in ("k", "best"))
        if node.op == "sum":
            start, step, result = "double total = 0;", f"total += {term};", "total"
        else:  # of equal entries the first wins, as in NumPy
            start, step = "long best = 0;", f"if ({term} > {best}) best = k;"
            result = "best" if node.op == "argmax" else best
        lines = [start, _loop("k", source.shape[node.axis], step)]
        lines.append(f"{self._at(node, at)} = ({_type(node.dtype)}){result};")
        return _loops(node.shape, _block(lines))

    def _at(self, node: Node, at: Sequence[str], shape: Sequence[int] | None = None) -> str:
        """One of the node's entries."""
        stored = _stored(node)
        if stored not in self._places:
            self._places[stored] = self._constant(stored.value), 0
        return _entry(*self._places[stored], node.shape if shape is None else shape, at)

    def _constant(self, value: HostArray) -> str:
        name, literals = f"c{len(self.constants)}", _literals(value)
        rows = (", ".join(literals[start : start + 5]) for start in range(0, value.size, 5))
        entries = ",\n    ".join(rows)
        self.constants.append(
            f"static const {_type(value.dtype)} {name}[{value.size}] = {{\n    {entries}\n}};"
        )
        return name


def _stored(node: Node) -> Node:
    """Every array is kept in row-major order, so a reshape moves nothing."""
    return node.sources[0] if node.op == "reshape" else node


def _type(dtype: np.dtype[Any]) -> str:
    if dtype.name not in TYPES:
        raise SoftacError(f"This policy's trunk computes in {dtype}, which C lacks. Use float32.")
    return TYPES[dtype.name]


def _literals(value: HostArray) -> list[str]:
    if value.dtype.kind != "f":
        return [str(int(entry)) for entry in value.flat]
    form = "{:.8e}f" if value.dtype == np.float32 else "{:.16e}"  # enough to give the same bits
    words = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}
    return [form.format(x) if math.isfinite(x) else words[str(x)] for x in value.ravel().tolist()]


def _entry(array: str, offset: int, shape: Sequence[int], at: Sequence[str]) -> str:
    """An axis of length one is skipped, which is also how it broadcasts."""
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    terms = [_times(at[axis], math.prod(shape[axis + 1 :])) for axis in axes]
    return f"{array}[{_sum([offset, *terms])}]"


def _times(term: str, factor: int) -> str:
    return term if factor == 1 or term == "0" else f"{term} * {factor}"


def _sum(terms: Sequence[str | int]) -> str:
    return " + ".join(str(term) for term in terms if str(term) != "0") or "0"


def _with(at: Sequence[str], axis: int, place: str) -> list[str]:
    return [*at[:axis], place, *at[axis + 1 :]]


def _counters(shape: Sequence[int]) -> list[str]:
    return [f"i{axis}" if length > 1 else "0" for axis, length in enumerate(shape)]


def _loops(shape: Sequence[int], statement: str) -> str:
    for counter, length in reversed([*zip(_counters(shape), shape, strict=True)]):
        statement = _loop(counter, length, statement) if length > 1 else statement
    return statement


def _loop(counter: str, length: int, statement: str) -> str:
    head = f"for (long {counter} = 0; {counter} < {length}; {counter}++)"
    return f"{head} {statement}" if statement.startswith("{") else f"{head}\n{indent(statement)}"


def _block(lines: Sequence[str]) -> str:
    return "{\n" + indent("\n".join(lines)) + "\n}"


def indent(text: str) -> str:
    return textwrap.indent(text, "    ")

"""A graph as a straight run of NumPy calls.

On one row, NumPy's time goes to making arrays and views, not to arithmetic. Here all of those
are made once, and each step is one call that writes into its own buffer.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from softac.core.types import HostArray
from softac.deploy.recording.graph import Graph, Node

# On NumPy's scalars these are several times quicker than on arrays of one entry.
_ON_SCALARS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "sqrt": "{} ** 0.5",
}


class Playback:
    """Runs a graph, from any number of threads. What it returns is the caller's to keep."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._idle: list[Callable[..., list[HostArray]]] = []  # each has buffers of its own

    def run(self, *inputs: HostArray) -> list[HostArray]:
        try:
            function = self._idle.pop()
        except IndexError:
            function = _Writer(self._graph).function()
        outputs = function(*inputs)
        self._idle.append(function)
        return outputs


class _Writer:
    """Writes the function. Its text holds only names that are made here, never a file's."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._steps = graph, graph.steps()
        self._uses = Counter([*graph.outputs, *(s for node in self._steps for s in node.sources)])
        self._globals: dict[str, object] = {}
        self._arrays = {node: np.zeros(node.shape, node.dtype) for node in graph.inputs}
        self._scalars: dict[Node, str] = {}  # what holds a node of one entry as a scalar
        self._lines: dict[Node, str] = {}

    def function(self) -> Callable[..., list[HostArray]]:
        inputs = {f"input{index}": node for index, node in enumerate(self._graph.inputs)}
        for name, node in inputs.items():
            self._lines[node] = f"{self._name(self._arrays[node])}[...] = {name}"
        for node in self._steps:
            view = self._view(node)
            self._arrays[node] = np.zeros(node.shape, node.dtype) if view is None else view
            if view is None:
                self._lines[node] = self._on_scalars(node) or self._on_arrays(node)
        copies = [f"{self._name(self._arrays[node])}.copy()" for node in self._graph.outputs]
        lines = [f"def run({', '.join(inputs)}):", *self._lines.values()]
        exec("\n ".join([*lines, f"return [{', '.join(copies)}]"]), self._globals)
        function = self._globals.pop("run")
        assert callable(function)
        return function

    def _name(self, value: object) -> str:
        name = f"g{len(self._globals)}"
        self._globals[name] = value
        return name

    def _view(self, node: Node) -> HostArray | None:
        """The node's array, if it takes no work to fill."""
        if node.op == "constant":
            if node.value.size == 1:
                self._scalars[node] = self._name(node.value.flat[0])
            return node.value
        source = self._arrays[node.sources[0]]
        if node.op == "permute":
            return source.transpose(node.places)
        if node.op == "take" and (places := node.even_places):
            return source[_along(node.axis, slice(places.start, places.stop, places.step))]
        if node.op == "reshape" and np.may_share_memory(view := source.reshape(node.shape), source):
            return view
        return None

    def _on_scalars(self, node: Node) -> str | None:
        if node.value.size > 1 or node.dtype.kind != "f":
            return None
        if node.op == "sum":
            expression = self._sum(node.sources[0])
        elif node.op in _ON_SCALARS:
            operands = (self._scalars.get(s) or f"{self._operand(s)}[()]" for s in node.sources)
            expression = _ON_SCALARS[node.op].format(*operands)
        else:
            return None
        self._scalars[node] = f"scalar{node.serial}"
        return f"{self._operand(node)}[()] = {self._scalars[node]} = {expression}"

    def _sum(self, terms: Node) -> str:
        """A dot product is the quickest sum, and can take in the multiplication before it."""
        factors = [self._arrays[terms], np.ones(terms.shape, terms.dtype)]
        unshared_product = terms.op == "multiply" and self._uses[terms] == 1
        if unshared_product and terms.sources[0].shape == terms.sources[1].shape:
            factors = [self._arrays[source] for source in terms.sources]
            del self._lines[terms]
        return "{}.dot({})".format(*(self._name(factor.squeeze()) for factor in factors))

    def _on_arrays(self, node: Node) -> str:
        name, array = self._name, self._arrays[node]
        sources = [self._arrays[source] for source in node.sources]
        first, out = name(sources[0]), name(array)
        match node.op:
            case "cast" | "reshape":
                return f"{name(array.reshape(sources[0].shape))}[...] = {first}"
            case "concat":
                ends = np.cumsum([source.shape[node.axis] for source in sources])
                parts = zip(np.split(array, ends[:-1], node.axis), sources, strict=True)
                return "; ".join(f"{name(part)}[...] = {name(source)}" for part, source in parts)
            case "take":
                return f"{first}.take({name(np.array(node.places))}, {node.axis}, {out}, 'clip')"
            case "matmul":
                return f"{first}.dot({name(sources[1])}, {out})"
            case "sum" | "max" | "argmax":
                return f"{first}.{node.op}({node.axis}, out={out}, keepdims=True)"
        call = f"{name(getattr(np, node.op))}({', '.join(map(self._operand, node.sources))}"
        return f"{out}[...] = {call})" if node.op == "where" else f"{call}, out={out})"

    def _operand(self, node: Node) -> str:
        """An array with no axes is broadcast more quickly than one with axes of length one."""
        array = self._arrays[node]
        return self._name(array.squeeze() if array.size == 1 else array)


def _along(axis: int, part: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, part)

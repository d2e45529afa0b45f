"""A policy as an ONNX model."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from onnx import helper, numpy_helper

from softac import __version__
from softac.core.errors import SoftacError
from softac.core.leaves import Leaf
from softac.core.types import HostArray
from softac.deploy.actor import Actor
from softac.deploy.export.check import join_leaves, require_agreement, split_leaves
from softac.deploy.export.program import memory_size, record_decision
from softac.deploy.recording.graph import ELEMENTWISE, Graph, Node

OPSET, IR_VERSION = 17, 8  # a runtime refuses anything newer than itself


def checked_onnx(actor: Actor) -> bytes:
    content = _model(actor).SerializeToString()
    require_agreement(actor, partial(_run, actor, content), "The ONNX model")
    return bytes(content)


def _model(actor: Actor) -> onnx.ModelProto:
    inputs, outputs = _names(actor)
    graph = _Writer(record_decision(actor), inputs, outputs).graph()
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="softac",
        producer_version=__version__,
    )
    interface = actor.interface
    leaves = [*zip(inputs, interface.observations.leaves, strict=False)]
    leaves += zip(outputs, interface.actions.leaves, strict=False)
    facts = {
        "env": actor.env.name,
        "history": interface.observations.history,
        "action_repeat": interface.action_repeat,
        "keys": {name: leaf.keys for name, leaf in leaves},
    }
    helper.set_model_props(model, {name: json.dumps(fact) for name, fact in facts.items()})
    return model


def _names(actor: Actor) -> tuple[list[str], list[str]]:
    """The inputs' and the outputs'. ONNX needs each to be different, and none to be empty."""
    observed, acted = actor.interface.observations.leaves, actor.interface.actions.leaves
    memory_in, memory_out = (["memory"], ["next_memory"]) if memory_size(actor) else ([], [])
    taken = {"", *memory_in, *memory_out}
    taken |= {
        side
        for side, leaves in [("observation", observed), ("action", acted)]
        if not leaves[0].keys
    }

    def name(side: str, leaf: Leaf) -> str:
        if not leaf.keys:
            return side
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in leaf.name)
        while text in taken:
            text = f"{side}.{text}"
        taken.add(text)
        return text

    inputs = [name("observation", leaf) for leaf in observed]
    return inputs + memory_in, [name("action", leaf) for leaf in acted] + memory_out


class _Writer:
    def __init__(self, graph: Graph, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self._graph, self._inputs, self._outputs = graph, inputs, outputs
        self._names = dict(zip(graph.inputs, inputs, strict=True))
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def graph(self) -> onnx.GraphProto:
        for node in self._graph.steps():
            self._names[node] = self._write(node)
        for name, node in zip(self._outputs, self._graph.outputs, strict=True):
            self._nodes.append(helper.make_node("Identity", [self._for_each_row(node)], [name]))
        inputs = list(map(_declaration, self._inputs, self._graph.inputs, strict=True))
        outputs = list(map(_declaration, self._outputs, self._graph.outputs, strict=True))
        return helper.make_graph(self._nodes, "softac policy", inputs, outputs, self._weights)

    def _write(self, node: Node) -> str:
        sources, axis = [self._names[source] for source in node.sources], node.axis
        match node.op:
            case "constant":
                return self._constant(node.value)
            case "cast":
                return self._op("Cast", *sources, to=helper.np_dtype_to_tensor_dtype(node.dtype))
            case "reshape":
                return self._op("Reshape", *sources, self._integers(-1, *node.shape[1:]))
            case "permute":
                return self._op("Transpose", *sources, perm=node.places)
            case "take" if even := node.even_places:
                limits = map(self._integers, (even.start, even.stop, axis, even.step))
                return self._op("Slice", *sources, *limits)
            case "take":
                return self._op("Gather", *sources, self._integers(*node.places), axis=axis)
            case "concat":
                return self._op("Concat", *map(self._for_each_row, node.sources), axis=axis)
            case "matmul":
                return self._op("MatMul", *sources)
            case "sum":
                return self._op("ReduceSum", *sources, self._integers(axis))
            case "max":
                return self._op("ReduceMax", *sources, axes=[axis])
            case "argmax":
                return self._op("ArgMax", *sources, axis=axis)
        return self._op(ELEMENTWISE[node.op].onnx, *sources)

    def _for_each_row(self, node: Node) -> str:
        """A constant was recorded for one row, so here it is repeated for the whole batch."""
        if node.op != "constant":
            return self._names[node]
        rows = self._op("Shape", self._inputs[0], end=1)
        shape = self._op("Concat", rows, self._integers(*node.shape[1:]), axis=0)
        return self._op("Expand", self._names[node], shape)

    def _op(self, kind: str, *sources: str, **attributes: Any) -> str:
        name = self._new_name(kind)
        self._nodes.append(helper.make_node(kind, sources, [name], **attributes))
        return name

    def _integers(self, *values: int) -> str:
        return self._constant(np.array(values, np.int64))

    def _constant(self, value: HostArray) -> str:
        name = self._new_name("constant")
        self._weights.append(numpy_helper.from_array(value, name))
        return name

    def _new_name(self, kind: str) -> str:
        name = f"{kind}_{len(self._nodes) + len(self._weights)}"
        while name in self._inputs or name in self._outputs:
            name += "_"
        return name


def _declaration(name: str, node: Node) -> onnx.ValueInfoProto:
    dtype = helper.np_dtype_to_tensor_dtype(node.dtype)
    return helper.make_tensor_value_info(name, dtype, ["batch", *node.shape[1:]])


def _run(actor: Actor, content: bytes, observations: HostArray) -> HostArray:
    leaves, acted = actor.interface.observations.leaves, len(actor.interface.actions.leaves)
    size, inputs, actions = memory_size(actor), _names(actor)[0], []
    memory = [np.zeros((observations.shape[1], size), np.float32)] if size else []
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        for rows in observations:
            feeds = dict(zip(inputs, split_leaves(leaves, rows) + memory, strict=True))
            outputs = session.run(None, feeds)
            actions.append(join_leaves(outputs[:acted]))
            memory = outputs[acted:]
    except Exception as error:  # the runtime's errors have no base class of their own
        raise SoftacError(
            f"ONNX Runtime cannot run this policy, so nothing was written: {error} A trunk of "
            "your own should compute in float32, and keep the batch as the first axis."
        ) from error
    return np.array(actions)

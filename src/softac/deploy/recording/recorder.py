"""An array that notes what NumPy is asked to do with it.

NumPy hands it every call that it takes part in. So the namespace is NumPy itself, which also
settles each result's shape and dtype, and computes at once whatever depends on no input.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from softac.core.errors import SoftacError
from softac.core.types import Array, HostArray
from softac.deploy.recording.composites import COMPOSITES, ON_BOOLEANS
from softac.deploy.recording.graph import ELEMENTWISE, Graph, Node


def record(function: Callable[..., Sequence[Array]], examples: Sequence[HostArray]) -> Graph:
    """What `function` does to arrays with the shapes and dtypes of `examples`."""
    inputs = [Node("input", np.zeros_like(example)) for example in examples]
    try:
        with np.errstate(all="ignore"):
            outputs = function(*map(Recorded, inputs))
    except (AttributeError, TypeError, ValueError) as error:
        _refuse(f"does something that cannot be recorded ({error})")
    return Graph(inputs, [_node(output) for output in outputs])


def _refuse(what: str) -> NoReturn:
    raise SoftacError(
        f"This policy cannot be exported: its trunk {what}. Write that step with the operations "
        "that docs/deployment.md lists."
    )


class Recorded(NDArrayOperatorsMixin):
    def __init__(self, node: Node) -> None:
        self.node, self.shape, self.dtype = node, node.shape, node.dtype
        self.ndim, self.size = node.value.ndim, node.value.size

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if options.get("out", (None,))[0] is operands[0]:
            del options["out"]  # as in JAX, `x += y` makes a new x
        if all(_example(operand).dtype == bool for operand in operands):
            name = ON_BOOLEANS.get(name, name)
        return _call(name, *operands, **options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _call(function.__name__, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        """Methods are the functions of the same name."""
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"it uses an array's {name}")
        return partial(_call, name, self)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        _refuse("turns its input into a plain array, as asarray does")

    def __bool__(self) -> NoReturn:
        _refuse("branches on its input's values, where it could use xp.where")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Array:
        shape = self.node.value[key].shape
        parts = [part for part in (key if isinstance(key, tuple) else (key,)) if part is not None]
        picked = [part for part in parts if part is not ... and not isinstance(part, slice)]
        if len(picked) > 1 and any(map(np.ndim, picked)):
            _refuse("indexes several axes at once with arrays")
        x, axis = self, 0
        for part in parts:
            if part is ...:
                axis += self.ndim - len(parts) + 1
            else:
                x, axis = _take(x, np.arange(self.shape[axis])[part].ravel(), axis), axis + 1
        return x.reshape(shape)

    def reshape(self, *shape: Any) -> Array:
        return _reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Array:
        return _permute(self, axes[0] if len(axes) == 1 else axes)


def _call(name: str, *arguments: Any, **options: Any) -> Array:
    if name in _PRIMITIVES:
        return _PRIMITIVES[name](*arguments, **options)
    if name in ELEMENTWISE:
        return _elementwise(name, *arguments, **options)
    if name in COMPOSITES:
        return COMPOSITES[name](*arguments, **options)
    _refuse(f"calls {name}")


def _example(x: Array) -> HostArray:
    return x.node.value if isinstance(x, Recorded) else np.asarray(x)


def _promotable(x: Array) -> Any:
    """Python's numbers stay as they are, since they take the other operand's precision."""
    return x if type(x) in (int, float) else _example(x)


def _node(x: Array) -> Node:
    return x.node if isinstance(x, Recorded) else Node("constant", np.asarray(x))


def _note(op: str, value: Array, *sources: Array, **details: Any) -> Array:
    value = np.asarray(value)
    return Recorded(Node(op, value, tuple(map(_node, sources)), **details)) if value.size else value


def _cast(x: Array, dtype: Any) -> Array:
    if not isinstance(x, Recorded):
        return np.asarray(x, dtype)
    return x if x.dtype == dtype else _note("cast", x.node.value.astype(dtype), x)


def _elementwise(name: str, *operands: Array) -> Array:
    ufunc = getattr(np, name)
    value = ufunc(*map(_promotable, operands))
    common = np.result_type(*map(_promotable, operands), value)
    dtype = bool if name.startswith("logical") else common
    return _note(name, value, *(_cast(operand, dtype) for operand in operands))


def _where(condition: Array, x: Array, y: Array) -> Array:
    value = np.where(_example(condition), _promotable(x), _promotable(y))
    return _note("where", value, _cast(condition, bool), *(_cast(z, value.dtype) for z in (x, y)))


def _reshape(x: Recorded, shape: Any) -> Array:
    value = x.node.value.reshape(shape)
    if x.node.op == "reshape":
        x = Recorded(x.node.sources[0])
    return x if x.shape == value.shape else _note("reshape", value, x)


def _permute(x: Recorded, axes: Sequence[int]) -> Array:
    places = normalize_axis_tuple(tuple(axes), x.ndim)
    return _note("permute", x.node.value.transpose(places), x, places=places)


def _take(x: Array, indices: Array, axis: int) -> Array:
    if isinstance(indices, Recorded):
        _refuse("indexes with values that depend on its input")
    axis = normalize_axis_index(axis, x.ndim)
    places = tuple(np.arange(x.shape[axis])[indices].ravel().tolist())
    shape = (*x.shape[:axis], *np.shape(indices), *x.shape[axis + 1 :])
    if places != tuple(range(x.shape[axis])):
        x = _note("take", _example(x).take(places, axis), x, axis=axis, places=places)
    return x.reshape(shape)


def _concat(arrays: Sequence[Array], axis: int = 0) -> Array:
    value = np.concat([_example(array) for array in arrays], axis)
    parts = [_cast(array, value.dtype) for array in arrays if array.size]
    if len(parts) == 1:
        return parts[0]
    return _note("concat", value, *parts, axis=axis % value.ndim)


def _matmul(x: Array, y: Array) -> Array:
    value = np.matmul(_example(x), _example(y))
    x, y = _cast(x, value.dtype), _cast(y, value.dtype)
    if y.ndim > 2:  # a matrix for each row, as in attention
        return (x[..., None] * y[..., None, :, :]).sum(axis=-2).reshape(value.shape)
    x, y = x.reshape(-1, len(y)), y.reshape(len(y), -1)
    return _note("matmul", value.reshape(len(x), -1), x, y).reshape(value.shape)


def _reduce(op: str, x: Recorded, axis: Any = None, *, keepdims: bool = False) -> Array:
    def along(x: Array, axis: int) -> Array:
        value = getattr(np, op)(x.node.value, axis, keepdims=True)
        return _note(op, value, x if op == "argmax" else _cast(x, value.dtype), axis=axis)

    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if 0 in axes:
        _refuse("mixes the rows of a batch")
    shape = getattr(np, op)(x.node.value, axis, keepdims=keepdims).shape
    return reduce(along, axes, x).reshape(shape)


def _as_reshape(function: Callable[..., HostArray], x: Recorded, *args: Any, **kw: Any) -> Array:
    return _reshape(x, function(x.node.value, *args, **kw).shape)


def _filled(x: Recorded, fill_value: float, dtype: Any = None) -> HostArray:
    return np.full_like(x.node.value, fill_value, dtype)


_PRIMITIVES: dict[str, Callable[..., Array]] = {
    "astype": _cast,
    "where": _where,
    "reshape": _reshape,
    "transpose": _permute,
    "take": _take,
    "concatenate": _concat,
    "matmul": _matmul,
    "full_like": _filled,
    "expand_dims": partial(_as_reshape, np.expand_dims),
    "squeeze": partial(_as_reshape, np.squeeze),
    **{op: partial(_reduce, op) for op in ("sum", "max", "argmax")},
}

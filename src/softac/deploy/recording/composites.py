"""NumPy's functions that are written with others, so that no exporter needs to know them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from softac.core.types import Array

ON_BOOLEANS = {
    "bitwise_and": "logical_and",
    "multiply": "logical_and",
    "bitwise_or": "logical_or",
    "add": "logical_or",
    "invert": "logical_not",
}


def _mean(x: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    total = x.sum(axis, keepdims=keepdims)
    return total / (x.size // total.size)


def _var(x: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    return np.square(x - x.mean(axis, keepdims=True)).mean(axis, keepdims=keepdims)


def _norm(x: Array, *, axis: int, keepdims: bool = False) -> Array:
    return np.sqrt(np.square(x).sum(axis, keepdims=keepdims))


def _clip(x: Array, min: Array = None, max: Array = None) -> Array:
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


def _split(x: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    parts = np.split(np.arange(x.shape[axis]), indices_or_sections)
    return [np.take(x, part, axis) for part in parts]


def _stack(arrays: Sequence[Array], axis: int = 0) -> Array:
    return np.concat([np.expand_dims(array, axis) for array in arrays], axis)


def _swapaxes(x: Array, first: int, second: int) -> Array:
    axes = list(range(x.ndim))
    axes[first], axes[second] = axes[second], axes[first]
    return np.permute_dims(x, axes)


def _rearranged(function: Callable[..., Array], x: Array, amount: Any, axis: int) -> Array:
    return np.take(x, function(np.arange(x.shape[axis]), amount), axis)


COMPOSITES: dict[str, Callable[..., Array]] = {
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype),
    "log1p": lambda x: np.log(1 + x),
    "expm1": lambda x: np.exp(x) - 1,
    "logaddexp": lambda x, y: np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))),
    "greater": lambda x, y: np.less(y, x),
    "greater_equal": lambda x, y: np.less_equal(y, x),
    "not_equal": lambda x, y: ~np.equal(x, y),
    "clip": _clip,
    "dot": np.matmul,
    "mean": _mean,
    "var": _var,
    "std": lambda x, *axis, **options: np.sqrt(_var(x, *axis, **options)),
    "norm": _norm,
    "min": lambda x, *axis, **options: -(-x).max(*axis, **options),
    "split": _split,
    "stack": _stack,
    "hstack": lambda arrays: np.concat(arrays, 1),
    "swapaxes": _swapaxes,
    "roll": lambda x, shift, axis: _rearranged(np.roll, x, shift, axis),
    "repeat": lambda x, repeats, axis: _rearranged(np.repeat, x, repeats, axis),
    "zeros_like": lambda x, dtype=None: np.full_like(x, 0, dtype),
    "ones_like": lambda x, dtype=None: np.full_like(x, 1, dtype),
}

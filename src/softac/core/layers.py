"""The layers that trunks are made of, over an array namespace."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from softac.core.types import Array, HostArray, Namespace

type Layer = dict[str, Array]  # a weight is (in, out); the rest are mostly (1, out)
type Params = list[Layer]  # in the order of their use

BATCH_NORMS = ("batch", "batch_renorm")
STATISTICS = ("mean", "variance", "passes")  # kept among the parameters, but measured, not trained
EPSILON, BATCH_EPSILON = 1e-6, 1e-3
BATCH_RATE = 0.01
RENORM_AFTER, RENORM_RATIO, RENORM_SHIFT = 100_000, 3.0, 5.0


def _unchanged(x: Array, *_: int) -> Array:
    return x


class Mode(NamedTuple):
    """How a pass runs. The defaults are for acting."""

    training: bool = False  # whether batch norms measure the batch
    matmul: Callable[[Array, Array], Array] = operator.matmul
    dropout: Callable[[Array, int], Array] = _unchanged  # given the layer's index
    stop_gradient: Callable[[Array], Array] = _unchanged


class _NormalisedInput(NamedTuple):
    normalised: Array  # centred * scale + shift
    centred: Array
    scale: Array
    shift: Array


class Layers:
    """One pass through a network. Each call takes the next layer's parameters.

    On the first pass, which is given `new_linear`, each call makes them instead. So a trunk is
    one function, and needs no second one to initialise it.
    """

    def __init__(
        self,
        xp: Namespace,
        params: Params,
        norm: str,
        mode: Mode,
        new_linear: Callable[[int, int], Layer] | None = None,
    ) -> None:
        self.xp = xp
        self.batch_normalised = norm in BATCH_NORMS
        self.statistics: Params = []  # for each layer so far, its new running statistics
        self.consulted: set[str] = set()  # which of the norm and dropout settings were used
        self._params, self._norm, self._mode, self._new_linear = params, norm, mode, new_linear
        self._input: _NormalisedInput | None = None

    def linear(self, x: Array, width: int, *, bias: bool = True) -> Array:
        if self._new_linear:
            new = self._new_linear(x.shape[-1], width)
            self._params.append(new if bias else {"weight": new["weight"]})
        layer = self._next()
        product = self._product(x, layer["weight"])
        return product + layer["bias"] if bias else product

    def relu(self, x: Array) -> Array:
        if self.xp is np:
            return np.maximum(x, 0.0)
        return self.xp.where(x < 0, 0.0, x)  # its gradient is cheaper than maximum's

    def dropout(self, x: Array) -> Array:
        """At the `dropout` setting's rate in a critic; nothing elsewhere."""
        self.consulted.add("dropout")
        return self._mode.dropout(x, len(self.statistics))

    def parameter(self, initial: ArrayLike) -> Array:
        """A trained array of the trunk's own."""
        if self._new_linear:
            self._params.append({"value": np.array(initial, np.float32)})
        return self._next()["value"]

    def norm(self, x: Array, kind: str | None = None) -> Array:
        """The network's configured normalisation, unless `kind` names another."""
        if kind is None:
            kind = self._norm
            self.consulted.add("norm")
        if kind == "none":
            return x
        if self._new_linear:
            self._params.append(_new_norm(kind, x.shape[-1]))
        layer = self._next()
        if kind == "rms":
            return self._unit_rms(x) * layer["gain"]
        if kind == "layer":
            return self._unit_rms(x - self._mean(x, axis=-1)) * layer["gain"] + layer["shift"]
        centred, factor, offset = self._batch_scores(x, layer, kind == "batch_renorm")
        # Rows are combined first, so that the whole batch is gone over only once.
        scale, shift = factor * layer["gain"], offset * layer["gain"] + layer["shift"]
        normalised = centred * scale + shift
        if self._mode.training and len(self.statistics) == 1:
            self._input = _NormalisedInput(normalised, centred, scale, shift)
        return normalised

    def _product(self, x: Array, weight: Array) -> Array:
        if self._input is None or x is not self._input.normalised:
            return self._mode.matmul(x, weight)
        # Moved into the weight, the norm's gain and shift get their gradients from the weight's.
        # Then none need go back to the input, which saves one of this layer's three products.
        _, centred, scale, shift = self._input
        return self._mode.matmul(centred, scale.T * weight) + shift @ weight

    def _next(self) -> Layer:
        self.statistics.append({})
        return self._params[len(self.statistics) - 1]

    def _mean(self, x: Array, axis: int) -> Array:
        return x.sum(axis=axis, keepdims=True) / x.shape[axis]  # NumPy's own mean is slow to call

    def _unit_rms(self, x: Array) -> Array:
        return x * (1 / self.xp.sqrt(self._mean(x * x, axis=-1) + EPSILON))

    def _batch_scores(
        self, x: Array, layer: Layer, renormalise: bool
    ) -> tuple[Array, Array, Array]:
        """Standard scores, as `centred * factor + offset`."""
        xp, frozen = self.xp, self._mode.stop_gradient
        running_mean, running_variance, passes = (frozen(layer[name]) for name in STATISTICS)
        running_std = xp.sqrt(running_variance + BATCH_EPSILON)
        if not self._mode.training:
            return x - running_mean, 1 / running_std, 0.0

        mean = self._mean(x, axis=0)
        centred = x - frozen(mean)
        variance = self._mean(centred * centred, axis=0)
        std = xp.sqrt(variance + BATCH_EPSILON)
        self.statistics[-1] = {
            "mean": running_mean + BATCH_RATE * (mean - running_mean),
            "variance": running_variance + BATCH_RATE * (variance - running_variance),
            "passes": passes + 1,
        }
        ratio, shift = 1.0, 0.0
        if renormalise:  # toward the running statistics, once they can be trusted (Ioffe, 2017)
            ratio = xp.clip(std / running_std, 1 / RENORM_RATIO, RENORM_RATIO)
            shift = xp.clip((mean - running_mean) / running_std, -RENORM_SHIFT, RENORM_SHIFT)
            ready = passes >= RENORM_AFTER
            ratio, shift = frozen(xp.where(ready, ratio, 1.0)), frozen(xp.where(ready, shift, 0.0))
        # The difference is zero, but carries the mean's gradient at the cost of one row.
        return centred, ratio / std, shift - (mean - frozen(mean)) * ratio / std


def _new_norm(kind: str, width: int) -> Layer:
    def row(value: float, width: int = width) -> HostArray:
        return np.full((1, width), value, np.float32)

    layer = {"gain": row(1)} if kind == "rms" else {"gain": row(1), "shift": row(0)}
    if kind in BATCH_NORMS:
        layer |= {"mean": row(0), "variance": row(1), "passes": row(0, width=1)}
    return layer


def project(xp: Namespace, reach: str, params: Params) -> Params:
    """Scale each unit's incoming weights to length 1, in the layers that `reach` covers."""

    def projected(layer: Layer) -> Layer:
        if "weight" in layer:
            length = xp.sqrt(xp.sum(layer["weight"] ** 2, axis=-2, keepdims=True))
            return {**layer, "weight": layer["weight"] * (1 / length)}
        if "gain" in layer and reach == "all":
            affine = {name: layer[name] for name in ("gain", "shift") if name in layer}
            squares = sum(xp.sum(a**2, axis=-1, keepdims=True) for a in affine.values())
            factor = math.sqrt(layer["gain"].shape[-1]) / xp.sqrt(squares)
            return {**layer, **{name: a * factor for name, a in affine.items()}}
        return layer

    covered = {"none": 0, "hidden": len(params) - 1}.get(reach, len(params))
    return [*map(projected, params[:covered]), *params[covered:]]

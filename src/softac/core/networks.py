"""A network: a trunk and a linear head, as a plain function of parameters and input rows.

The learner runs it on `jax.numpy`, and the acting policy on NumPy.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from softac.core.config import Config
from softac.core.errors import SoftacError
from softac.core.layers import Layer, Layers, Mode, Params, project
from softac.core.trunks import TRUNKS, Trunk
from softac.core.types import Array, Namespace

ACTING = Mode()


@dataclass(frozen=True)
class Network:
    trunk: str | Trunk
    widths: tuple[int, ...]
    norm: str
    outputs: int

    def apply(
        self, xp: Namespace, params: Params, x: Array, mode: Mode = ACTING
    ) -> tuple[Array, Params]:
        """The output, and each layer's new running statistics."""
        net = Layers(xp, params, self.norm, mode)
        return self._run(net, x), net.statistics

    def init(self, rng: np.random.Generator, inputs: int, config: Config) -> Params:
        params: Params = []
        net = Layers(np, params, self.norm, ACTING, partial(new_linear, rng, config.weight_init))
        output = self._run(net, np.ones((2, inputs), np.float32))
        if output.shape != (2, self.outputs):
            raise SoftacError("A trunk must return a row of features for each row of its input.")
        if self.norm != "none" and "norm" not in net.consulted:
            raise SoftacError(
                f"The trunk never calls net.norm, so {self.norm!r} as actor_norm or critic_norm "
                "has no effect. Call it, or set both to 'none'."
            )
        if config.dropout and "dropout" not in net.consulted:
            raise SoftacError(
                f"The trunk never calls net.dropout, so dropout={config.dropout} has no effect. "
                "Call it, or set dropout=0."
            )
        return project(np, config.project_weights, params)

    def _run(self, net: Layers, x: Array) -> Array:
        trunk = TRUNKS[self.trunk] if isinstance(self.trunk, str) else self.trunk
        if net.batch_normalised:
            x = net.norm(x)
        return net.linear(trunk(net, x, self.widths), self.outputs)


def new_linear(rng: np.random.Generator, scheme: str, inputs: int, outputs: int) -> Layer:
    shape, bias = (inputs, outputs), np.zeros((1, outputs))
    if scheme == "uniform":  # PyTorch's
        weight, bias = np.split(rng.uniform(-1, 1, (inputs + 1, outputs)) / inputs**0.5, [inputs])
    elif scheme == "xavier":
        weight = rng.uniform(-1, 1, shape) * math.sqrt(6 / (inputs + outputs))
    else:
        weight = rng.normal(size=shape) * math.sqrt({"lecun": 1, "he": 2}[scheme] / inputs)
    return {"weight": weight.astype(np.float32), "bias": bias.astype(np.float32)}

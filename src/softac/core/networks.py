"""The networks, as plain functions of an array namespace, parameters and rows of input.

The learner runs them on `jax.numpy`, and the acting policy on NumPy.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from softac.core.config import Config
from softac.core.types import Array, Namespace

Layer: TypeAlias = dict[str, Array]  # weight (in, out); bias and, if normalised, gain (1, out)
Params: TypeAlias = list[Layer]  # the hidden layers, then the head
Matmul: TypeAlias = Callable[[Array, Array], Array]

RMS_EPSILON = 1e-6


def mlp(xp: Namespace, params: Params, x: Array, matmul: Matmul = operator.matmul) -> Array:
    *hidden, head = params
    for layer in hidden:
        x = matmul(x, layer["weight"]) + layer["bias"]
        if "gain" in layer:
            mean_square = xp.sum(x * x, axis=-1, keepdims=True) / x.shape[-1]
            x = x * (1 / xp.sqrt(mean_square + RMS_EPSILON)) * layer["gain"]
        x = xp.where(x < 0, 0.0, x)
    return matmul(x, head["weight"]) + head["bias"]


def project(xp: Namespace, params: Params) -> Params:
    """Scale each hidden unit's incoming weights to length 1."""
    *hidden, head = params

    def unit_length(weight: Array) -> Array:
        return weight * (1 / xp.sqrt(xp.sum(weight * weight, axis=-2, keepdims=True)))

    return [*({**layer, "weight": unit_length(layer["weight"])} for layer in hidden), head]


@dataclass(frozen=True)
class Gaussian:
    """Reads an actor's output as the mean and log-std of a Gaussian, to be squashed by tanh."""

    log_std_bound: str
    log_std_min: float
    log_std_max: float

    @staticmethod
    def of(config: Config) -> "Gaussian":
        return Gaussian(config.log_std_bound, config.log_std_min, config.log_std_max)

    def mean(self, output: Array) -> Array:
        return output[..., : output.shape[-1] // 2]

    def log_std(self, xp: Namespace, output: Array) -> Array:
        raw, low, high = output[..., output.shape[-1] // 2 :], self.log_std_min, self.log_std_max
        if self.log_std_bound == "tanh":
            return (high + low) / 2 + (high - low) / 2 * xp.tanh(raw)
        return xp.clip(raw, low, high)

    def sample(self, xp: Namespace, output: Array, noise: Array) -> Array:
        """The reparameterised draw, u = mean + std * noise."""
        return self.mean(output) + xp.exp(self.log_std(xp, output)) * noise

    def raw_log_std(self, log_std: float) -> float:
        """The output that `log_std` maps to the given value."""
        if self.log_std_bound == "tanh":
            low, high = self.log_std_min, self.log_std_max
            return math.atanh((2 * log_std - high - low) / (high - low))
        return log_std


def init_mlp(rng: np.random.Generator, sizes: Sequence[int], config: Config) -> Params:
    """Weights and biases uniform within 1/sqrt(inputs), as in PyTorch."""

    def linear(inputs: int, outputs: int) -> Layer:
        drawn = (rng.uniform(-1, 1, (inputs + 1, outputs)) / math.sqrt(inputs)).astype(np.float32)
        return {"weight": drawn[1:], "bias": drawn[:1]}

    params = [linear(inputs, outputs) for inputs, outputs in pairwise(sizes)]
    if config.layer_norm == "rms":
        for layer in params[:-1]:
            layer["gain"] = np.ones_like(layer["bias"])
    return project(np, params) if config.project_weights else params


def init_actor(rng: np.random.Generator, inputs: int, actions: int, config: Config) -> Params:
    params = init_mlp(rng, (inputs, *config.actor_layers, 2 * actions), config)
    if config.initial_log_std is not None:
        head = params[-1]
        head["weight"] *= 0.01
        head["bias"][:, :actions] = 0.0
        head["bias"][:, actions:] = Gaussian.of(config).raw_log_std(config.initial_log_std)
    return params

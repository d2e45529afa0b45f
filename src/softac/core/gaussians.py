"""A continuous action's distribution: one or more Gaussians, to be squashed by tanh.

A row holds every component's means, then their raw spreads, then, if there are several, their
logits.
"""

import math
from dataclasses import dataclass

import numpy as np

from softac.core.choices import Choices, gumbel
from softac.core.types import Array, HostArray, Namespace

LEAST_SOFTPLUS_STD = 1e-5


@dataclass(frozen=True)
class Gaussians:
    actions: int
    components: int
    std_form: str
    log_std_min: float
    log_std_max: float

    @property
    def outputs(self) -> int:
        return 2 * self._block + self._logits

    @property
    def noise_size(self) -> int:
        """Standard normal draws that `choose` needs for one action."""
        return self.actions + 2 * self._logits

    def means(self, output: Array) -> Array:
        return output[:, : self._block]

    def log_stds(self, xp: Namespace, output: Array) -> Array:
        raw, low, high = (
            output[:, self._block : 2 * self._block],
            self.log_std_min,
            self.log_std_max,
        )
        if self.std_form == "softplus":
            return xp.log(xp.logaddexp(raw, 0.0) + LEAST_SOFTPLUS_STD)
        if self.std_form == "tanh":
            return (high + low) / 2 + (high - low) / 2 * xp.tanh(raw)
        return xp.minimum(xp.maximum(raw, low), high)

    def logits(self, output: Array) -> Array:
        return output[:, 2 * self._block :]

    def choose(self, xp: Namespace, output: Array, noise: Array | None) -> Array:
        """A draw before squashing. With no noise, the heaviest component's mean."""
        scores = self.logits(output)
        if noise is not None and self._logits:
            scores = scores + gumbel(xp, noise[:, self.actions :])

        def chosen(block: Array) -> Array:
            if not self._logits:
                return block
            components = Choices((self.components,))
            one_hot = components.one_hot(xp, components.best(xp, scores, None))
            by_component = block.reshape(-1, self.components, self.actions)
            return (one_hot[..., None] * by_component).sum(axis=1)

        mean = chosen(self.means(output))
        if noise is None:
            return mean
        return mean + xp.exp(chosen(self.log_stds(xp, output))) * noise[:, : self.actions]

    def start(self, rng: np.random.Generator, log_std: float | None) -> HostArray:
        """Biases that give this `log_std`, if there is one, and set the components apart."""
        bias = np.zeros(self.outputs)
        if log_std is not None:
            bias[self._block : 2 * self._block] = self._raw_for(log_std)
        if self._logits:  # equal components would get equal gradients, and never part
            spread = np.tile(np.linspace(-0.5, 0.5, self.components)[:, None], self.actions)
            bias[: self._block] = rng.permuted(spread, axis=0).ravel()
        return bias

    @property
    def _block(self) -> int:
        return self.components * self.actions

    @property
    def _logits(self) -> int:
        return self.components if self.components > 1 else 0

    def _raw_for(self, log_std: float) -> float:
        low, high = self.log_std_min, self.log_std_max
        if self.std_form == "softplus":
            return math.log(math.expm1(math.exp(log_std)))
        if self.std_form == "tanh":
            return math.atanh((2 * log_std - high - low) / (high - low))
        return log_std

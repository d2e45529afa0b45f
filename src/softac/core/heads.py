"""What an actor's output means, for any mixture of discrete and continuous actions.

A row holds a logit for each discrete option, and then the Gaussians. If there are both, each
option has Gaussians of its own, and an action's are the mean of those of its picks.
"""

from dataclasses import dataclass

import numpy as np

from softac.core.choices import Choices, gumbel
from softac.core.gaussians import Gaussians
from softac.core.layers import Layer
from softac.core.types import Array, Namespace


@dataclass(frozen=True)
class PolicyHead:
    choices: Choices
    gaussians: Gaussians

    @property
    def outputs(self) -> int:
        return self.choices.total + max(self.choices.total, 1) * self.gaussians.outputs

    @property
    def noise_size(self) -> int:
        """Standard normal draws that `choose` needs for one action."""
        return self.gaussians.noise_size + 2 * self.choices.total

    def logits(self, output: Array) -> Array:
        return output[:, : self.choices.total]

    def given(self, output: Array, one_hot: Array) -> Array:
        """The Gaussians' outputs, (..., batch, outputs), for picks (..., batch, options)."""
        options, leading = self.choices.total, (1,) * (one_hot.ndim - 2)
        blocks = output[:, options:].reshape(*leading, -1, options, self.gaussians.outputs)
        return (one_hot[..., None] * blocks).sum(axis=-2) / len(self.choices.sizes)

    def choose(
        self, xp: Namespace, output: Array, legal: Array | None, noise: Array | None
    ) -> Array:
        """A row of softac's for each action. With no noise, it is the most likely one."""
        if not self.choices.total:
            return xp.tanh(self.gaussians.choose(xp, output, noise))
        scores, split = self.logits(output), self.gaussians.noise_size
        if noise is not None:
            scores, noise = scores + gumbel(xp, noise[:, split:]), noise[:, :split]
        picks = self.choices.best(xp, scores, legal)
        if not self.gaussians.actions:
            return picks
        given = self.given(output, self.choices.one_hot(xp, picks))
        return xp.concat([xp.tanh(self.gaussians.choose(xp, given, noise)), picks], axis=1)

    def start(self, rng: np.random.Generator, layer: Layer, log_std: float | None) -> Layer:
        """A new actor's last layer. With a `log_std`, it starts centred and undecided."""
        weight, bias = layer["weight"].copy(), layer["bias"].copy()
        if log_std is not None:
            weight *= 0.01
            bias[:] = 0.0
        copies = max(self.choices.total, 1)
        bias[:, self.choices.total :] += np.tile(self.gaussians.start(rng, log_std), copies)
        return {"weight": weight, "bias": bias}

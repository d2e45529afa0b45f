"""The arrays that pass between layers."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

# Code that takes a namespace, `xp`, runs on NumPy and on `jax.numpy`, which share no array type.
type Namespace = Any
type Array = Any
type HostArray = NDArray[Any]


class Observation(NamedTuple):
    """Rows of observations. Where a history is kept, it is the axis after the rows'."""

    numbers: Array  # `observations.py` gives the columns
    images: tuple[Array, ...]  # height, width, channels

    def map(self, function: Callable[[Array], Array]) -> Observation:
        return Observation(function(self.numbers), tuple(map(function, self.images)))

    @property
    def arrays(self) -> tuple[Array, ...]:
        return self.numbers, *self.images


class Batch(NamedTuple):
    """Transitions as the learner sees them: with no done flag."""

    observation: Array  # an Observation, until the learner has made features of it
    action: Array  # `actions.py` gives the columns
    reward: Array  # discounted sum over the n-step window
    discount: Array  # gamma to the window's length, or 0 after a termination
    next_observation: Array
    weight: Array  # in the critics' loss; it undoes the bias of prioritised sampling

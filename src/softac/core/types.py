"""The arrays that pass between layers."""

from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

# Code that takes a namespace, `xp`, runs on NumPy and on `jax.numpy`, which share no array type.
Namespace: TypeAlias = Any
Array: TypeAlias = Any
HostArray: TypeAlias = NDArray[Any]


class Batch(NamedTuple):
    """Transitions as the learner sees them: with no done flag."""

    observation: Array
    action: Array  # in [-1, 1]
    reward: Array  # discounted sum over the n-step window
    discount: Array  # gamma to the window's length, or 0 after a termination
    next_observation: Array
    weight: Array  # in the critics' loss; it undoes the bias of prioritised sampling

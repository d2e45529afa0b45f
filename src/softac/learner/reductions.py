"""Ways to make one distribution from an ensemble's, which lie along the first axis."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

from softac.learner.values import Atoms

type Reduction = Callable[[Atoms], Atoms]


def make_reduction(name: str, dropped_quantiles: int) -> Reduction:
    reductions: dict[str, Reduction] = {
        "min": lowest,
        "mean": pooled,
        "first": first,
        "truncate": partial(truncated, dropped_quantiles),
    }
    return reductions[name]


def lowest(ensemble: Atoms) -> Atoms:
    """The whole distribution of the member whose mean is lowest."""
    means = ensemble.mean()[..., None]
    least, (value, weight) = means[0], first(ensemble)
    for member in range(1, len(means)):  # selects, which XLA runs much faster than a gather
        lower = means[member] < least
        least = jnp.where(lower, means[member], least)
        value = jnp.where(lower, ensemble.value[member], value)
        weight = jnp.where(lower, ensemble.weight[member], weight)
    return Atoms(value, weight)


def pooled(ensemble: Atoms) -> Atoms:
    return ensemble.mix(jnp.full_like(ensemble.value[..., 0], 1 / len(ensemble.value)))


def first(ensemble: Atoms) -> Atoms:
    return Atoms(ensemble.value[0], ensemble.weight[0])


def truncated(dropped_per_member: int, ensemble: Atoms) -> Atoms:
    """All the members' quantiles, less the highest. Those are given no weight, to save a sort."""
    value, dropped = pooled(ensemble).value, dropped_per_member * len(ensemble.value)
    weight = jnp.full_like(value, 1 / (value.shape[-1] - dropped))
    top = jax.lax.top_k(jax.lax.stop_gradient(value), dropped)[1]
    return Atoms(value, jnp.put_along_axis(weight, top, 0, axis=-1, inplace=False))

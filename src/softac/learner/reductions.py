"""Ways to make one distribution from an ensemble's, which lie along the first axis."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import jax
import jax.numpy as jnp

from softac.learner.values import Atoms

Reduction: TypeAlias = Callable[[Atoms], Atoms]


def make_reduction(name: str, dropped_quantiles: int) -> Reduction:
    reductions: dict[str, Reduction] = {
        "min": lowest,
        "mean": pooled,
        "first": first,
        "truncate": partial(truncated, dropped_quantiles),
    }
    return reductions[name]


def lowest(ensemble: Atoms) -> Atoms:
    """The whole distribution of the member whose mean is lowest. Ties are averaged."""
    means = jax.lax.stop_gradient(ensemble.mean())
    chosen = (means == jnp.min(means, axis=0, keepdims=True)).astype(means.dtype)
    share = (chosen / jnp.sum(chosen, axis=0, keepdims=True))[..., None]
    return Atoms(jnp.sum(share * ensemble.value, axis=0), jnp.sum(share * ensemble.weight, axis=0))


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

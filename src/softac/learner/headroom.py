"""Keeps true values inside a bounded critic's range.

Returns seen so far can understate values: entropy adds to them, and bootstrapping carries late
rewards past a time limit. So the reward scale also widens whenever targets press on the edge.
"""

import jax.numpy as jnp
from jax import Array

from softac.learner.state import Metrics
from softac.learner.values import Atoms

EDGE = 0.9  # share of the range that mean values may use; the rest is for their spread
SLACK = 0.5  # below this share, headroom is given back
RELEASE = 0.998  # for each chunk; slow, since the critics must follow every change of scale


def measure_fit(limit: float, target: Atoms, discount: Array, next_q: Array) -> Metrics:
    """How one batch of targets sits in a range of plus and minus `limit`."""
    share, next_share = target.mean() / limit, next_q / limit
    pressing = jnp.abs(share) > EDGE
    # The next Q is held at the edge. Otherwise critics that lag behind a widening would ask
    # for more and more; this way it stops, at the latest, at the largest reward / (1 - gamma).
    held = share - discount * (next_share - jnp.clip(next_share, -EDGE, EDGE))
    excess = jnp.sum(jnp.where(pressing, jnp.maximum(jnp.abs(held) / EDGE - 1, 0), 0))
    clipped = jnp.where(jnp.abs(target.value) > limit, target.weight, 0)
    return {
        "overflow": excess / jnp.maximum(jnp.sum(pressing), 1),
        "reach": jnp.max(jnp.abs(share)),
        "clipped_mass": jnp.sum(clipped) / len(share),
    }


def next_headroom(headroom: Array, overflow: Array, reach: Array) -> Array:
    factor = jnp.where(reach < SLACK, RELEASE, 1 + overflow)
    return jnp.maximum(headroom * factor, 1)

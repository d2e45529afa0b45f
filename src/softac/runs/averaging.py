"""The actor's weights jitter from chunk to chunk, and their average is the better policy."""

from dataclasses import replace

import jax

from softac.core.config import Config
from softac.deploy.actor import Actor

LONGEST_SHARE = 0.1  # of the updates so far, since a young actor improves faster than it jitters


def averaged(config: Config, average: Actor, latest: Actor, updates: int) -> Actor:
    """An exponential moving average, after the chunk that made `latest`."""
    span = min(config.policy_average, LONGEST_SHARE * updates)
    if span <= config.chunk_size:
        return latest
    params, encoders = jax.tree.map(
        lambda old, new: old + config.chunk_size / span * (new - old),
        (average.params, average.encoders),
        (latest.params, latest.encoders),
    )
    return replace(latest, params=params, encoders=encoders)

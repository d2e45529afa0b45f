"""Everything that an update reads and changes."""

from typing import NamedTuple, TypeAlias

from jax import Array

from softac.core.networks import Params
from softac.learner.optimiser import Trained

Metrics: TypeAlias = dict[str, Array]


class State(NamedTuple):
    actor: Trained[Params]
    critics: Trained[Params]  # the ensemble is the first axis of every array
    target_critics: Params
    log_temperature: Trained[Array]
    updates: Array
    reward_scale: Array  # env reward units in one unit of the critics'
    headroom: Array  # the factor in `reward_scale` that was added to fit the targets in

"""Everything that an update reads and changes."""

from typing import Any, NamedTuple

from jax import Array

from softac.core.layers import Params
from softac.learner.optimiser import Trained

type Metrics = dict[str, Array]


class State(NamedTuple):
    actor: Trained[Params]
    critics: Trained[Params]  # the ensemble is the first axis of every array
    bootstrap: Any  # the bootstrap's own networks, such as the target critics
    encoders: Trained[list[Params]]  # one for each image
    log_temperature: Trained[Array]  # one for each kind of action
    updates: Array
    value_unit: Array  # env reward units in one unit of the critics'
    headroom: Array  # the factor in `value_unit` that was added to fit the targets in

"""The state before the first update."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from softac.core.errors import SoftacError
from softac.core.layers import Params
from softac.core.randomness import Purpose, generator
from softac.learner.bootstrap import make_bootstrap
from softac.learner.model import Model
from softac.learner.optimiser import start_training
from softac.learner.state import State


def initial_state(model: Model) -> State:
    config, rng = model.config, generator(model.config.seed, Purpose.WEIGHTS)
    actions = model.interface.actions

    def ensemble(size: int, inputs: int) -> Params:
        members = [model.critic.init(rng, inputs, config) for _ in range(size)]
        stacked: Params = jax.tree.map(lambda *arrays: np.stack(arrays), *members)
        return stacked

    *trunk, head = model.actor.init(rng, model.visible_size, config)
    actor = [*trunk, model.policy_head.start(rng, head, config.initial_log_std)]
    if callable(config.trunk):
        _require_traceable(model, actor)
    critics = ensemble(config.num_critics, model.observation_size + actions.inputs)
    value_network = ensemble(1, model.observation_size)
    encoders = model.encoder.init(rng, model.interface.observations)
    kinds = bool(actions.box.size) + bool(actions.choices.total)
    log_temperature = np.full(kinds, np.log(config.initial_temperature), np.float32)
    # One small program, where eager JAX would compile one for each array's shape.
    state: State = _assemble(model, actor, critics, value_network, encoders, log_temperature)
    return state


def _require_traceable(model: Model, actor: Params) -> None:
    """Find now, not after the warm-up, that a user's trunk runs only on NumPy."""
    rows = jax.ShapeDtypeStruct((2, model.visible_size), jnp.float32)
    try:
        jax.eval_shape(partial(model.actor.apply, jnp), actor, rows)
    except jax.errors.JAXTypeError as error:
        raise SoftacError(
            "The trunk cannot be compiled. Take array functions from net.xp, not from NumPy, "
            "and do not branch on the values in an array."
        ) from error


@partial(jax.jit, static_argnums=0)
def _assemble(
    model: Model,
    actor: Params,
    critics: Params,
    value_network: Params,
    encoders: list[Params],
    log_temperature: Array,
) -> State:
    return State(
        actor=start_training(actor),
        critics=start_training(critics),
        bootstrap=make_bootstrap(model).start(critics, value_network),
        encoders=start_training(encoders),
        log_temperature=start_training(log_temperature),
        updates=jnp.zeros((), jnp.int32),
        value_unit=jnp.ones((), jnp.float32),
        headroom=jnp.ones((), jnp.float32),
    )

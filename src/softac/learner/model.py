"""The parts that a config chooses, gathered so that the update need not know which they are."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from softac.core.config import Config
from softac.core.networks import Gaussian, Matmul, Params, init_actor, init_mlp, mlp, project
from softac.core.randomness import Purpose, generator
from softac.learner.distributions import Candidates, squashed_gaussian
from softac.learner.optimiser import Optimiser, start_training
from softac.learner.precision import mixed_matmul
from softac.learner.state import State
from softac.learner.temperature import make_temperature
from softac.learner.values import Categorical, Scalar, ValueHead

CRITICS = 2


class Model:
    def __init__(self, config: Config, observation_size: int, action_size: int) -> None:
        self.config = config
        self.observation_size = observation_size
        self.action_size = action_size
        self.gaussian = Gaussian.of(config)
        self.head: ValueHead = Scalar() if config.critic == "scalar" else Categorical(config.bins)
        self.temperature = make_temperature(config, action_size)

        final_rate = config.learning_rate * config.learning_rate_decay
        rate = optax.linear_schedule(config.learning_rate, final_rate, config.decay_updates)
        self.temperature_optimiser = Optimiser[Array](rate)
        self.network_optimiser: Optimiser[Params] = (
            Optimiser(rate, partial(project, jnp)) if config.project_weights else Optimiser(rate)
        )
        matmul: Matmul = mixed_matmul if config.precision == "bfloat16" else jnp.matmul
        self._mlp = partial(mlp, jnp, matmul=matmul)

    def policy(self, actor: Params, observation: Array, noise: Array) -> Candidates:
        return squashed_gaussian(self.gaussian, self._mlp(actor, observation), noise)

    def critics(self, critics: Params, observation: Array, action: Array) -> Array:
        """(ensemble, ..., batch, outputs), for actions of shape (..., batch, action)."""
        leading = action.shape[:-1]
        observation = jnp.broadcast_to(observation, (*leading, self.observation_size))
        inputs = jnp.concatenate([observation, self.config.action_gain * action], axis=-1)
        rows = inputs.reshape(-1, inputs.shape[-1])
        # With a copy of the rows for each critic, XLA gives each critic to a core.
        copies = jnp.broadcast_to(jax.lax.optimization_barrier(rows), (CRITICS, *rows.shape))
        outputs: Array = jax.vmap(self._mlp)(critics, copies)
        return outputs.reshape(CRITICS, *leading, self.head.outputs)

    def initial_state(self) -> State:
        config, rng = self.config, generator(self.config.seed, Purpose.WEIGHTS)
        actor = init_actor(rng, self.observation_size, self.action_size, config)
        sizes = (self.observation_size + self.action_size, *config.critic_layers, self.head.outputs)
        members = [init_mlp(rng, sizes, config) for _ in range(CRITICS)]
        critics = jax.tree.map(lambda *arrays: np.stack(arrays), *members)
        state: State = _start(actor, critics, np.float32(np.log(config.initial_temperature)))
        return state


@jax.jit  # one small program, where eager JAX would compile one for each array's shape
def _start(actor: Params, critics: Params, log_temperature: Array) -> State:
    return State(
        actor=start_training(actor),
        critics=start_training(critics),
        target_critics=critics,
        log_temperature=start_training(log_temperature),
        updates=jnp.zeros((), jnp.int32),
        reward_scale=jnp.ones((), jnp.float32),
        headroom=jnp.ones((), jnp.float32),
    )

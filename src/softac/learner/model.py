"""The networks and rules that a config chooses, so that the update need not know which."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from softac.core.config import Config
from softac.core.gaussians import Gaussians
from softac.core.layers import Mode, Params
from softac.core.networks import Network
from softac.learner.distributions import Candidates, squashed_gaussian, squashed_mixture
from softac.learner.noise import dropout
from softac.learner.optimiser import Optimiser
from softac.learner.precision import mixed_matmul
from softac.learner.reductions import Reduction, make_reduction
from softac.learner.temperature import make_temperature
from softac.learner.values import Atoms, make_head


class Model:
    def __init__(self, config: Config, observation_size: int, action_size: int) -> None:
        self.config = c = config
        self.observation_size, self.action_size = observation_size, action_size
        self.gaussians = Gaussians(
            action_size, c.components, c.std_form, c.log_std_min, c.log_std_max
        )
        self.head = make_head(c)
        self.actor = Network(c.trunk, c.actor_layers, c.actor_norm, self.gaussians.outputs)
        self.critic = Network(c.trunk, c.critic_layers, c.critic_norm, self.head.outputs)
        self.temperature = make_temperature(c, action_size)
        self.optimiser = Optimiser(c)
        self._for_target = make_reduction(c.target_reduction, c.dropped_quantiles)
        self._for_actor = make_reduction(c.actor_reduction, c.dropped_quantiles)
        self._offer = squashed_gaussian if c.components == 1 else squashed_mixture
        matmul = mixed_matmul if c.precision == "bfloat16" else jnp.matmul
        self._mode = partial(Mode, matmul=matmul, stop_gradient=jax.lax.stop_gradient)

    def policy(
        self, actor: Params, observation: Array, noise: Array, *, training: bool = False
    ) -> tuple[Candidates, Params]:
        """Candidate actions, and the actor's new running statistics."""
        output, statistics = self.actor.apply(jnp, actor, observation, self._mode(training))
        return self._offer(self.gaussians, output, noise), statistics

    def critics(
        self,
        critics: Params,
        observation: Array,
        action: Array,
        dropout_seeds: Array | None = None,
        *,
        training: bool = False,
    ) -> tuple[Array, Params]:
        """Outputs (ensemble, ..., batch, outputs) for actions (..., batch, action); statistics."""
        leading = action.shape[:-1]
        observation = jnp.broadcast_to(observation, (*leading, self.observation_size))
        inputs = jnp.concatenate([observation, self.config.action_gain * action], axis=-1)
        rows = inputs.reshape(-1, inputs.shape[-1])
        outputs, statistics = self.ensemble(critics, rows, dropout_seeds, training=training)
        return outputs.reshape(len(outputs), *leading, self.head.outputs), statistics

    def ensemble(
        self, members: Params, rows: Array, dropout_seeds: Array | None, *, training: bool
    ) -> tuple[Array, Params]:
        """Run several networks of a critic's shape on the same rows."""

        def run(params: Params, rows: Array, seed: Array | None) -> tuple[Array, Params]:
            mode = self._mode(training)
            if seed is not None and self.config.dropout:
                mode = mode._replace(dropout=partial(dropout, self.config.dropout, seed))
            return self.critic.apply(jnp, params, rows, mode)

        size = len(members[-1]["weight"])
        # With a copy of the rows for each member, XLA shares the members among the cores.
        copies = jnp.broadcast_to(jax.lax.optimization_barrier(rows), (size, *rows.shape))
        return jax.vmap(run)(
            members, copies, None if dropout_seeds is None else dropout_seeds[:size]
        )

    def target_q(self, outputs: Array) -> Atoms:
        return self._reduce(self._for_target, outputs)

    def actor_q(self, outputs: Array) -> Array:
        return self._reduce(self._for_actor, outputs).mean()

    def _reduce(self, reduction: Reduction, outputs: Array) -> Atoms:
        # As plain rows: XLA's sums are several times slower over arrays with an axis of length 1.
        members, *leading, width = outputs.shape
        value, weight = reduction(self.head.atoms(outputs.reshape(members, -1, width)))
        return Atoms(value.reshape(*leading, -1), weight.reshape(*leading, -1))

"""The networks and rules that a config chooses, so that the update need not know which."""

from functools import cached_property, partial

import jax
import jax.numpy as jnp
from jax import Array

from softac.core.config import INCIDENTAL, Config
from softac.core.encoders import Encoder
from softac.core.gaussians import Gaussians
from softac.core.heads import PolicyHead
from softac.core.interface import Interface
from softac.core.layers import Mode, Params
from softac.core.networks import Network
from softac.core.scaling import Standardiser
from softac.core.types import Batch, Observation
from softac.learner.distributions import Candidates, offer
from softac.learner.noise import dropout, shift
from softac.learner.optimiser import Optimiser
from softac.learner.precision import mixed_matmul
from softac.learner.reductions import Reduction, make_reduction
from softac.learner.temperature import make_temperature
from softac.learner.values import Atoms, make_head

FEW_OPTIONS = 8
_UNREAD = (  # by an update
    *("seed", "env_kwargs", "num_envs", "realtime", "buffer_size", "gamma"),
    *("warmup_steps", "warmup_policy", "updates_per_step", "n_step", *INCIDENTAL),
    *("device", "compile_loop"),
)


class Model:
    """Equal models share their compiled programs."""

    def __init__(self, config: Config, interface: Interface) -> None:
        self.config = c = config
        self.interface, actions = interface, interface.actions
        self.encoder = Encoder(c.conv_layers or (), c.image_features)
        self.observation_size = self.encoder.inputs(interface.observations)
        self.visible_size = self.encoder.inputs(interface.observations.visible)
        gaussians = Gaussians(
            actions.box.size, c.components, c.std_form, c.log_std_min, c.log_std_max
        )
        self.policy_head = PolicyHead(actions.choices, gaussians)
        self.head = make_head(c)
        self.actor = Network(c.trunk, c.actor_layers, c.actor_norm, self.policy_head.outputs)
        self.critic = Network(c.trunk, c.critic_layers, c.critic_norm, self.head.outputs)
        self.temperature = make_temperature(c, actions)
        self.optimiser = Optimiser(c)
        self._for_target = make_reduction(c.target_reduction, c.dropped_quantiles)
        self._for_actor = make_reduction(c.actor_reduction, c.dropped_quantiles)
        matmul = mixed_matmul if c.precision == "bfloat16" else jnp.matmul
        self._mode = partial(Mode, matmul=matmul, stop_gradient=jax.lax.stop_gradient)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        if callable(self.config.trunk):  # which may compute something else by now
            return (object(),)
        settings = vars(self.config)
        return self.interface, *(settings[name] for name in settings if name not in _UNREAD)

    def features(self, standardiser: Standardiser | None, raw: Observation) -> Observation:
        space = self.interface.observations
        if not space.width:
            return raw
        return raw._replace(numbers=space.features(jnp, standardiser, raw.numbers))

    def encode(self, encoders: list[Params], observation: Observation) -> Array:
        space = self.interface.observations
        rows: Array = self.encoder.see(jnp, space, encoders, observation, self._mode(False))
        return rows

    def see(self, encoders: list[Params], batch: Batch, shifts: Array) -> Batch:
        """The batch with each observation as one row, its images shifted and encoded."""

        def seen(observation: Observation, draws: Array) -> Array:
            images = map(
                partial(shift, self.config.image_shift), observation.images, draws, strict=True
            )
            return self.encode(encoders, observation._replace(images=tuple(images)))

        return batch._replace(
            observation=seen(batch.observation, shifts[0]),
            next_observation=jax.lax.stop_gradient(seen(batch.next_observation, shifts[1])),
        )

    def policy(
        self, actor: Params, observation: Array, noise: Array, *, training: bool = False
    ) -> tuple[Candidates, Params]:
        """Candidate actions, and the actor's new running statistics."""
        head, space = self.policy_head, self.interface.observations.visible
        visible = observation[:, : self.visible_size]
        output, statistics = self.actor.apply(jnp, actor, visible, self._mode(training))
        legal = space.legal(visible[:, self.visible_size - space.frame_inputs :])
        # The actor's gradient needs every option. A target can do with a draw, when they are many.
        every_option = training or head.choices.total <= FEW_OPTIONS
        return offer(head, output, legal, noise, every_option=every_option), statistics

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

"""The compiled loop: one call stores the latest steps, learns from the replay, and takes more."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from softac.core.randomness import REPEATABLE
from softac.core.scaling import Standardiser
from softac.core.types import Observation
from softac.envs.pure.env import JaxEnv
from softac.envs.pure.lanes import Lanes, advance, restart, select
from softac.learner.chunk import Chunk, Outcome, run_chunk
from softac.learner.model import Model
from softac.learner.state import State
from softac.replay.ring import Rows
from softac.replay.sampling import Picks, assemble
from softac.runs.pipeline import actor_of

_RUNS = "runs"  # the axis that several seeds share


class Carry(NamedTuple):
    lanes: Lanes
    recent: Observation  # each lane's history, as the actor takes it


class Round(NamedTuple):
    """One decision in every lane. A lap's rounds are stacked along a first axis."""

    started: Any  # whether a lane's episode starts here
    start: Any  # observations, as the env gave them
    action: Any
    reward: Any
    terminated: Any
    ended: Any
    length: Any
    arrival: Any


class Plan(NamedTuple):
    """What a call is to do. These are values, so that one program serves for all."""

    learns: bool
    rolls: bool
    warms_up: bool


class Inputs(NamedTuple):
    changed: Any  # the replay's rows that are new since the last call
    changes: Rows
    state: State
    chunk: Chunk  # whose batches are still `Picks`
    carry: Carry
    standardiser: Standardiser | None  # for raw observations
    warmup_actions: Any  # (rounds, lanes, ...)
    noise: Any


class Outputs(NamedTuple):
    outcome: Outcome
    carry: Carry
    lap: Round


class Loop:
    def __init__(self, model: Model, env: JaxEnv) -> None:
        self.model, self.env = model, env
        self.call = jax.jit(self._call, donate_argnames="replays", compiler_options=REPEATABLE)

    def _call(
        self, plan: Plan, replays: list[Rows], runs: list[Inputs]
    ) -> tuple[list[Rows], list[Outputs]]:
        """Each list has an item for each run. The replays are written in place."""
        replays = [_patched(*pair) for pair in zip(replays, runs, strict=True)]

        @jax.jit
        def learn() -> list[Outcome]:
            chunks = [self._sampled(*pair) for pair in zip(replays, runs, strict=True)]
            states = [run.state for run in runs]
            return _side_by_side(partial(run_chunk, self.model), states, chunks)

        def rest() -> list[Outcome]:
            idle = zip(_zeros_for(learn), runs, strict=True)
            return [outcome._replace(state=run.state) for outcome, run in idle]

        outcomes = jax.lax.cond(plan.learns, learn, rest)

        @jax.jit
        def roll() -> list[tuple[Carry, Round]]:
            lap = partial(self._lap, plan.warms_up, _RUNS if len(runs) > 1 else None)
            return _side_by_side(lap, [outcome.state for outcome in outcomes], runs)

        def stand() -> list[tuple[Carry, Round]]:
            return [(run.carry, lap) for (_, lap), run in zip(_zeros_for(roll), runs, strict=True)]

        laps = jax.lax.cond(plan.rolls, roll, stand)
        return replays, [Outputs(each, *lap) for each, lap in zip(outcomes, laps, strict=True)]

    def _sampled(self, replay: Rows, run: Inputs) -> Chunk:
        config, picks = self.model.config, run.chunk.batches
        assert isinstance(picks, Picks)
        return run.chunk._replace(batches=assemble(jnp, config, replay, config.num_envs, picks))

    def _lap(
        self, warms_up: Any, across: str | None, state: State, run: Inputs
    ) -> tuple[Carry, Round]:
        env, interface = self.env, self.model.interface
        actor = actor_of(self.model, state, run.standardiser)

        def one_round(carry: Carry, draws: tuple[Array, Array]) -> tuple[Carry, Round]:
            (lanes, recent), (warmup_action, noise) = carry, draws
            started, lanes = lanes.ended, restart(env, lanes, across)
            start = lanes.observation
            first = self._frames(start, None)
            recent = select(started, jax.tree.map(_repeated, first, recent), recent)
            chosen = actor.act(jnp, interface.observations.visible_part(recent), noise)
            action = jnp.where(warms_up, warmup_action, chosen)
            lanes, reward = advance(env, lanes, self._for_env(action), interface.action_repeat)
            recent = jax.tree.map(_shifted, self._frames(lanes.observation, action), recent)
            outcome = reward, lanes.terminated, lanes.ended, lanes.length, lanes.observation
            return Carry(lanes, recent), Round(started, start, action, *outcome)

        return jax.lax.scan(one_round, run.carry, (run.warmup_actions, run.noise))

    def _frames(self, observation: Any, last_action: Array | None) -> Observation:
        space, lanes = self.model.interface.observations, self.model.config.num_envs
        values = {leaf: reduce(operator.getitem, leaf.keys, observation) for leaf in space.leaves}
        values = {leaf: value.astype(jnp.float32) for leaf, value in values.items()}
        features = jnp.zeros((lanes, space.action_inputs))
        if last_action is not None and space.action_inputs:
            features = self.model.interface.actions.features(jnp, last_action)
        return space.arrange(jnp, values, features)

    def _for_env(self, rows: Array) -> Any:
        actions = self.model.interface.actions
        values = [
            value.astype(jax.dtypes.canonicalize_dtype(leaf.dtype)).reshape(-1, *leaf.shape)
            for leaf, value in zip(actions.leaves, actions.decode(jnp, rows), strict=True)
        ]
        return actions.nested(values)


def _patched(replay: Rows, run: Inputs) -> Rows:
    def patch(old: Array, new: Array) -> Array:
        # Unless it knows that no row repeats, a GPU must write them in order to be repeatable.
        return old.at[run.changed].set(new, unique_indices=True)

    patched: Rows = jax.tree.map(patch, replay, run.changes)
    return patched


def _repeated(frame: Array, history: Array) -> Array:
    return jnp.broadcast_to(frame[:, None], history.shape).astype(history.dtype)


def _shifted(frame: Array, history: Array) -> Array:
    return jnp.concatenate([history[:, 1:], frame[:, None].astype(history.dtype)], axis=1)


def _zeros_for(function: Callable[[], Any]) -> Any:
    return jax.tree.map(jnp.zeros_like, jax.eval_shape(function))


def _side_by_side(function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
    """`map`, with the runs as an array axis. A lone run does without: XLA is slower with it."""
    if (runs := len(arguments[0])) == 1:
        return list(map(function, *arguments, strict=True))
    stacked = [jax.tree.map(lambda *arrays: jnp.stack(arrays), *each) for each in arguments]
    results = jax.vmap(function, axis_name=_RUNS)(*stacked)
    return [jax.tree.map(operator.itemgetter(run), results) for run in range(runs)]

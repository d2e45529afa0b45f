"""Copies of a JAX env, side by side. Keys are used as Gymnasium's functional envs use theirs."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from softac.core.types import Array, HostArray
from softac.envs.pure.env import JaxEnv

_keys = jax.jit(jax.vmap(jax.random.PRNGKey))


class Lanes(NamedTuple):
    """The first axis of each array counts lanes. An ended lane keeps its last observation."""

    state: Any
    observation: Any
    key: Array
    length: Array  # of the episode so far
    terminated: Array
    ended: Array


def seeded(env: JaxEnv, count: int, seed: int) -> Lanes:
    """Lanes that are all due to `restart`. Lane i gets `seed + i`."""
    keys, no = _keys(np.arange(seed, seed + count).astype(np.uint32)), np.zeros(count, bool)
    blank = jax.tree.map(
        lambda like: (jnp if _is_key(like) else np).zeros(like.shape, like.dtype),
        jax.eval_shape(jax.vmap(env.reset), keys),
    )
    return Lanes(blank[0], blank[1], keys, no.astype(np.int32), no, ~no)


def restart(env: JaxEnv, lanes: Lanes, across: str | None = None) -> Lanes:
    """Give each ended lane a fresh start. `across` names an axis that this is mapped over."""

    def restarted() -> Lanes:
        key, kept = _split(lanes.key)
        no = jnp.zeros_like(lanes.ended)
        fresh = Lanes(*jax.vmap(env.reset)(key), kept, jnp.zeros_like(lanes.length), no, no)
        chosen: Lanes = select(lanes.ended, fresh, lanes)
        return chosen

    due = lanes.ended.sum()  # a reset can cost more than a step
    result: Lanes = jax.lax.cond(
        (jax.lax.psum(due, across) if across else due) > 0, restarted, lambda: lanes
    )
    return result


def advance(env: JaxEnv, lanes: Lanes, action: Any, repeat: int = 1) -> tuple[Lanes, Array]:
    """Hold each action for `repeat` steps, or to its episode's end. Also the summed rewards."""

    def once(lanes: Lanes) -> tuple[Lanes, Array]:
        key, kept = _split(lanes.key)
        state, observation, reward, terminated, ended = jax.vmap(env.step)(lanes.state, action, key)
        length = lanes.length + 1
        if env.time_limit:
            ended |= length >= env.time_limit
        return Lanes(state, observation, kept, length, terminated, ended | terminated), reward

    def unless_ended(lanes: Lanes, _: None) -> tuple[Lanes, Array]:
        after, reward = once(lanes)
        return select(~lanes.ended, after, lanes), jnp.where(lanes.ended, 0, reward)

    if repeat == 1:
        return once(lanes)
    lanes, rewards = jax.lax.scan(unless_ended, lanes, length=repeat)
    return lanes, rewards.sum(axis=0)


def select(chosen: Array, new: Any, old: Any) -> Any:
    def pick(new: Array, old: Array) -> Array:
        if old.shape[:1] != chosen.shape:  # MuJoCo Warp's scratch space, which all lanes share
            return old
        return jnp.where(chosen.reshape(-1, *(1,) * (old.ndim - 1)), new, old)

    return jax.tree.map(pick, new, old)


def as_arrays(tree: Any) -> list[HostArray]:
    return [np.asarray(jax.random.key_data(x) if _is_key(x) else x) for x in jax.tree.leaves(tree)]


def from_arrays(arrays: list[Array], like: Any) -> Any:
    """The inverse of `as_arrays`, or None if they are not those of a tree like this one."""
    if [(a.shape, a.dtype) for a in arrays] != [(a.shape, a.dtype) for a in as_arrays(like)]:
        return None
    leaves = [
        jax.random.wrap_key_data(array, impl=jax.random.key_impl(x)) if _is_key(x) else array
        for array, x in zip(arrays, jax.tree.leaves(like), strict=True)
    ]
    return jax.tree.unflatten(jax.tree.structure(like), leaves)


def _is_key(array: Array) -> bool:
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def _split(keys: Array) -> tuple[Array, Array]:
    """One to use, and one to keep."""
    pairs = jax.vmap(jax.random.split)(keys)
    return pairs[:, 0], pairs[:, 1]

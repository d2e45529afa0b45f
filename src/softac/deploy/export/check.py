"""An export must act as the NumPy policy does, over a few steps of made-up episodes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from softac.core.choices import ILLEGAL
from softac.core.errors import SoftacError
from softac.core.layers import Params
from softac.core.leaves import Leaf
from softac.core.types import HostArray, Namespace
from softac.deploy.actor import Actor
from softac.deploy.memory import Memory

# From observations to actions. Both are (steps, episodes, entries), with the leaves end to end.
type Runner = Callable[[HostArray], HostArray]

TOLERANCE = 1e-5  # of an action's range
ROUNDING_FACTOR = 10  # how many times NumPy's own rounding error an export's may be
NEAR_TIE = 1e-4  # of the largest score


def require_agreement(actor: Actor, run: Runner, what: str) -> None:
    space, leaves = actor.interface.observations, actor.interface.actions.leaves
    observations = _made_up(actor, steps=space.history + 1, episodes=4 if space.images else 64)
    expected, tied = _act(actor, observations)
    exact, exactly_tied = _act(_in_float64(actor), observations)
    judged = ~np.logical_or.accumulate(tied | exactly_tied)  # a history remembers a toss-up
    # A network that magnifies rounding cannot be matched more closely than it matches itself.
    rounding = np.abs(expected - exact)[judged].max(axis=0, initial=0)
    allowed = np.concat([_tolerance(leaf) for leaf in leaves]) + ROUNDING_FACTOR * rounding
    found = run(observations)
    wrong = ~(np.abs(found - expected) <= allowed) & (judged[..., None] | ~np.isfinite(found))
    if wrong.any():
        place = tuple(np.argwhere(wrong)[0])
        raise SoftacError(
            f"{what} gives {found[place]:.8g} for action entry {place[-1]}, where the policy gives "
            f"{expected[place]:.8g}, so nothing was written. A trunk of your own must treat each "
            "row alone, and alike at every call. Otherwise this is a fault in softac."
        )


def split_leaves(leaves: Sequence[Leaf], rows: HostArray) -> list[HostArray]:
    parts = np.split(rows, np.cumsum([leaf.size for leaf in leaves])[:-1], axis=1)
    return [part.reshape(-1, *leaf.shape) for leaf, part in zip(leaves, parts, strict=True)]


def join_leaves(values: Sequence[HostArray]) -> HostArray:
    return np.hstack([value.reshape(len(value), -1) for value in values], dtype=float)


class _WatchingForTies:
    """NumPy, but it notes the rows in which rounding could change an argmax."""

    def __init__(self, rows: int) -> None:
        self.tied = np.zeros(rows, bool)

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def argmax(self, scores: HostArray, axis: int, **options: Any) -> Any:
        size = np.abs(np.where(scores > ILLEGAL, scores, 0)).max(axis, keepdims=True)
        rivals = (scores >= scores.max(axis, keepdims=True) - NEAR_TIE * size).sum(axis)
        self.tied |= (rivals > 1).reshape(len(self.tied), -1).any(axis=1)
        return np.argmax(scores, axis, **options)


def _act(actor: Actor, observations: HostArray) -> tuple[HostArray, HostArray]:
    """The NumPy policy's actions, and whether each came of a near tie."""
    interface, episodes = replace(actor.interface, action_repeat=1), observations.shape[1]
    space, memory, actions, tied = interface.observations, Memory(interface, episodes), [], []
    for step, rows in enumerate(observations):
        for lane, row in enumerate(rows):
            observation = space.read(_nested(space.leaves, row), (1,), "A made-up observation")
            if step:
                memory.advance(lane, observation, ended=False)
            else:
                memory.start(lane, observation)
        xp: Namespace = _WatchingForTies(episodes)
        actions.append(
            join_leaves(
                interface.actions.values(memory.decide(partial(actor.act, xp)), (episodes,))
            )
        )
        tied.append(xp.tied)
    return np.array(actions), np.array(tied)


def _nested(leaves: Sequence[Leaf], row: HostArray) -> Any:
    """Dicts stand for tuples too, which may lack the items that only the critics see."""
    root: dict[Any, Any] = {}
    for leaf, value in zip(leaves, split_leaves(leaves, row[None]), strict=True):
        *path, last = None, *leaf.keys
        reduce(lambda branch, key: branch.setdefault(key, {}), path, root)[last] = value
    return root[None]


def _made_up(actor: Actor, steps: int, episodes: int) -> HostArray:
    """Observations like those of training, and some far outside them."""
    space, rng, count = actor.interface.observations, np.random.default_rng(0), steps * episodes
    rows = rng.standard_t(3, (count, space.width))
    if actor.standardiser is not None:
        mean, inverse_std = actor.standardiser
        measured = rows[:, : space.measured]
        measured[:] = mean + measured / np.where(inverse_std > 0, inverse_std, 1)
    if space.mask:
        choices, masks = actor.interface.actions.choices, rows[:, space.mask]
        masks[:] = masks > 0
        one_each = rng.integers(choices.sizes, size=(count, len(choices.sizes)))
        np.put_along_axis(masks, choices.first + one_each, 1, axis=1)

    def entries(leaf: Leaf) -> HostArray:
        if leaf.kind in ("numbers", "mask"):
            return rows[:, space.columns[leaf]]
        low, high, shape = np.array(leaf.low), np.array(leaf.high), (count, leaf.size)
        if leaf.kind == "options" or leaf.dtype == "uint8":
            return rng.integers(low.astype(int), high.astype(int) + 1, shape)
        return rng.uniform(low, high, shape)

    joined = join_leaves([entries(leaf) for leaf in space.leaves])
    return joined.astype(np.float32).reshape(steps, episodes, -1)


def _in_float64(actor: Actor) -> Actor:
    def widened(params: Params) -> Params:
        return [{name: array.astype(float) for name, array in layer.items()} for layer in params]

    return replace(actor, params=widened(actor.params), encoders=[*map(widened, actor.encoders)])


def _tolerance(leaf: Leaf) -> HostArray:
    if leaf.kind == "options":
        return np.zeros(leaf.size)
    low, high = np.array(leaf.low), np.array(leaf.high)
    resolution = max(np.finfo(np.dtype(name)).eps for name in (leaf.dtype, "float32"))
    return np.asarray(TOLERANCE * (high - low) + resolution * np.maximum(abs(low), abs(high)))

"""From Gymnasium's spaces to softac's description of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from softac.core.config import Config
from softac.core.errors import SoftacError, suggestion
from softac.core.images import is_image
from softac.core.interface import Interface
from softac.core.leaves import Keys, Leaf
from softac.core.observations import MASK_KEY
from softac.core.types import HostArray
from softac.envs.sources import Spaces

PLACEHOLDER = 1e15  # a bound this large stands for "no bound"
MOST_ACTION_OPTIONS = 2_048  # the actor's update tries each one
MOST_OBSERVED_OPTIONS = 65_536  # each is an input


def describe(spaces: Spaces, config: Config) -> Interface:
    acted = _bounded(leaves_of(spaces.action_space, "action"), config.action_bounds)
    observed = leaves_of(spaces.observation_space, "observation")
    _require_few(acted, "action", MOST_ACTION_OPTIONS)
    observed = _with_masks(observed, acted)
    _require_few(observed, "observation", MOST_OBSERVED_OPTIONS)
    observed = [_sensed(leaf, config) for leaf in observed]
    observed = _with_hidden(observed, config.critic_only)
    return Interface.of(observed, acted, config.history, config.action_repeat)


def leaves_of(space: Any, side: str) -> list[Leaf]:
    leaves = list(_walk(space, side, ()))
    if not leaves:
        raise SoftacError(f"The {side} space, {space}, has no entries.")
    return leaves


def _walk(space: Any, side: str, keys: Keys) -> Iterator[Leaf]:
    def leaf(kind: Any, low: Any, high: Any) -> Leaf:
        dtype = space.dtype if space.dtype.itemsize <= 8 else np.dtype(float)
        least, most = (np.broadcast_to(b, space.shape).astype(float).ravel() for b in (low, high))
        shape = tuple(map(int, space.shape))
        return Leaf(keys, kind, shape, dtype.name, tuple(least.tolist()), tuple(most.tolist()))

    name = f"The {side} space{Leaf(keys, 'numbers', (), '').subscript}"
    nested = isinstance(space, Dict | Tuple)
    if not nested and not isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
        raise SoftacError(
            f"{name} is {space}, which softac cannot take. It takes Box, Discrete, MultiDiscrete "
            "and MultiBinary, within any Dict or Tuple."
        )
    if not (len(space.spaces) if nested else np.prod(space.shape)):
        if side == "action":
            raise SoftacError(f"{name}, {space}, has no entries.")
    elif isinstance(space, Dict):
        for key, part in space.spaces.items():
            if not isinstance(key, str):
                raise SoftacError(f"{name} has the key {key!r}. A Dict's keys must be strings.")
            yield from _walk(part, side, (*keys, key))
    elif isinstance(space, Tuple):
        for index, part in enumerate(space.spaces):
            yield from _walk(part, side, (*keys, index))
    elif isinstance(space, Discrete | MultiDiscrete):
        counts = space.n if isinstance(space, Discrete) else space.nvec
        start = np.asarray(space.start, float)
        yield leaf("options", start, start + counts - 1)
    else:
        low, high = (space.low, space.high) if isinstance(space, Box) else (0, 1)
        whole = side == "action" and space.dtype.kind != "f"
        yield leaf("options" if whole else "numbers", low, high)


def _require_few(leaves: list[Leaf], side: str, most: int) -> None:
    options = [leaf for leaf in leaves if leaf.kind == "options"]
    total = sum(sum(leaf.high) - sum(leaf.low) + leaf.size for leaf in options)
    if total > most:
        raise SoftacError(
            f"The {side} space has {total:,.0f} discrete options in all, and softac takes up to "
            f"{most:,}. Split a large choice into several (MultiDiscrete), or make it a Box "
            "of floats."
        )


def _sensed(leaf: Leaf, config: Config) -> Leaf:
    """An observed leaf, with only the bounds that are used."""
    if leaf.kind == "options":
        return leaf
    if leaf.kind == "numbers" and config.conv_layers and is_image(leaf.shape, leaf.dtype):
        low, high = image_range(leaf)
        return replace(leaf, kind="image", low=low, high=high)
    return replace(leaf, low=(), high=())


def image_range(leaf: Leaf) -> tuple[tuple[float], tuple[float]]:
    """What is mapped to [-1, 1]. An unbounded image is taken as it comes."""
    low, high = min(leaf.low), max(leaf.high)
    return ((low,), (high,)) if -PLACEHOLDER < low < high < PLACEHOLDER else ((-1.0,), (1.0,))


def _with_masks(observed: list[Leaf], acted: list[Leaf]) -> list[Leaf]:
    """Mark the mask's leaves, and put them in the order of the actions that they are named for."""
    branches = [leaf for leaf in acted if leaf.kind == "options"]
    masks = [replace(leaf, kind="mask") for leaf in observed if leaf.keys[:1] == (MASK_KEY,)]
    if not masks or not branches:
        return observed
    entries, options = sum(mask.size for mask in masks), sum(sum(b.option_counts) for b in branches)
    if entries != options:
        raise SoftacError(
            f"The observation space[{MASK_KEY!r}] has {entries} entries, but needs one for each of "
            f"the {options} discrete options, in order. Each MultiBinary entry has two: off, "
            "then on."
        )

    def place(mask: Leaf) -> int:
        named = (leaf.keys == mask.keys[1 : 1 + len(leaf.keys)] for leaf in branches)
        return next((index for index, matches in enumerate(named) if matches), 0)

    ordered = iter(sorted(masks, key=place))
    return [next(ordered) if leaf.keys[:1] == (MASK_KEY,) else leaf for leaf in observed]


def _with_hidden(observed: list[Leaf], names: tuple[str, ...]) -> list[Leaf]:
    def covers(name: str, leaf: Leaf) -> bool:
        return f"{leaf.name}.".startswith(f"{name}.")

    for name in names:
        covered = [leaf for leaf in observed if covers(name, leaf)]
        if not covered:
            known = [leaf.name for leaf in observed if leaf.keys]
            raise SoftacError(
                f"critic_only names {name!r}, but the observation's keys are {known}."
                + suggestion(name, known)
            )
        if any(leaf.kind == "mask" for leaf in covered):
            raise SoftacError(f"critic_only names {name!r}, but the policy needs its mask.")
    hidden = [any(covers(name, leaf) for name in names) for leaf in observed]
    if all(hidden):
        raise SoftacError("critic_only leaves the policy nothing to see. Leave a key out of it.")
    return [replace(leaf, critic_only=h) for leaf, h in zip(observed, hidden, strict=True)]


def _bounded(acted: list[Leaf], limits: tuple[Any, Any] | None) -> list[Leaf]:
    boxes = [leaf for leaf in acted if leaf.kind == "numbers"]
    if limits is not None and not boxes:
        raise SoftacError("action_bounds has no effect without continuous actions. Leave it out.")
    bounded = {}
    for leaf in boxes:
        low, high = (np.reshape(bound, leaf.shape) for bound in (leaf.low, leaf.high))
        if limits is not None:
            low, high = _narrow(low, high, limits)
        # In float32, 1e15 rounds down a little.
        unbounded = ~(np.maximum(np.abs(low), np.abs(high)) < float(np.float32(PLACEHOLDER)))
        if unbounded.any():
            entry = np.flatnonzero(unbounded)[0]
            raise SoftacError(
                f"Action{leaf.subscript} entry {entry} runs from {low.flat[entry]:g} to "
                f"{high.flat[entry]:g}, which is unbounded or a placeholder. SAC needs real "
                "limits: set action_bounds=(low, high), or --action-bounds=LOW,HIGH."
            )
        least, most = (tuple(np.asarray(b, leaf.dtype).ravel().tolist()) for b in (low, high))
        bounded[leaf.keys] = replace(leaf, low=least, high=most)
    return [bounded.get(leaf.keys, leaf) for leaf in acted]


def _narrow(
    low: HostArray, high: HostArray, limits: tuple[Any, Any]
) -> tuple[HostArray, HostArray]:
    try:
        least, most = (np.broadcast_to(limit, low.shape) for limit in limits)
    except ValueError:
        raise SoftacError(
            f"action_bounds must be two numbers, or two arrays of the actions' shape {low.shape}, "
            f"not {limits}."
        ) from None
    narrow_low, narrow_high = np.maximum(low, least), np.minimum(high, most)
    if np.any(narrow_low > narrow_high):
        raise SoftacError(
            f"action_bounds={limits} leaves no action within the env's own, {low} to {high}. "
            "Give (low, high), in the env's units."
        )
    return narrow_low, narrow_high

"""Whether an env's spaces are those that a run or a policy was trained on."""

from dataclasses import replace

import numpy as np

from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.core.leaves import Leaf
from softac.envs.sources import Spaces
from softac.envs.spaces import image_range, leaves_of


def require_same(ours: Interface, theirs: Interface) -> None:
    """Refuse an env whose spaces are not those of a saved run. Their keys' order is free."""
    observed = [[replace(leaf, dtype="") for leaf in i.observations.leaves] for i in (ours, theirs)]
    sides = {"observation": observed, "action": [list(i.actions.leaves) for i in (ours, theirs)]}
    for side, (saved, found) in sides.items():
        for keys in {leaf.keys: None for leaf in (*saved, *found)}:
            was, now = (next((x for x in some if x.keys == keys), None) for some in (saved, found))
            if was != now:
                _refuse(side, was, now)


def require_fit(spaces: Spaces, interface: Interface) -> None:
    """Refuse an env in which a policy with this interface could not act."""
    observed = {leaf.keys: leaf for leaf in leaves_of(spaces.observation_space, "observation")}
    acted = {leaf.keys: leaf for leaf in leaves_of(spaces.action_space, "action")}

    for ours in interface.observations.leaves:
        theirs = observed.get(ours.keys)
        if not theirs or theirs.shape != ours.shape:
            _refuse("observation", ours, theirs)
        elif ours.kind == "image" and (ours.low, ours.high) != image_range(theirs):
            _refuse("observation", ours, replace(theirs, kind="image"))
        elif ours.kind != "mask" and _options(ours) != _options(theirs):
            _refuse("observation", ours, theirs)
    for ours in interface.actions.leaves:
        theirs = acted.pop(ours.keys, None)
        if not theirs or (theirs.kind, theirs.shape) != (ours.kind, ours.shape):
            _refuse("action", ours, theirs)
        else:
            low, high = np.array([ours.low, ours.high]).astype(theirs.dtype)
            within = np.all(low >= theirs.low) and np.all(high <= theirs.high)
            if not within or _options(ours) != _options(theirs):
                _refuse("action", ours, theirs)
    for theirs in acted.values():
        _refuse("action", None, theirs)


def _refuse(side: str, ours: Leaf | None, theirs: Leaf | None) -> None:
    leaf = ours or theirs
    raise SoftacError(
        f"The policy's {side}{leaf.subscript if leaf else ''} is {_spelled(ours)}, but this "
        f"env's is {_spelled(theirs)}. Use an env with the spaces that it was trained on."
    )


def _options(leaf: Leaf) -> tuple[tuple[float, ...], ...]:
    return (leaf.low, leaf.high) if leaf.kind == "options" else ()


def _spelled(leaf: Leaf | None) -> str:
    if leaf is None:
        return "absent"
    low, high = (np.array2string(np.squeeze(b), threshold=8) for b in (leaf.low, leaf.high))
    bounds = f" from {low} to {high}" if leaf.low else ""
    return f"{leaf.kind} of shape {leaf.shape}{bounds}"

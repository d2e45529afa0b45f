"""From a user's recorded transitions to a ring of their own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from softac.core.errors import SoftacError
from softac.core.interface import Interface
from softac.core.leaves import as_numbers
from softac.core.types import HostArray, Observation
from softac.replay.ring import Ring

KEYS = ("observations", "actions", "rewards", "next_observations", "terminations", "truncations")


class Transitions(NamedTuple):
    """`observations` has a row for each step and one for each episode's end, as a ring does."""

    observations: Observation
    rows: HostArray  # of each step
    actions: HostArray
    rewards: HostArray
    terminated: HostArray
    truncated: HostArray
    last: HostArray  # whether the next step does not follow on


def read_transitions(data: Any, interface: Interface) -> Transitions:
    """Check everything, before anything is kept."""
    if interface.action_repeat > 1:
        raise SoftacError(
            "Demonstrations have an action for each env step, so they cannot be used with "
            "action_repeat. Leave that out."
        )
    if not isinstance(data, Mapping) or any(key not in data for key in KEYS):
        lacks = [key for key in KEYS if key not in data] if isinstance(data, Mapping) else []
        raise SoftacError(
            f"Demonstrations are a Minari dataset or a mapping with {', '.join(KEYS)}. "
            + (f"These lack {', '.join(lacks)}." if lacks else f"These are {type(data).__name__}.")
        )
    rewards = _column(data, "rewards", None)
    steps, space = (len(rewards),), interface.observations
    terminated, truncated = (_flags(data, key, len(rewards)) for key in KEYS[-2:])
    before, after = (space.read(data[key], steps, _named(key)) for key in KEYS[:4:3])
    actions = interface.actions.read(data["actions"], steps, _named("actions"), bounded=True)
    actions = interface.actions.saturate(actions)

    last = _ends(before, after, terminated | truncated, space.history)
    forbidden = interface.forbidden(before.numbers, actions)
    if forbidden is not None and forbidden.any():
        raise SoftacError(f"{_named('actions')}[{forbidden.argmax()}] is forbidden by its mask.")
    stuck = interface.stuck(after.numbers)
    if stuck is not None:
        interface.require_live(
            np.where((terminated | truncated)[:, None], 1, after.numbers), _named(KEYS[3])
        )
        terminated = terminated | stuck
    if space.history > 1:
        after.numbers[:, space.last_action] = interface.actions.features(np, actions)

    rows = np.arange(len(rewards)) + np.cumsum(last) - last

    def laid_out(before: HostArray, after: HostArray) -> HostArray:
        column = np.empty((rows[-1] + 2, *before.shape[1:]), before.dtype)
        column[rows] = before
        column[rows + 1] = after  # which holds the last action too
        return column

    numbers, *images = map(laid_out, before.arrays, after.arrays, strict=True)
    observations = Observation(numbers, tuple(images))
    return Transitions(observations, rows, actions, rewards, terminated, truncated, last)


def extended(old: Ring | None, new: Transitions, goals: HostArray, interface: Interface) -> Ring:
    """A ring that is exactly full with the old steps and the new."""
    offset, steps = (old.capacity, old.steps) if old else (0, 0)
    ring = Ring(offset + len(goals), interface, goals=goals.shape[1])
    ring.steps, ring.written = steps + len(new.rows), [ring.capacity]
    if old:
        for column, kept in zip(ring.rows.columns, old.rows.columns, strict=True):
            column[:offset] = kept
    rows, places = ring.rows, offset + new.rows
    for column, values in zip(rows.observation.arrays, new.observations.arrays, strict=True):
        column[offset:] = values
    rows.goals[offset:] = goals
    rows.action[places], rows.reward[places] = new.actions, new.rewards
    rows.terminated[places] = new.terminated
    rows.number[places] = np.arange(steps, ring.steps) + 1
    rows.row_of_step[steps : ring.steps] = places
    first_rows = np.maximum.accumulate(np.where(np.roll(new.last, 1), places, 0))
    rows.position[places + 1] = places + 1 - first_rows
    return ring


def _ends(before: Observation, after: Observation, flagged: HostArray, history: int) -> HostArray:
    """Transitions may come in any order, so an episode also ends where the next does not follow."""
    jumps = np.zeros(len(flagged) - 1, bool)
    for starts, arrivals in zip(before.arrays, after.arrays, strict=True):
        jumps |= (starts[1:] != arrivals[:-1]).any(axis=tuple(range(1, starts.ndim)))
    unflagged = jumps & ~flagged[:-1]
    if history > 1 and unflagged.any():
        raise SoftacError(
            f"With history, demonstrations must be whole episodes in order. But step "
            f"{unflagged.argmax() + 1} does not start where the one before it ended."
        )
    return np.append(jumps | flagged[:-1], True)


def _named(key: str) -> str:
    return f"In the demonstrations, {key}"


def _column(data: Mapping[str, Any], key: str, steps: int | None) -> HostArray:
    array = as_numbers(data[key], _named(key))
    count = array.size if steps is None else steps
    if not count or array.shape not in ((count,), (count, 1)):
        wanted = "at least one" if steps is None else f"as rewards has, {steps}"
        raise SoftacError(
            f"{_named(key)} has shape {array.shape}, but needs a number for each step: {wanted}."
        )
    return array.ravel()


def _flags(data: Mapping[str, Any], key: str, steps: int) -> HostArray:
    array = _column(data, key, steps)
    if not np.isin(array, (0, 1)).all():
        raise SoftacError(f"{_named(key)} must hold only true and false.")
    return array.astype(bool)

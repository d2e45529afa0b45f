"""What every export computes: one decision, from raw float32 leaves to actions in the env's units.

A history lives in a row of memory, which is all zeros at the start of an episode:

    whether it has started | last action | earlier numbers | earlier frames of each image
"""

import math
import warnings
from functools import partial

import numpy as np

from softac.core.errors import SoftacError
from softac.core.images import image_shape
from softac.core.leaves import Leaf
from softac.core.types import Array, Observation
from softac.deploy.actor import Actor
from softac.deploy.recording.graph import Graph
from softac.deploy.recording.recorder import record

LARGEST_WHOLE = 2**24  # beyond it, float32 skips whole numbers
COARSE = 0.01  # of an observation's standard deviation


def record_decision(actor: Actor) -> Graph:
    """From each observed leaf to each acted one. With a history, the memory is last of both."""
    _require_float32_to_serve(actor)
    shapes = [leaf.shape for leaf in actor.interface.observations.leaves]
    if memory_size(actor):
        shapes.append((memory_size(actor),))
    return record(partial(_decide, actor), [np.zeros((1, *shape), np.float32) for shape in shapes])


def memory_size(actor: Actor) -> int:
    space = actor.interface.observations
    if space.history == 1:
        return 0
    frame = space.width + sum(math.prod(image_shape(leaf.shape)) for leaf in space.images)
    return 1 + space.action_inputs + (space.history - 1) * frame


def _decide(actor: Actor, *inputs: Array) -> list[Array]:
    space, actions = actor.interface.observations, actor.interface.actions
    values = dict(zip(space.leaves, inputs, strict=False))
    memory = inputs[-1] if space.history > 1 else np.zeros((1, 0), np.float32)
    started, last_action, past = np.split(memory, [1, 1 + space.action_inputs], axis=1)
    recent = space.arrange(np, values, last_action).map(lambda array: array[:, None])
    if space.history > 1:
        recent = _after(past, started, recent, space.history)
    # Standardising in float64 keeps a small signal on a big offset.
    rows = actor.act(np, recent._replace(numbers=recent.numbers.astype(float)))
    decoded = actions.decode(np, rows.astype(float))
    outputs = [_as_output(leaf, each) for leaf, each in zip(actions.leaves, decoded, strict=True)]
    if space.history > 1:
        kept = [array[:, 1:].reshape(1, -1) for array in recent.arrays]
        parts = [np.maximum(started, 1), actions.features(np, rows), *kept]
        outputs.append(np.concat([part.astype(np.float32) for part in parts], axis=1))
    return outputs


def _after(past: Array, started: Array, newest: Observation, history: int) -> Observation:
    """As in `Memory`, an episode's first observation also stands for the time before it."""
    ends = np.cumsum([(history - 1) * array.size for array in newest.arrays])
    histories = []
    for new, old in zip(newest.arrays, np.split(past, ends[:-1], axis=1), strict=True):
        frame = new.reshape(1, 1, -1)
        earlier = np.where(started[..., None] > 0, old.reshape(1, history - 1, -1), frame)
        histories.append(np.concat([earlier, frame], axis=1).reshape(1, history, *new.shape[2:]))
    return Observation(histories[0], tuple(histories[1:]))


def _as_output(leaf: Leaf, entries: Array) -> Array:
    if leaf.kind == "options":
        return entries.astype(np.int64).reshape(1, *leaf.shape)
    entries = entries.astype(np.float32)
    if leaf.dtype == "float64":  # the nearest float32 may lie just outside such bounds
        low, high = np.array([leaf.low]), np.array([leaf.high])
        least, most = low.astype(np.float32), high.astype(np.float32)
        least = np.where(least < low, np.nextafter(least, most), least)
        most = np.where(most > high, np.nextafter(most, least), most)
        entries = np.clip(entries, least, most)
    return entries.reshape(1, *leaf.shape)


def _require_float32_to_serve(actor: Actor) -> None:
    space = actor.interface.observations
    for side, leaves in ("observation", space.leaves), ("action", actor.interface.actions.leaves):
        for leaf in leaves:
            if leaf.kind == "options" and max(map(abs, leaf.low + leaf.high)) > LARGEST_WHOLE:
                raise SoftacError(
                    f"The {side}{leaf.subscript} has options beyond {LARGEST_WHOLE:,}, which an "
                    "export's float32 cannot tell apart. Count them from a smaller start."
                )
    if actor.standardiser is None:
        return
    mean, inverse_std = actor.standardiser
    grain = (np.spacing(np.abs(mean).astype(np.float32)) * inverse_std)[0]
    for leaf, columns in space.columns.items():
        coarsest = grain[columns].max(initial=0)
        if coarsest > COARSE and leaf.dtype != "float32":
            warnings.warn(
                f"An export takes float32, whose steps are {coarsest:.2g} standard deviations of "
                f"the observation{leaf.subscript}: it varies too little for its size. Subtract "
                "its offset in the env, and train again.",
                stacklevel=1,
            )

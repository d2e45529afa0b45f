"""Acting on one observation, by playing back a recording of the actor's pass."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary, proxy

import numpy as np

from softac.core.errors import SoftacError
from softac.core.types import Array, HostArray, Observation
from softac.deploy.actor import Actor
from softac.deploy.memory import Memory
from softac.deploy.recording.playback import Playback
from softac.deploy.recording.recorder import record

# From the arrays of one history, and then any noise, to softac's row and then each leaf's value.
type Pass = Callable[..., list[HostArray]]

# Kept by actor, since `agent.policy` is a new object each time.
_PASSES: WeakKeyDictionary[Actor, dict[bool, Pass]] = WeakKeyDictionary()


def single_pass(actor: Actor, deterministic: bool) -> Pass:
    passes = _PASSES.setdefault(actor, {})
    if deterministic not in passes:
        plain = partial(_plain_pass, proxy(actor), deterministic)
        examples = [*Memory(actor.interface, lanes=1).recent.arrays]
        if not deterministic:
            examples.append(np.zeros((1, actor.head.noise_size)))
        try:
            passes[deterministic] = Playback(record(plain, examples)).run
        except SoftacError:  # a trunk that cannot be recorded still acts, only more slowly
            passes[deterministic] = plain
    return passes[deterministic]


def _plain_pass(actor: Actor, deterministic: bool, numbers: Array, *rest: Array) -> list[Array]:
    images, noise = (rest, None) if deterministic else (rest[:-1], rest[-1])
    rows = actor.act(np, Observation(numbers, images), noise)
    return [rows, *actor.interface.actions.values(rows)]

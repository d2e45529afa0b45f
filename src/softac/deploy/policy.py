"""The policy that users hold."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from softac.core.errors import SoftacError
from softac.core.trunks import Trunk
from softac.core.types import HostArray, Observation
from softac.deploy.actor import Actor
from softac.deploy.memory import Memory
from softac.deploy.policy_file import path_in_run, read_actor, write_actor

_WHAT = "The observation"


class Policy:
    """A trained policy, in NumPy. It is a snapshot: further training does not change it."""

    def __init__(self, actor: Actor, rng: np.random.Generator) -> None:
        self.actor = actor
        self._rng = rng

    @property
    def action_repeat(self) -> int:
        """The env steps for which each action is to be held."""
        return self.actor.interface.action_repeat

    def act(self, observation: Any, deterministic: bool = True) -> Any:
        """The action for a raw observation, or for each of a batch, in the env's units.

        A batch of Dict or Tuple observations has the batch axis in each of its leaves.
        """
        interface = self.actor.interface
        space = interface.observations
        if space.history > 1:
            raise SoftacError(
                f"This policy acts on its last {space.history} observations. Use "
                "policy.controller(), which keeps them."
            )
        batch_shape = space.leaves[0].batch_shape(observation, _WHAT)
        rows = space.read(observation, batch_shape, _WHAT)
        interface.require_live(rows.numbers, _WHAT)
        actions = self._choose(deterministic, rows.map(lambda array: array[:, None]))
        return interface.actions.to_env(actions, batch_shape)

    def controller(self) -> "Controller":
        """An object that acts through one episode at a time, and keeps what that needs."""
        return Controller(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `softac.load_policy` opens."""
        write_actor(Path(path).expanduser(), self.actor)

    def _choose(self, deterministic: bool, recent: Observation) -> HostArray:
        shape = (len(recent.numbers), self.actor.head.noise_size)
        noise = None if deterministic else self._rng.standard_normal(shape)
        actions: HostArray = self.actor.act(np, recent, noise)
        return actions


class Controller:
    """Keeps a policy's `history`, and holds its actions for `action_repeat` steps."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._interface = policy, policy.actor.interface
        self._memory = Memory(self._interface, lanes=1)
        self._started = False

    def reset(self) -> None:
        """Forget the episode so far. Call it whenever the env is reset."""
        self._started = False

    def act(self, observation: Any, deterministic: bool = True) -> Any:
        """The action to take now. Call it once for each step of the env."""
        row = self._interface.observations.read(observation, (), _WHAT)
        self._interface.require_live(row.numbers, _WHAT)
        if self._started:
            self._memory.advance(0, row, ended=False)
        else:
            self._memory.start(0, row)
            self._started = True
        actions = self._memory.decide(partial(self._policy._choose, deterministic))
        return self._interface.actions.to_env(actions)


def load_policy(
    path: str | os.PathLike[str], *, best: bool = False, trunk: Trunk | None = None
) -> Policy:
    """Open a policy file, or a run folder's latest or `best` policy. It runs no stored code.

    So a policy that was trained with a trunk of your own needs that `trunk` again.
    """
    file = Path(path).expanduser()
    if file.is_dir():
        file = path_in_run(file, best=best)
    elif best and file.exists():
        raise SoftacError(f"{file} is one policy, so it has no best. Pass its run folder.")
    return Policy(read_actor(file, trunk), np.random.default_rng())

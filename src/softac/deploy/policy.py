"""The policy that users hold."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from softac.core.errors import SoftacError
from softac.core.leaves import plainly_usable
from softac.core.trunks import Trunk
from softac.core.types import HostArray, Observation
from softac.deploy.actor import Actor
from softac.deploy.memory import Memory
from softac.deploy.policy_file import path_in_run, read_actor, write_actor
from softac.deploy.single import Pass, single_pass

_WHAT = "The observation"


class Policy:
    """A trained policy, in NumPy. It is a snapshot: further training does not change it."""

    def __init__(self, actor: Actor, rng: np.random.Generator | None = None) -> None:
        self._actor, self._rng = actor, rng
        space = actor.interface.observations
        leaf = space.leaves[0]
        lone_box = not leaf.keys and leaf.kind == "numbers" and space.history == 1
        self._lone_box_shape = leaf.shape if lone_box else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self._actor, self._rng)  # without the recording, which is code

    @property
    def actor(self) -> Actor:
        return self._actor

    @property
    def action_repeat(self) -> int:
        """The env steps for which each action is to be held."""
        return self._actor.interface.action_repeat

    def act(self, observation: Any, deterministic: bool = True) -> Any:
        """The action for a raw observation, or for each of a batch, in the env's units.

        A batch of Dict or Tuple observations has the batch axis in each of its leaves.
        """
        interface = self._actor.interface
        if (
            deterministic
            and type(observation) is np.ndarray
            and observation.shape == self._lone_box_shape
            and observation.dtype.kind == "f"
            and plainly_usable(observation)
        ):  # it is its own row, so reading it would only copy it
            return interface.actions.nested(self._deterministic(observation.ravel())[1:])
        space = interface.observations
        if space.history > 1:
            raise SoftacError(
                f"This policy acts on its last {space.history} observations. Use "
                "policy.controller(), which keeps them."
            )
        batch_shape = space.leaves[0].batch_shape(observation, _WHAT)
        rows = space.read(observation, batch_shape, _WHAT)
        interface.require_live(rows.numbers, _WHAT)
        recent = rows.map(lambda array: array[:, None])
        if not batch_shape:
            return interface.actions.nested(self._single(deterministic, recent)[1:])
        noise = None if deterministic else self._noise(*batch_shape)
        return interface.actions.to_env(self._actor.act(np, recent, noise), batch_shape)

    def controller(self) -> Controller:
        """An object that acts through one episode at a time, and keeps what that needs."""
        return Controller(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `softac.load_policy` opens."""
        write_actor(Path(path).expanduser(), self._actor)

    def export(self, path: str | os.PathLike[str], *, prefix: str | None = None) -> None:
        """Write the deterministic policy as .onnx or .c, or save it as .safetensors.

        The export must act as this policy does before it is put in place. `prefix` replaces
        `softac` in a C file's names.
        """
        from softac.deploy.export import export  # here, to keep `load_policy` quick to import

        export(self._actor, Path(path).expanduser(), prefix)

    @cached_property
    def _deterministic(self) -> Pass:
        return single_pass(self._actor, deterministic=True)

    def _single(self, deterministic: bool, recent: Observation) -> list[HostArray]:
        if deterministic:
            return self._deterministic(*recent.arrays)
        return single_pass(self._actor, deterministic=False)(*recent.arrays, self._noise(1))

    def _noise(self, rows: int) -> HostArray:
        if self._rng is None:  # only now, since numpy.random takes a while to import
            self._rng = np.random.default_rng()
        return self._rng.standard_normal((rows, self._actor.head.noise_size))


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
        actions = self._memory.decide(lambda recent: self._policy._single(deterministic, recent)[0])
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
    return Policy(read_actor(file, trunk))

"""The policy that users hold."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from softac.core.errors import SoftacError
from softac.core.spaces import as_rows
from softac.core.trunks import Trunk
from softac.core.types import HostArray
from softac.deploy.actor import Actor
from softac.deploy.policy_file import path_in_run, read_actor, write_actor


class Policy:
    """A trained policy, in NumPy. It is a snapshot: further training does not change it."""

    def __init__(self, actor: Actor, rng: np.random.Generator) -> None:
        self.actor = actor
        self._rng = rng

    def act(self, observation: ArrayLike, deterministic: bool = True) -> HostArray:
        """The action for a raw observation, or for each of a batch, in the env's units."""
        interface = self.actor.interface
        rows, batch_shape = as_rows(observation, interface.observation_shape, "The observation")
        shape = (len(rows), self.actor.gaussians.noise_size)
        noise = None if deterministic else self._rng.standard_normal(shape)
        return interface.action.to_env(self.actor.unit_actions(np, rows, noise), batch_shape)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `softac.load_policy` opens."""
        write_actor(Path(path).expanduser(), self.actor)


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

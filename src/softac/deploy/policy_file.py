"""A policy as one safetensors file. docs/formats.md describes it."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from softac.core.errors import SoftacError
from softac.core.files import write_atomically
from softac.core.networks import Gaussian, Params
from softac.core.scaling import Standardiser
from softac.core.spaces import ActionBox, Interface
from softac.core.types import HostArray
from softac.deploy.actor import Actor

VERSION = 1
_KEY = "softac_policy"


def path_in_run(run_dir: Path, *, best: bool) -> Path:
    return run_dir / ("best.safetensors" if best else "latest.safetensors")


def write_actor(path: Path, actor: Actor) -> None:
    arrays = {"action.low": actor.interface.action.low, "action.high": actor.interface.action.high}
    if actor.standardiser is not None:
        arrays |= {f"observation.{name}": a for name, a in actor.standardiser._asdict().items()}
    for index, layer in enumerate(actor.params):
        arrays |= {f"layers.{index}.{name}": array for name, array in layer.items()}
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {
        "version": VERSION,
        "env": actor.env_name,
        "observation_shape": actor.interface.observation_shape,
        "gaussian": asdict(actor.gaussian),
    }
    metadata = {_KEY: json.dumps({**header, "sha256": _checksum(header, arrays)})}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def read_actor(path: Path) -> Actor:
    if not path.is_file():
        raise SoftacError(f"There is no policy at {path}. Pass a policy file or a run folder.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["version"] > VERSION:
                raise SoftacError(
                    f"{path} has format version {header['version']}, and this softac reads up to "
                    f"{VERSION}. Upgrade softac."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("sha256") != _checksum(header, arrays):
            raise ValueError("its checksum does not match")
        return _assemble(header, arrays)
    except OSError as error:
        raise SoftacError(f"Cannot read {path}: {error}. Check its permissions.") from error
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise SoftacError(
            f"{path} is damaged, or is not a softac policy ({error}). Use another copy."
        ) from error


def _assemble(header: dict[str, Any], arrays: dict[str, HostArray]) -> Actor:
    def group(prefix: str) -> dict[str, HostArray]:
        return {
            name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)
        }

    params: Params = []
    while layer := group(f"layers.{len(params)}."):
        params.append(layer)
    statistics = group("observation.")
    return Actor(
        interface=Interface(tuple(header["observation_shape"]), ActionBox(**group("action."))),
        standardiser=Standardiser(**statistics) if statistics else None,
        params=params,
        gaussian=Gaussian(**header["gaussian"]),
        env_name=header["env"],
    )


def _checksum(header: dict[str, Any], arrays: dict[str, HostArray]) -> str:
    layout = {name: (array.dtype.name, array.shape) for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([header, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()

"""A policy as one safetensors file. docs/formats.md describes it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from softac.core.encoders import Encoder
from softac.core.errors import SoftacError
from softac.core.files import write_atomically
from softac.core.gaussians import Gaussians
from softac.core.heads import PolicyHead
from softac.core.interface import Interface
from softac.core.layers import Params
from softac.core.leaves import Leaf
from softac.core.networks import Network
from softac.core.scaling import Standardiser
from softac.core.trunks import TRUNKS, Trunk, trunk_name
from softac.core.types import HostArray
from softac.deploy.actor import Actor, EnvName

VERSION = 2
_KEY = "softac_policy"


def path_in_run(run_dir: Path, *, best: bool) -> Path:
    return run_dir / ("best.safetensors" if best else "latest.safetensors")


def write_actor(path: Path, actor: Actor) -> None:
    arrays: dict[str, HostArray] = {}
    if actor.standardiser is not None:
        arrays |= {f"observation.{name}": a for name, a in actor.standardiser._asdict().items()}
    networks = {f"encoders.{index}": params for index, params in enumerate(actor.encoders)}
    for prefix, params in {"layers": actor.params, **networks}.items():
        for index, layer in enumerate(params):
            arrays |= {f"{prefix}.{index}.{name}": array for name, array in layer.items()}
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {
        "version": VERSION,
        "env": actor.env.name,
        "env_kwargs": actor.env.kwargs,
        "interface": actor.interface.to_json(),
        "encoder": vars(actor.encoder),
        "network": {**vars(actor.network), "trunk": trunk_name(actor.network.trunk)},
        "gaussians": vars(actor.head.gaussians),
        "probe": probe(actor),
    }
    metadata = {_KEY: json.dumps({**header, "sha256": _checksum(header, arrays)})}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


def read_actor(path: Path, trunk: Trunk | None) -> Actor:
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
        if header["version"] == 1:
            header = _from_version_1(header, arrays)
        actor = _assemble(header, arrays, trunk)
    except OSError as error:
        raise SoftacError(f"Cannot read {path}: {error}. Check its permissions.") from error
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise SoftacError(
            f"{path} is damaged, or is not a softac policy ({error}). Use another copy."
        ) from error
    _require_trunk(path, header, actor)
    return actor


def _require_trunk(path: Path, header: dict[str, Any], actor: Actor) -> None:
    recorded, trunk = header["network"]["trunk"], actor.network.trunk
    if recorded in TRUNKS and trunk == recorded:
        return
    if not callable(trunk):
        raise SoftacError(
            f"{path} was trained with the trunk {recorded!r}, and files hold no code. "
            "Pass it again: load_policy(path, trunk=...), or --trunk FILE.py:NAME."
        )
    if not gives_probe(actor, header["probe"]):
        raise SoftacError(
            f"{path} was trained with the trunk {recorded!r}, and the one given computes "
            "something else. Pass the trunk as it was in training."
        )


def gives_probe(actor: Actor, recorded: list[float]) -> bool:
    try:
        return np.allclose(probe(actor), recorded, rtol=1e-3, atol=1e-4)
    except LookupError, ValueError:
        return False


def probe(actor: Actor) -> list[float]:
    """The network's output on fixed inputs, by which a trunk can be recognised."""
    width = actor.encoder.inputs(actor.interface.observations)
    inputs = np.sin(np.arange(4 * width, dtype=np.float32))
    output, _ = actor.network.apply(np, actor.params, inputs.reshape(4, -1))
    return list(map(float, output.ravel()))


def _assemble(header: dict[str, Any], arrays: dict[str, HostArray], trunk: Trunk | None) -> Actor:
    def group(prefix: str) -> dict[str, HostArray]:
        return {
            name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)
        }

    def layers(prefix: str) -> Params:
        params: Params = []
        while layer := group(f"{prefix}.{len(params)}."):
            params.append(layer)
        return params

    interface = Interface.from_json(header["interface"])
    statistics, network, encoder = group("observation."), header["network"], header["encoder"]
    images = range(len(interface.observations.images))
    return Actor(
        interface=interface,
        standardiser=Standardiser(**statistics) if statistics else None,
        encoder=Encoder(tuple(map(tuple, encoder["layers"])), encoder["features"]),
        encoders=[layers(f"encoders.{index}") for index in images],
        network=Network(
            trunk or network["trunk"], tuple(network["widths"]), network["norm"], network["outputs"]
        ),
        params=layers("layers"),
        head=PolicyHead(interface.actions.choices, Gaussians(**header["gaussians"])),
        env=EnvName(header["env"], header["env_kwargs"]),
    )


def _from_version_1(header: dict[str, Any], arrays: dict[str, HostArray]) -> dict[str, Any]:
    """It knew only a Box on each side, and kept the action's bounds as arrays."""
    low, high = arrays["action.low"], arrays["action.high"]
    bounds = tuple(low.ravel().tolist()), tuple(high.ravel().tolist())
    interface = Interface.of(
        [Leaf((), "numbers", tuple(header["observation_shape"]), "float64")],
        [Leaf((), "numbers", low.shape, low.dtype.name, *bounds)],
    )
    encoder = {"layers": (), "features": 0}
    return header | {"env_kwargs": None, "interface": interface.to_json(), "encoder": encoder}


def _checksum(header: dict[str, Any], arrays: dict[str, HostArray]) -> str:
    layout = {name: (array.dtype.name, array.shape) for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([header, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()

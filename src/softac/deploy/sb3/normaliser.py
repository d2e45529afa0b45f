"""The statistics that `VecNormalize.save` pickled."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softac.core.errors import SoftacError
from softac.core.leaves import Keys, Leaf
from softac.core.types import HostArray
from softac.deploy.sb3.model import reading
from softac.deploy.sb3.pickles import Call, call_of, parse

_VEC_NORMALIZE = "stable_baselines3.common.vec_env.vec_normalize.VecNormalize"
_RUNNING_MOMENTS = "stable_baselines3.common.running_mean_std.RunningMeanStd"
_LARGEST_FILE = 64_000_000


class Moments(NamedTuple):
    mean: HostArray
    std: HostArray  # with the normaliser's epsilon


class Normaliser(NamedTuple):
    moments: dict[Keys, Moments]  # only of the leaves that it normalises
    clip: float


def read_normaliser(path: Path, observed: list[Leaf]) -> Normaliser:
    with reading(path, "a saved VecNormalize"):
        with path.open("rb") as file:
            pickled = file.read(_LARGEST_FILE + 1)
        if len(pickled) > _LARGEST_FILE:
            raise ValueError("it is far too large")
        state = call_of(parse(pickled), _VEC_NORMALIZE).state
        clip, epsilon = _number(state["clip_obs"]), _number(state["epsilon"])
        if not clip > 0:
            raise ValueError(f"it clips at {clip}")
        records = _records(state) if state["norm_obs"] else {}
        moments = {keys: _moments(record, epsilon) for keys, record in records.items()}
    shapes = {leaf.keys: leaf.shape for leaf in observed if leaf.kind == "numbers"}
    for keys, (mean, _) in moments.items():
        if shapes.get(keys) != mean.shape:
            raise SoftacError(
                f"{path} is for an observation{''.join(f'[{key!r}]' for key in keys)} of shape "
                f"{mean.shape}, which this model lacks. Pass the one that was saved with it."
            )
    return Normaliser(moments, clip)


def holds_normaliser(path: Path) -> bool:
    """A pickle starts with its class's name."""
    try:
        with path.open("rb") as file:
            return b"VecNormalize" in file.read(200)
    except OSError:
        return False


def _records(state: dict[str, Any]) -> dict[Keys, Any]:
    records = state["obs_rms"]
    if not isinstance(records, dict):
        return {(): records}
    keys = state.get("norm_obs_keys")
    return {(key,): record for key, record in records.items() if keys is None or key in keys}


def _moments(record: Any, epsilon: float) -> Moments:
    state = call_of(record, _RUNNING_MOMENTS).state
    mean, variance = _array(state["mean"]), _array(state["var"]) + epsilon
    usable = np.isfinite(mean).all() and np.all(np.isfinite(variance) & (variance > 0))
    if mean.shape != variance.shape or not usable:
        raise ValueError("its means and variances are unusable")
    return Moments(mean, np.sqrt(variance))


def _number(value: Any) -> float:
    return float(_array(value).item() if isinstance(value, Call) else value)


def _array(record: Any) -> HostArray:
    """NumPy pickles in three ways, and has moved the modules that they name."""
    functions = ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
    call = call_of(record, *(f"numpy.{core}.{f}" for f in functions for core in ("_core", "core")))
    if call.name.endswith("scalar"):
        (dtype, content), shape, order = call.arguments, (), "C"
    elif call.name.endswith("_frombuffer"):
        content, dtype, shape, order = call.arguments
    else:
        _, shape, dtype, by_columns, content = call.state
        order = "F" if by_columns else "C"
    dtype = call_of(dtype, "numpy.dtype")
    code, byte_order = dtype.arguments[0], dtype.state[1]
    if code not in ("f4", "f8", "i4", "i8") or byte_order not in ("<", ">"):
        raise ValueError("it holds an array that is not of plain numbers")
    entries = np.frombuffer(content, byte_order + code)
    return entries.reshape(shape, order="F" if order == "F" else "C").astype(float)

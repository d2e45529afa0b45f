"""A saved model's zip: its settings as plain JSON, and its actor's weights."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softac.core.errors import SoftacError
from softac.core.types import HostArray
from softac.deploy.sb3.pickles import MALFORMED
from softac.deploy.sb3.tensors import read_squared_gradients, read_tensors
from softac.deploy.sb3.zips import DAMAGED, read_member

MODEL = "a Stable-Baselines3 model"
_POLICY_MODULES = ("stable_baselines3.sac.policies", "sb3_contrib.tqc.policies")


class Model(NamedTuple):
    path: Path
    version: str
    data: dict[str, Any]  # each object in it is a pickle, beside its attributes as they print
    weights: dict[str, HostArray]


@contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Turn whatever is wrong with the file's content into a refusal."""
    try:
        yield
    except OSError as error:
        raise SoftacError(
            f"Cannot read {path}: {error.strerror or error}. Pass the file of {expected}."
        ) from error
    except (*DAMAGED, *MALFORMED) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise SoftacError(
            f"{path} is damaged, or is not {expected} ({reason:.300}). Use another copy, or save "
            "it again with a current Stable-Baselines3."
        ) from error


def read_model(path: Path) -> Model:
    with reading(path, MODEL), zipfile.ZipFile(path) as archive:
        size = path.stat().st_size
        data = json.loads(read_member(archive, "data", size))
        _require_sac_or_tqc(path, data["policy_class"]["__module__"])
        version = read_member(archive, "_stable_baselines3_version", size).decode()
        weights = read_tensors(read_member(archive, "policy.pth", size), "actor.")
    for name, array in weights.items():
        if not np.isfinite(array).all():
            raise SoftacError(
                f"The actor's {name!r} in {path} is not finite, so its training diverged. Import "
                "an earlier checkpoint."
            )
    return Model(path, version, data, weights)


def input_sizes(model: Model) -> HostArray | None:
    """Roughly how large each of a critic's inputs was in training, if its optimiser tells.

    A first-layer weight's gradient is its input times the bias's gradient.
    """
    with suppress(OSError, *DAMAGED, *MALFORMED), zipfile.ZipFile(model.path) as archive:
        saved = read_member(archive, "critic.optimizer.pth", model.path.stat().st_size)
        weight, bias = read_squared_gradients(saved, 2)
        with np.errstate(all="raise"):
            return np.asarray(np.sqrt(weight.sum(axis=0, dtype=float) / bias.sum(dtype=float)))
    return None


def _require_sac_or_tqc(path: Path, module: str) -> None:
    if module.startswith("sbx."):
        raise SoftacError(
            f"{path} was saved by SBX, which keeps its weights inside a pickle. Only the SAC and "
            "TQC of Stable-Baselines3 itself can be imported: train again with those, or softac."
        )
    if module not in _POLICY_MODULES:
        raise SoftacError(
            f"{path} holds a policy from {module!r:.100}: another algorithm's, or a class of your "
            "own. Pass a SAC or TQC model with the stock MlpPolicy or MultiInputPolicy."
        )

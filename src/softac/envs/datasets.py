"""Recorded episodes, from where users keep them to a mapping of arrays."""

import os
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from softac.core.errors import SoftacError, how_to_install


def as_transitions(data: Any) -> Any:
    """From an .npz file, a Minari dataset or a local one's id. Anything else is left as it is."""
    if isinstance(data, str | os.PathLike):
        name = os.fspath(data)
        data = _read_npz(Path(name).expanduser()) if name.endswith(".npz") else _open_minari(name)
    if not hasattr(data, "iterate_episodes"):
        return data
    episodes = [_transitions(episode) for episode in data.iterate_episodes()]
    if not episodes:
        raise SoftacError("The Minari dataset has no episodes.")
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *episodes)


def _transitions(episode: Any) -> dict[str, Any]:
    return {
        "observations": jax.tree.map(lambda array: array[:-1], episode.observations),
        "next_observations": jax.tree.map(lambda array: array[1:], episode.observations),
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": episode.terminations,
        "truncations": np.append(episode.truncations[:-1], not episode.terminations[-1]),
    }


def _read_npz(path: Path) -> dict[str, Any]:
    try:
        with np.load(path, allow_pickle=False) as file:
            return dict(file)
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise SoftacError(f"Cannot read arrays from {path}: {error}") from error


def _open_minari(dataset_id: str) -> Any:
    try:
        import minari

        return minari.load_dataset(dataset_id, download=False)
    except ImportError as error:
        raise SoftacError(f"Minari is needed. {how_to_install('minari')}") from error
    except (OSError, ValueError) as error:
        raise SoftacError(f"Cannot open the Minari dataset {dataset_id!r}: {error}") from error

"""The rows of metrics.csv, as text and as numbers. docs/metrics.md explains each column."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path

from softac.core.errors import SoftacError

FILE = "metrics.csv"
type Row = Mapping[str, float]  # without the cells that are empty

# Each column's tag in TensorBoard: Stable-Baselines3's, where it has one with the same meaning.
TAGS = {
    "steps": None,
    "updates": "train/n_updates",
    "episodes": "time/episodes",
    "seconds": "time/time_elapsed",
    "episode_return": "rollout/ep_rew_mean",
    "episode_length": "rollout/ep_len_mean",
    "eval_return": "eval/mean_reward",
    "eval_std": "eval/std_reward",
    "critic_loss": "train/critic_loss",
    "actor_loss": "train/actor_loss",
    "entropy": "train/entropy",
    "temperature": "train/ent_coef",
    "target_q": "train/target_q",
    "value_unit": "train/value_unit",
    "clipped_mass": "train/clipped_mass",
    "discrete_entropy": "train/discrete_entropy",
    "discrete_temperature": "train/discrete_ent_coef",
    "success_rate": "rollout/success_rate",
    "eval_success_rate": "eval/success_rate",
    "eval_length": "eval/mean_ep_length",
    "timed_steps": None,
}
HEADER = (",".join(TAGS) + "\n").encode()


def as_lines(rows: Iterable[Row]) -> bytes:
    lines = (",".join(str(row.get(column, "")) for column in TAGS) + "\n" for row in rows)
    return "".join(lines).encode()


def read_rows(path: Path, columns: Iterable[str] = TAGS) -> list[Row]:
    """These columns of the whole rows. A kill, or a run still writing, can cut the last one."""
    try:
        text = path.read_text("utf-8-sig", errors="replace").replace("\0", "")
        header, *lines = list(csv.reader(io.StringIO(text[: text.rfind("\n") + 1]))) or [["steps"]]
        places = {name: header.index(name) for name in columns if name in header}
        steps = header.index("steps")
        return [
            {name: _number(cells[place]) for name, place in places.items() if cells[place]}
            | {"steps": _number(cells[steps])}
            for cells in lines
            if len(cells) == len(header)
        ]
    except OSError as error:
        raise SoftacError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError, csv.Error:
        raise SoftacError(
            f"{path} is not as softac wrote it. Move it away, to start a new one."
        ) from None


def _number(cell: str) -> float:
    return int(cell) if cell.isdecimal() else float(cell)

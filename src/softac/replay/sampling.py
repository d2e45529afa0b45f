"""From rows to batches. Shapes are fixed and nothing is written, so any array namespace serves."""

from typing import Any, NamedTuple

from softac.core.config import Config
from softac.core.types import Array, Batch, Namespace, Observation
from softac.replay.ring import Rows


class Picks(NamedTuple):
    """What a chunk's batches are to be made of. The arrays are (updates, batch)."""

    first: Array  # the row in which each transition starts
    extends: Array  # whether it may span n steps
    gamma: float
    weight: Array
    shown: Batch | None  # the rest of each batch, from demonstrations


def assemble(xp: Namespace, config: Config, rows: Rows, lanes: int, picks: Picks) -> Batch:
    """The transitions that start in the picked rows: of n steps where they extend, or else one."""
    reward, discount, last = fold_steps(xp, config, rows, lanes, picks)
    batch = Batch(
        observation=histories(xp, config, rows, lanes, picks.first),
        action=xp.take(rows.action, picks.first, axis=0),
        reward=reward,
        discount=discount,
        next_observation=histories(xp, config, rows, lanes, last),
        weight=picks.weight,
    )
    return batch if picks.shown is None else _joined(xp, batch, picks.shown)


def _joined(xp: Namespace, first: Any, second: Any) -> Any:
    """Two chunks of batches, side by side."""
    if not isinstance(first, tuple):
        return xp.concat([first, second], axis=1)
    parts = (_joined(xp, *pair) for pair in zip(first, second, strict=True))
    return getattr(type(first), "_make", tuple)(parts)


def choose_ages(xp: Namespace, config: Config, size: int, draws: Array) -> Array:
    """An age for each uniform draw; 0 is the newest step. The last axis of `draws` is a batch.

    The odds of a batch's recent part fall linearly with age. The rest is uniform.
    """
    recent = round(config.recent_fraction * draws.shape[-1]) if config.sampling == "recent" else 0
    window = xp.minimum(size, config.recent_window)
    triangle = window * (1 - xp.sqrt(1 - draws[..., :recent]))
    ages = xp.concat([triangle, size * draws[..., recent:]], axis=-1)
    return xp.minimum(ages.astype(int), size - 1)


def rows_at(xp: Namespace, rows: Rows, steps: int, ages: Array) -> Array:
    """The rows of the steps of these ages, when `steps` have been added in all."""
    return xp.take(rows.row_of_step, (steps - 1 - ages) % len(rows.reward))


def young(config: Config, ages: Array) -> Array:
    """Long windows are biased by the old policy's actions, so only young steps get them."""
    return True if config.n_step_window is None else ages < config.n_step_window


def histories(xp: Namespace, config: Config, rows: Rows, lanes: int, row: Array) -> Observation:
    """Each row's latest observations. An episode's first also stands for the time before it."""
    frames = row[..., None]
    if config.history > 1:
        position = xp.take(rows.position, row)
        back = [xp.minimum(position, lag) for lag in reversed(range(config.history))]
        frames = (frames - lanes * xp.stack(back, axis=-1)) % len(rows.reward)
    return rows.observation.map(lambda column: xp.take(column, frames, axis=0))


def fold_steps(
    xp: Namespace, config: Config, rows: Rows, lanes: int, picks: Picks
) -> tuple[Array, Array, Array]:
    """The discounted reward of up to n steps, the discount on what follows, and its row.

    A window stops at a row with no step: an episode's end, or the present. Only a termination
    zeroes the discount, so a time limit bootstraps.
    """
    row = picks.first
    reward = xp.zeros(row.shape, dtype=xp.float32)
    discount = xp.ones(row.shape, dtype=xp.float32)
    going = xp.ones(row.shape, dtype=bool)
    for _ in range(config.n_step):
        reward = reward + going * discount * xp.take(rows.reward, row)
        carried = discount * picks.gamma * ~xp.take(rows.terminated, row)
        discount = xp.where(going, carried, discount)
        row = (row + lanes * going) % len(rows.reward)
        going = going & picks.extends & (xp.take(rows.number, row) > 0)
    return reward, discount, row

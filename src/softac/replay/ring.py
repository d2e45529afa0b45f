"""The store of raw steps.

Each env writes to a lane of its own, and the lanes are interleaved. A row holds an observation and,
once the env has answered, the step taken from it. That step's next observation is the lane's next
row, so each observation is stored once. An episode's final observation has a row to itself, with no
step in it.
"""

from typing import NamedTuple

import numpy as np

from softac.core.allowance import allowed_bytes
from softac.core.errors import SoftacError
from softac.core.images import image_shape
from softac.core.interface import Interface
from softac.core.observations import stored_dtype
from softac.core.saving import Saved
from softac.core.types import Array, HostArray, Observation


class Rows(NamedTuple):
    observation: Observation
    goals: Array  # achieved, then desired; in float64, since rewards may test them for equality
    action: Array
    reward: Array
    terminated: Array
    number: Array  # of the row's step, counted from 1; 0 if it has none
    position: Array  # rows since the episode's first
    row_of_step: Array  # step t, counted from 0, is in row row_of_step[t % capacity]

    @property
    def columns(self) -> tuple[Array, ...]:
        return *self.observation.arrays, *self[1:]


class Ring(Saved):
    """Writes rows on the host. Their memory is claimed from the system as they fill."""

    SAVED = ("steps", "oldest", "written")

    def __init__(self, capacity: int, interface: Interface, lanes: int = 1, goals: int = 0) -> None:
        self.lanes, self.history = lanes, interface.observations.history
        self.capacity = capacity - capacity % lanes
        self.row_bytes = row_bytes(interface, goals)
        self.rows = _allocate(self.capacity, self.row_bytes, _row_types(interface, goals))
        self.steps = 0  # ever added
        self.oldest = 0  # the steps from this one on are still held
        self.written = [0] * lanes  # rows ever opened in each lane

    @property
    def size(self) -> int:
        return self.steps - self.oldest

    def latest_row(self, lane: int) -> int:
        return ((self.written[lane] - 1) * self.lanes + lane) % self.capacity

    def newest_in_lanes(self, count: int) -> HostArray:
        """(count, lanes), the newest first; or all that a lane holds, if that is fewer."""
        count = min(count, self.capacity // self.lanes)
        counts = np.array(self.written) - np.arange(1, count + 1)[:, None]
        rows: HostArray = (counts * self.lanes + np.arange(self.lanes)) % self.capacity
        return rows

    def start(self, lane: int, observation: Observation, goals: HostArray | None = None) -> None:
        """Open an episode."""
        self._open(lane, observation, goals, position=0)

    def add(
        self,
        lane: int,
        action: HostArray,
        reward: float,
        terminated: bool,
        next_observation: Observation,
        goals: HostArray | None = None,
    ) -> None:
        rows, row = self.rows, self.latest_row(lane)
        self._open(lane, next_observation, goals, rows.position[row] + 1)
        rows.action[row] = action
        rows.reward[row] = reward
        rows.terminated[row] = terminated
        rows.row_of_step[self.steps % self.capacity] = row
        rows.number[row] = self.steps + 1
        self.steps += 1

    def start_lanes(self, lanes: HostArray, observations: Observation) -> None:
        """As `start`, with a row for each of these lanes."""
        self._open_lanes(lanes, observations, 0)

    def add_round(
        self, actions: HostArray, rewards: HostArray, terminated: HostArray, arrivals: Observation
    ) -> None:
        """As `add`, with a row for every lane."""
        rows, (row,), lanes = self.rows, self.newest_in_lanes(1), np.arange(self.lanes)
        self._open_lanes(lanes, arrivals, rows.position[row] + 1)
        rows.action[row], rows.reward[row], rows.terminated[row] = actions, rewards, terminated
        rows.row_of_step[(self.steps + lanes) % self.capacity] = row
        rows.number[row] = self.steps + lanes + 1
        self.steps += self.lanes

    def _open_lanes(self, lanes: HostArray, observations: Observation, position: Array) -> None:
        for lane in lanes.tolist():
            self.written[lane] += 1
        row = self.newest_in_lanes(1)[0, lanes]
        self.oldest = max(self.oldest, int(self._last_lost_with(row).max()))
        self._fill(row, observations, position)

    def _open(
        self, lane: int, observation: Observation, goals: HostArray | None, position: int
    ) -> None:
        self.written[lane] += 1
        row = self.latest_row(lane)
        self.oldest = max(self.oldest, int(self._last_lost_with(row)))
        self._fill(row, observation, position)
        if goals is not None:
            self.rows.goals[row] = goals

    def _last_lost_with(self, row: Array) -> Array:
        """A step goes as soon as the first row of its history does, and all older steps with it."""
        return self.rows.number[(row + (self.history - 1) * self.lanes) % self.capacity]

    def _fill(self, row: Array, observation: Observation, position: Array) -> None:
        rows = self.rows
        rows.number[row], rows.position[row] = 0, position
        for column, value in zip(rows.observation.arrays, observation.arrays, strict=True):
            column[row] = value


def row_bytes(interface: Interface, goals: int = 0) -> int:
    return sum(column.itemsize for column in _row_types(interface, goals).columns)


def _row_types(interface: Interface, goals: int) -> Rows:
    space = interface.observations
    images = (np.dtype((stored_dtype(leaf), image_shape(leaf.shape))) for leaf in space.images)
    return Rows(
        observation=Observation(np.dtype((np.float32, (space.width,))), tuple(images)),
        goals=np.dtype((np.float64, (goals,))),
        action=np.dtype((np.float32, (interface.actions.columns,))),
        reward=np.dtype(np.float32),
        terminated=np.dtype(np.bool_),
        number=np.dtype(np.int64),
        position=np.dtype(np.int64),
        row_of_step=np.dtype(np.intp),
    )


def _allocate(capacity: int, size: int, types: Rows) -> Rows:
    memory = allowed_bytes()
    refusal = SoftacError(
        f"A replay of {capacity:,} rows needs {capacity * size / 1e9:,.1f} GB of memory, "
        f"which this machine or container ({memory / 1e9:,.1f} GB) cannot give. "
        f"Lower buffer_size: each GB holds {10**9 // size:,} rows."
    )
    # Zeroed pages are lent on trust, so without this check the run would die hours later.
    if capacity * size > memory:
        raise refusal

    def column(dtype: np.dtype[np.generic]) -> HostArray:
        return np.zeros((capacity, *dtype.shape), dtype.base)

    try:
        return Rows(types.observation.map(column), *map(column, types[1:]))
    except MemoryError:
        raise refusal from None

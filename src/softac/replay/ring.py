"""The store of raw steps.

A row holds an observation and, once the env has answered, the step taken from it. That step's
next observation is the row after, so each observation is stored once. An episode's final
observation has a row to itself, with no step in it.
"""

from typing import NamedTuple

import numpy as np
import psutil

from softac.core.errors import SoftacError
from softac.core.types import Array, HostArray


class Rows(NamedTuple):
    observation: Array
    action: Array
    reward: Array
    terminated: Array
    has_step: Array
    row_of_step: Array  # step number t is in row row_of_step[t % capacity]


class Ring:
    """Writes rows on the host. Their memory is claimed from the system as they fill."""

    def __init__(self, capacity: int, observation_size: int, action_size: int) -> None:
        self.rows = _allocate(capacity, observation_size, action_size)
        self.steps = 0  # ever added
        self.size = 0  # still held: the latest `size` of them
        self._capacity = capacity
        self._head = -1

    def add_observation(self, observation: HostArray) -> None:
        """Open a row: on its own, this starts an episode."""
        row = (self._head + 1) % self._capacity
        if self.rows.has_step[row]:
            self.size -= 1
            self.rows.has_step[row] = False
        self.rows.observation[row] = observation
        self._head = row

    def add_step(
        self, action: HostArray, reward: float, terminated: bool, next_observation: HostArray
    ) -> None:
        rows, row = self.rows, self._head
        self.add_observation(next_observation)
        rows.action[row] = action
        rows.reward[row] = reward
        rows.terminated[row] = terminated
        rows.has_step[row] = True
        rows.row_of_step[self.steps % self._capacity] = row
        self.steps += 1
        self.size += 1


def _allocate(capacity: int, observation_size: int, action_size: int) -> Rows:
    columns = [
        np.dtype((np.float32, (observation_size,))),
        np.dtype((np.float32, (action_size,))),
        np.dtype(np.float32),
        np.dtype(np.bool_),
        np.dtype(np.bool_),
        np.dtype(np.intp),
    ]
    row_bytes = sum(column.itemsize for column in columns)
    memory = psutil.virtual_memory().total
    refusal = SoftacError(
        f"A replay of {capacity:,} rows needs {capacity * row_bytes / 1e9:,.1f} GB of memory, "
        f"which this machine ({memory / 1e9:,.1f} GB) cannot give. Lower buffer_size: "
        f"each GB holds {10**9 // row_bytes:,} rows."
    )
    # Zeroed pages are lent on trust, so without this check the run would die hours later.
    if capacity * row_bytes > memory:
        raise refusal
    try:
        return Rows(*(np.zeros(capacity, column) for column in columns))
    except MemoryError:
        raise refusal from None

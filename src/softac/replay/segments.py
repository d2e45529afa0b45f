"""A ring as segments of rows, so that a later save need write only the new ones.

A segment holds a span of each lane. Spans count the rows ever written to their lane, so they mean
the same in a ring of any size.
"""

from collections.abc import Iterator

import numpy as np

from softac.core.types import HostArray
from softac.replay.ring import Ring

SEGMENT_BYTES = 16 * 2**20

type Spans = list[list[int]]  # a start and a stop for each lane


def new_spans(ring: Ring, saved: list[int]) -> Iterator[Spans]:
    """What a save must add to one that has the first `saved` rows of each lane."""
    stops = np.array(ring.written)
    # The last row saved was still open: its step has come since.
    starts = np.maximum(np.array(saved) - 1, _first_held(ring))
    size = sum(column[0].nbytes for column in _columns(ring).values()) * int(np.sum(stops - starts))
    parts = -(-size // SEGMENT_BYTES)
    for part in range(parts):
        edges = [starts + (stops - starts) * edge // parts for edge in (part, part + 1)]
        yield np.column_stack(edges).tolist()


def still_needed(ring: Ring, spans: Spans) -> bool:
    return bool(np.any(np.array(spans)[:, 1] > _first_held(ring)))


def cut(ring: Ring, spans: Spans) -> dict[str, HostArray]:
    rows, _, _ = _rows(ring, spans)
    return {name: column[rows] for name, column in _columns(ring).items()}


def paste(ring: Ring, spans: Spans, segment: dict[str, HostArray]) -> None:
    """Into a ring whose counters are restored, oldest segment first. Then call `reindex`."""
    if sum(abs(stop - start) for start, stop in spans) != len(segment["number"]):
        raise ValueError("a segment does not have the rows that its spans claim")
    rows, counts, lanes = _rows(ring, spans)
    held = counts >= _first_held(ring)[lanes]
    for name, column in _columns(ring).items():
        column[rows[held]] = segment[name][held]
    # A smaller ring loses steps, and with them those whose history they were.
    first = _first_held(ring)[lanes]
    lost = counts < first + (ring.history - 1) * (first > 0)
    ring.oldest = max(ring.oldest, int(segment["number"][lost].max(initial=0)))


def reindex(ring: Ring) -> None:
    used = min(max(ring.written) * ring.lanes, ring.capacity)
    number = ring.rows.number[:used]
    number[number > ring.steps] = 0  # a step whose writing was cut short
    rows = np.flatnonzero(number > ring.oldest)
    ring.rows.row_of_step[(number[rows] - 1) % ring.capacity] = rows


def _first_held(ring: Ring) -> HostArray:
    return np.array([max(rows - ring.capacity // ring.lanes, 0) for rows in ring.written])


def _rows(ring: Ring, spans: Spans) -> tuple[HostArray, HostArray, HostArray]:
    """The rows of these spans, with each one's count in its lane, and its lane."""
    counts = np.concatenate([np.arange(*span) for span in spans])
    lanes = np.repeat(np.arange(ring.lanes), np.diff(spans).ravel())
    return (counts * ring.lanes + lanes) % ring.capacity, counts, lanes


def _columns(ring: Ring) -> dict[str, HostArray]:
    columns = ring.rows._asdict()
    numbers, images = columns.pop("observation")
    del columns["row_of_step"]
    return {
        "numbers": numbers,
        **{f"image.{i}": image for i, image in enumerate(images)},
        **columns,
    }

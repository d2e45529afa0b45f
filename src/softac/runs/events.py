"""A copy of metrics.csv for TensorBoard.

tensorboardX encodes the events. Its writer is not used, since that keeps a thread and a file open,
and can neither append nor take back the rows that a resumed run drops.
"""

import struct
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from softac.core.files import write_atomically, writing
from softac.runs.metrics import TAGS, Row

_PREFIX = "events.out.tfevents.softac."  # and a serial number: TensorBoard reads in order of name


class Events:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: Path | None = None

    def append(self, row: Row) -> bool:
        """False if there is no file to add it to."""
        if self._file is None or not self._file.exists():
            return False
        with writing(self._file), self._file.open("ab") as file:
            file.write(_scalars(row, time.time()))
        return True

    def rewrite(self, rows: Sequence[Row]) -> None:
        """Under a new name and as a new session, so that an open TensorBoard starts over too."""
        old = sorted(self._folder.glob(_PREFIX + "[0-9]" * 8))
        serial = int(old[-1].name.removeprefix(_PREFIX)) + 1 if old else 0
        # The rows end now, so that a pause leaves no gap on TensorBoard's axes of time either.
        start = time.time() - (rows[-1].get("seconds", 0) if rows else 0)
        records = [
            _record(wall_time=start, file_version="brain.Event:2"),
            _record(wall_time=start, session_log={"status": "START"}),
            *(_scalars(row, start + row.get("seconds", 0)) for row in rows),
        ]
        self._file = self._folder / f"{_PREFIX}{serial:08}"
        write_atomically(self._file, b"".join(records))
        with writing(self._folder):
            for file in old[:-1]:
                file.unlink()
            if old:  # TensorBoard's Python loader never moves on from a file that has gone
                old[-1].write_bytes(b"")


def _scalars(row: Row, wall_time: float) -> bytes:
    scalars = {tag: row[column] for column, tag in TAGS.items() if tag and column in row}
    if row.get("seconds"):
        scalars["time/fps"] = row.get("timed_steps", row["steps"]) / row["seconds"]
    values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
    return _record(wall_time=wall_time, step=int(row["steps"]), summary={"value": values})


def _record(**fields: Any) -> bytes:
    """An event as a TFRecord: its length and then itself, each with a checksum."""
    # Imported here, so that a run with no folder never loads protobuf.
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    event = Event(**fields).SerializeToString()
    parts = struct.pack("<Q", len(event)), event
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)

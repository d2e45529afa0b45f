"""Rows of results, for a terminal and as CSV."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from softac.core.files import write_atomically
from softac.experiments.names import as_text

type Row = dict[str, Any]

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_table(rows: Sequence[Row]) -> str:
    lines = [list(rows[0]), *([_shown(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths, strict=True)) for line in lines)


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def as_columns(settings: Mapping[str, Any]) -> Row:
    """A setting of None is a value. Elsewhere in a row, None is an empty cell."""
    return {name: "None" if value is None else value for name, value in settings.items()}


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "-" if value is None else as_text(value)


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = as_text(value)
    return f"'{text}" if text.lstrip(" ").startswith(_STARTS_A_FORMULA) else text

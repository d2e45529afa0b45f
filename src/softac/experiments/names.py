"""Values as text that is safe in a folder's name."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from softac.core.kinds import function_name

LONGEST_NAME = 80


def as_text(value: Any) -> str:
    if callable(value):
        return function_name(value)
    return json.dumps(value) if isinstance(value, tuple | dict) else str(value)


def spelled(values: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={as_text(value)}" for name, value in values.items())


def folder_name(text: str) -> str:
    """One path component on any system. Different texts may give the same name."""
    return re.sub(r"[^A-Za-z0-9=.-]+", "_", text)[:LONGEST_NAME].strip("._-")


def default_folder(env: Any, suffix: str) -> Path:
    return Path("runs", f"{folder_name(as_text(env).rpartition(':')[2])}_{suffix}")

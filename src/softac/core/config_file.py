"""Config files: TOML that people write, and the config.json that a run saved."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from softac.core.config import SETTINGS
from softac.core.errors import SoftacError
from softac.core.kinds import KEYWORDS, Kind, choice, count
from softac.core.presets import PRESETS, require_known
from softac.core.user_code import load_function, names_a_file

DEFAULT_STEPS = 100_000
LONGEST_FILE = 2**24
FUNCTION_SETTINGS = tuple(name for name, each in SETTINGS.items() if each.kind.accepts(print))

# All that describes a run: the settings, and what they apply to.
KINDS: dict[str, Kind] = {
    "env": Kind("a Gymnasium id", lambda value: isinstance(value, str)).or_word(None),
    "preset": choice(*PRESETS),
    "steps": count(1),
    **{name: each.kind for name, each in SETTINGS.items()},
}


def over_file(file: str | os.PathLike[str] | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """What the file holds, overridden by `given`. Only `given` may name code."""
    if file is None:
        return dict(given)
    path = Path(file).expanduser()
    written = _parse(path)
    try:
        kept = {name: _entry(name, value, name in given) for name, value in written.items()}
    except SoftacError as error:
        raise SoftacError(f"In {path}: {error}") from None
    return kept | dict(given)


def kind_of(name: str) -> Kind:
    require_known([name], KINDS)
    return KINDS[name]


def names_a_function(name: str, value: Any) -> bool:
    return name in FUNCTION_SETTINGS and isinstance(value, str) and names_a_file(value)


def with_functions(
    settings: Mapping[str, Any], load: Callable[[str], Any] = load_function
) -> dict[str, Any]:
    """The settings, with each `file.py:Name` loaded."""
    return {
        name: load(value) if names_a_function(name, value) else value
        for name, value in settings.items()
    }


def spelled_for_toml(value: Any) -> Any:
    """TOML has no None. A table that might hide one is written as JSON text."""
    if isinstance(value, dict) and "null" in json.dumps(value):
        return json.dumps(value)
    return "none" if value is None else value


def _parse(path: Path) -> dict[str, Any]:
    form = "JSON" if path.suffix.lower() == ".json" else "TOML"
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LONGEST_FILE + 1)
        if len(text) > LONGEST_FILE:
            raise ValueError("it is far too long")
        written = json.loads(text) if form == "JSON" else tomllib.loads(text)
    except OSError as error:
        raise SoftacError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SoftacError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SoftacError(f"{path} is not valid TOML: {error}{_line_of(error)}") from None
    except (ValueError, RecursionError) as error:
        raise SoftacError(f"{path} is not valid {form}: {error}.") from None
    if not isinstance(written, dict):
        raise SoftacError(f"{path} must hold names and their values, as a run's config.json does.")
    return written


def _line_of(error: tomllib.TOMLDecodeError) -> str:
    """The line at fault shows the key. An error at the very end is the last line's."""
    line = error.doc.rstrip().split("\n")[: error.lineno][-1]
    return f": {line.strip()[:100]!r}"


def _entry(name: str, value: Any, overridden: bool) -> Any:
    if name not in KINDS and isinstance(value, dict):
        raise SoftacError(f"There is no table {name!r}. Settings stand at the top, with no header.")
    kind = kind_of(name)
    if isinstance(value, str):
        if name in ("env", *FUNCTION_SETTINGS) and ":" in value:
            if overridden:
                return None
            raise SoftacError(
                f"{name} = {value!r} names code, which softac never runs on a file's word. If "
                f"you trust it, give the {name} on the command line too."
            )
        if value.lower() == "none" and kind.accepts(None):
            value = None
        elif kind.accepts({}):
            value = _table_from_json(name, value)
    return kind.check(name, value)


def _table_from_json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return KEYWORDS.check(name, text)

"""A user's class or function, named as `path/to/file.py:Name`."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from softac.core.errors import SoftacError, suggestion


def names_a_file(reference: str) -> bool:
    return reference.rpartition(":")[0].endswith(".py")


def load_function(reference: str) -> Callable[..., Any]:
    """Run the file, and return what it calls by that name."""
    if not names_a_file(reference):
        raise SoftacError(f"{reference!r} is not of the form path/to/file.py:Name.")
    file, _, name = reference.rpartition(":")
    path = Path(file).expanduser()
    spec = importlib.util.spec_from_file_location(f"_softac_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise SoftacError(f"There is no file {path}. Check the path before the colon.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    folder = str(path.resolve().parent)
    if folder not in sys.path:
        sys.path.append(folder)  # for the file's own imports of its neighbours
    spec.loader.exec_module(module)
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        raise SoftacError(
            f"{path} defines no class or function {name!r}.{suggestion(name, vars(module))}"
        )
    return found

"""The one error that softac raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches

_UNUSUAL_INSTALLS = {
    "box2d": "{} (which needs SWIG and a C++ compiler)",
    "dm-control": "{} && pip install --no-deps dm_control",
    **dict.fromkeys(("minari", "onnx", "ray"), "{} (which needs Python 3.14, and no later one)"),
}


class SoftacError(Exception):
    """A refusal. Its message names the cause and the remedy."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, if any is near."""
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def how_to_install(extra: str) -> str:
    command = _UNUSUAL_INSTALLS.get(extra, "{}").format(f'pip install ".[{extra}]"')
    return f"To get softac[{extra}], run this in softac's folder: {command}"

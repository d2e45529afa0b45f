"""What a model shows of its spaces, and whether an env's are the same.

The spaces themselves are pickles. What can be read is how their attributes print.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from softac.core.errors import SoftacError
from softac.core.leaves import Keys, Leaf
from softac.core.types import HostArray
from softac.deploy.sb3.model import Model

_NUMBER = re.compile(r"-?inf|-?\d+\.?\d*(?:e[-+]?\d+)?|True|False")
_PART = re.compile(  # a key and its space, as a dict or an OrderedDict prints them
    r"""('(?:[^'\\]|\\.){0,999}'|"(?:[^"\\]|\\.){0,999}")[:,] (\w+)\(((?:[^()]|\([^()]*\))*+)\)"""
)
_BOX = re.compile(r"([^,]*), ([^,]*), \(([\d, ]*)\), (\w+)")
_REMEDY = "Pass the env that it was trained on, with the same --env-kwargs and wrappers."


class Shown(NamedTuple):
    """A leaf of a space, with its bounds as they print: rounded, and cut short if long."""

    keys: Keys
    kind: str
    shape: tuple[int, ...]
    dtype: str
    low: str
    high: str

    def holds(self, values: HostArray) -> bool:
        """False only if the bounds, as far as they are shown, exclude one of the rows."""
        low, high = numbers_in(self.low), numbers_in(self.high)
        if {low.size, high.size} - {1, values.shape[1]}:
            return True
        slack = 1e-4 * (1 + np.abs(values))
        return bool(np.all((low - slack <= values) & (values <= high + slack)))


def numbers_in(printed: str) -> HostArray:
    words = {"True": "1", "False": "0"}
    return np.array([float(words.get(word, word)) for word in _NUMBER.findall(printed)])


def shown_leaves(model: Model, side: str) -> list[Shown]:
    """In the order in which the actor takes them."""
    space = model.data[f"{side}_space"]
    kind = space[":type:"].rstrip("'>").rpartition(".")[2]
    if kind == "Dict":
        leaves = list(_parts(space["spaces"]))
    elif kind in ("Discrete", "MultiDiscrete"):
        counts = space["n" if kind == "Discrete" else "nvec"]
        leaves = [_options((), kind, str(counts), str(space.get("start", 0)))]
    elif kind in ("Box", "MultiBinary"):
        shape = tuple(map(int, space["_shape" if "_shape" in space else "shape"]))
        low, high = str(space.get("low", 0)), str(space.get("high", 1))
        leaves = [Shown((), "numbers", shape, space["dtype"], low, high)]
    else:
        raise ValueError(f"its {side} space is a {kind!r:.100}")
    return [leaf for leaf in leaves if 0 not in leaf.shape]


def require_same(side: str, shown: Sequence[Shown], leaves: Sequence[Leaf]) -> None:
    """`leaves` are the env's, with their bounds."""
    by_keys = {leaf.keys: leaf for leaf in leaves}
    if sorted(by_keys, key=str) != sorted((each.keys for each in shown), key=str):
        raise SoftacError(
            f"The model's {side} is {_layout([each.keys for each in shown])}, but this env's is "
            f"{_layout(list(by_keys))}. {_REMEDY}"
        )
    for ours in shown:
        theirs = by_keys[ours.keys]
        what = f"The model's {side}{theirs.subscript}"
        if (ours.kind, ours.shape) != (theirs.kind, theirs.shape):
            raise SoftacError(
                f"{what} is {ours.kind} of shape {ours.shape}, but this env's is {theirs.kind} of "
                f"shape {theirs.shape}. {_REMEDY}"
            )
        if not (_prints_as(theirs.low, ours.low) and _prints_as(theirs.high, ours.high)):
            low, high = (np.array(bound, theirs.dtype) for bound in (theirs.low, theirs.high))
            raise SoftacError(
                f"{what} runs from {ours.low:.300} to {ours.high:.300}, but this env's runs from "
                f"{low} to {high}. {_REMEDY}"
            )


def _parts(printed: str) -> Iterator[Shown]:
    for key, kind, inside in _PART.findall(printed):
        try:
            keys = (ast.literal_eval(key),)  # the pattern lets through only a string
        except SyntaxError:
            raise ValueError(f"its observation has the key {key}") from None
        if kind == "Box" and (box := _BOX.fullmatch(inside)):
            yield Shown(keys, "numbers", _integers(box[3]), box[4], box[1], box[2])
        elif kind == "MultiBinary":
            yield Shown(keys, "numbers", _integers(inside), "int8", "0", "1")
        elif kind in ("Discrete", "MultiDiscrete"):
            start = inside.partition("start=")[2].partition(",")[0]
            yield _options(keys, kind, inside.partition(",")[0], start or "0")
        else:
            raise ValueError(f"its observation[{key}] is a {kind}")


def _options(keys: Keys, kind: str, counts: str, start: str) -> Shown:
    if numbers_in(start).any():
        raise SoftacError(
            f"The model's {kind} space starts at {start:.100}, which Stable-Baselines3's one-hot "
            "code ignores. Shift the space to start at 0, and train again."
        )
    last = [count - 1 for count in _integers(counts)]
    return Shown(keys, "options", () if kind == "Discrete" else (len(last),), "int", "0", str(last))


def _integers(printed: str) -> tuple[int, ...]:
    return tuple(map(int, numbers_in(printed)))


def _prints_as(bound: Sequence[float], printed: str) -> bool:
    """One number stands for every entry. Of an array that is cut short, the ends are compared."""
    actual = np.array(bound)
    shown = numbers_in(printed)
    if "..." in printed:
        actual, shown = actual[[0, -1]], shown[[0, -1]]
    # NumPy prints eight decimals, or fewer if they are enough to tell a float32.
    return shown.size in (1, actual.size) and np.allclose(actual, shown, rtol=3e-7, atol=1e-8)


def _layout(keys: list[Keys]) -> str:
    names = [".".join(map(str, each)) for each in keys]
    return "one array" if keys == [()] else f"made of {names}"

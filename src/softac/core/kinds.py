"""The kinds of value that a setting can take."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softac.core.errors import SoftacError


@dataclass(frozen=True)
class Kind:
    expects: str
    accepts: Callable[[Any], bool]
    tidy: Callable[[Any], Any] = lambda value: value
    words: tuple[str, ...] = ()

    def check(self, name: str, value: Any) -> Any:
        """The value as plain, hashable Python, or a refusal that says what `name` takes."""
        plain = _plain(value)
        if not self.accepts(plain):
            raise SoftacError(f"{name} must be {self.expects}, not {value!r}.")
        return self.tidy(plain)

    def or_word(self, word: str | None) -> Kind:
        return Kind(
            f"{self.expects}, or {word!r}",
            lambda value: value == word or self.accepts(value),
            lambda value: value if value == word else self.tidy(value),
        )

    def or_function(self) -> Kind:
        return replace(
            self,
            expects=f"{self.expects}, or a function",
            accepts=lambda value: callable(value) or self.accepts(value),
        )


def function_name(function: Callable[..., Any]) -> str:
    """What files call a user's function. It is named, never stored."""
    return f"custom:{getattr(function, '__name__', type(function).__name__)}"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30


def _is_nest_of_numbers(value: Any) -> bool:
    return all(map(_is_nest_of_numbers, value)) if isinstance(value, tuple) else _is_number(value)


def count(least: int, most: float = math.inf) -> Kind:
    """A whole number. `1e6` is one."""
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
    return Kind(
        f"a whole number {span}",
        lambda value: _is_number(value) and value == int(value) and least <= value <= most,
        int,
    )


def number(span: str = "", within: Callable[[float], bool] = lambda _: True) -> Kind:
    return Kind(
        f"a number {span}".strip(), lambda value: _is_number(value) and within(value), float
    )


def choice(*words: str) -> Kind:
    return Kind(" or ".join(map(repr, words)), lambda value: value in words, words=words)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _is_convolution(value: Any) -> bool:
    sizes = count(1, 1_024)
    return isinstance(value, tuple) and len(value) == 3 and all(map(sizes.accepts, value))


def _as_layers(value: Any) -> tuple[Any, ...]:
    return (value,) if _is_convolution(value) else _as_tuple(value)


def _is_key(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _is_plain_mapping(value: Any) -> bool:
    try:
        json.dumps(dict(value))
    except TypeError, ValueError:
        return False
    return isinstance(value, Mapping) and all(isinstance(key, str) for key in value)


SWITCH = Kind("True or False", lambda value: isinstance(value, bool))
POSITIVE = number("above 0", lambda value: value > 0)
NOT_NEGATIVE = number("of at least 0", lambda value: value >= 0)
BELOW_ONE = number("of at least 0 and below 1", lambda value: 0 <= value < 1)
FRACTION = number("from 0 to 1", lambda value: 0 <= value <= 1)
SHARE = number("above 0 and below 1", lambda value: 0 < value < 1)
RATE = number("above 0 and at most 1", lambda value: 0 < value <= 1)
WIDTHS = Kind(
    "layer widths from 1 to 16,384, such as 256,256",
    lambda value: value != () and all(map(count(1, 16_384).accepts, _as_tuple(value))),
    lambda value: tuple(map(int, _as_tuple(value))),
)
BOUNDS = Kind(
    "a pair (low, high) of numbers or arrays",
    lambda value: isinstance(value, tuple) and len(value) == 2 and _is_nest_of_numbers(value),
)
CONVOLUTIONS = Kind(
    "(channels, kernel, stride) for each layer, such as (32,4,4),(32,2,2)",
    lambda value: value != () and all(map(_is_convolution, _as_layers(value))),
    lambda value: tuple(tuple(map(int, layer)) for layer in _as_layers(value)),
)
KEYS = Kind(
    "keys of the observation, such as 'friction' or 'state.mass'",
    lambda value: all(map(_is_key, _as_tuple(value))),
    lambda value: tuple(map(str, _as_tuple(value))),
)
KEYWORDS = Kind(
    "a dict of numbers, strings, lists and dicts (for anything else, make the env in a function)",
    _is_plain_mapping,
    dict,
)
DEVICE = Kind(
    "'cpu' or 'gpu', with a number if need be ('gpu:1')",
    lambda value: isinstance(value, str) and bool(re.fullmatch(r"(cpu|gpu)(:[0-9]{1,4})?", value)),
)
FUNCTION = Kind("a function", callable)

"""A pickle as plain data. What it would import or call is noted down, and never done.

Python's own unpickler is not used: even with an allow-list, it sets attributes on whatever it is
handed, and sizes its memo on the file's word.
"""

import pickletools
from dataclasses import dataclass, field
from typing import Any

PICKLE_START = b"\x80"
MOST_OPCODES = 1_000_000  # each can make an object

# What a file that is not laid out as expected raises, here or in whatever picks it apart.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINBYTES", "SHORT_BINBYTES", "BYTEARRAY8"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


@dataclass(frozen=True)
class Name:
    """A class or function that the pickle would import."""

    dotted: str


@dataclass(eq=False, repr=False)
class Call:
    """An object that the pickle would make, and what it would then put in it."""

    name: str
    arguments: tuple[Any, ...]
    state: Any = None
    items: dict[str | int, Any] = field(default_factory=dict)


def parse(pickled: bytes) -> Any:
    """Numbers, strings, bytes and containers, with a Name or a Call for anything else."""
    if not pickled.startswith(PICKLE_START):
        raise ValueError("it is not a binary pickle")
    parser = _Parser()
    for count, (opcode, argument, _) in enumerate(pickletools.genops(pickled)):
        if count > MOST_OPCODES:
            raise ValueError("its pickle is far too long")
        parser.step(opcode.name, argument)
    return parser.stack.pop()


def call_of(value: Any, *names: str) -> Call:
    """`value`, if it is a call of one of `names`."""
    if isinstance(value, Call) and value.name in names:
        return value
    found = value.name if isinstance(value, Call) else type(value).__name__
    raise ValueError(f"it holds {found!r:.100} in place of {names[0]}")


class _Parser:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def step(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                self._marks.append(len(stack))
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = stack[-1]
            case "APPEND" | "APPENDS":
                entries = self._take(1 if opcode == "APPEND" else None)
                stack[-1].extend(entries)
            case "SETITEM" | "SETITEMS":
                entries = self._take(2 if opcode == "SETITEM" else None)
                if not all(isinstance(key, str | int) for key in entries[::2]):
                    raise ValueError("its pickle has a key that is neither a string nor a number")
                items = stack[-1].items if isinstance(stack[-1], Call) else stack[-1]
                items.update(zip(entries[::2], entries[1::2], strict=True))
            case "BUILD":
                made, state = self._take(2)
                made.state = state  # only a Call has room for it
                stack.append(made)
            case _:
                stack.append(self._value(opcode, argument))

    def _value(self, opcode: str, argument: Any) -> Any:
        if opcode in _LITERALS:
            return argument
        if opcode in _CONSTANTS:
            return _CONSTANTS[opcode]
        match opcode:
            case "EMPTY_LIST":
                return []
            case "EMPTY_DICT":
                return {}
            case "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "TUPLE":
                return self._take(None)
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return self._take(int(opcode[-1]))
            case "GLOBAL":
                return Name(argument.replace(" ", "."))
            case "STACK_GLOBAL":
                return Name(".".join(part[:200] for part in self._take(2)))
            case "REDUCE" | "NEWOBJ":
                function, arguments = self._take(2)
                return Call(function.dotted, arguments)
            case "BINPERSID":
                return Call("persistent_id", self.stack.pop())
        raise ValueError(f"its pickle uses {opcode}, which plain data has no need of")

    def _take(self, count: int | None) -> tuple[Any, ...]:
        """The top `count` values, or all since the last mark."""
        start = self._marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise ValueError("its pickle uses a value that it never gave")
        values = tuple(self.stack[start:])
        del self.stack[start:]
        return values

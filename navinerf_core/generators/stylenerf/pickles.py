"""Reads a pickle as data. Nothing that it names is imported, called or even looked up.

The standard unpickler is not used, even with substitute classes: a file can make it allocate any
amount of memory, set attributes on the substitutes, and overflow the C stack by hashing.
"""

import pickletools
from dataclasses import dataclass, field
from io import BytesIO
from itertools import islice
from typing import Any

MAX_OPCODES = 3_000_000  # a full-size checkpoint has under a tenth of this

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"),
    *("SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_SHORT_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


class DamagedError(Exception):
    """The bytes are not what a checkpoint holds. The text says in what way."""


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Global:
    module: str
    name: str


@dataclass(eq=False, repr=False, slots=True)
class Call:
    """What the pickle would have made by calling `maker`, with all that it then put in."""

    maker: Any
    args: Any
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)
    elements: list[Any] = field(default_factory=list)


PERSISTENT_ID = Global("", "a persistent id")


def read(file: BytesIO, most: int = MAX_OPCODES) -> Any:
    """The next pickle in `file`. Sets become lists, and dictionaries keep only short text keys."""
    machine = _Machine()
    try:
        for opcode, argument, _ in islice(pickletools.genops(file), most):
            if opcode.name == "STOP":
                return machine.stack.pop()
            machine.step(opcode.name, argument)
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError) as error:
        raise DamagedError("it is not a whole pickle") from error
    raise DamagedError(f"a pickle in it has over {most:,} instructions")


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._outer: list[list[Any]] = []  # the stack below each mark
        self._memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        match name:
            case _ if name in _LITERALS:
                stack.append(argument)
            case _ if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case "MARK":
                self._outer.append(stack)
                self.stack = []
            case "EMPTY_DICT":
                stack.append({})
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case _ if name in _SHORT_TUPLES:
                stack.append(tuple(self._take(_SHORT_TUPLES[name])))
            case "TUPLE" | "FROZENSET":
                values = tuple(self._take())
                self.stack.append(values)
            case "SETITEM" | "SETITEMS":
                pairs, target = self._take(2 if name == "SETITEM" else None), self.stack[-1]
                (target.items if isinstance(target, Call) else target).update(
                    (key, value)
                    for key, value in zip(pairs[::2], pairs[1::2], strict=True)
                    if isinstance(key, str) and len(key) < 256
                )
            case "APPEND" | "APPENDS" | "ADDITEMS":
                added, target = self._take(1 if name == "APPEND" else None), self.stack[-1]
                list.extend(target.elements if isinstance(target, Call) else target, added)
            case "GLOBAL":
                stack.append(Global(*argument.split(" ")))
            case "STACK_GLOBAL":
                stack.append(Global(*map(str.__str__, self._take(2))))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                stack.append(Call(*self._take(3 if name == "NEWOBJ_EX" else 2)[:2]))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case "BINPERSID":
                stack.append(Call(PERSISTENT_ID, stack.pop()))
            case "POP":
                stack.pop()
            case "POP_MARK":
                self._take()
            case "PROTO" | "FRAME":
                pass
            case _:
                raise DamagedError(f"it holds the pickle instruction {name}")

    def _take(self, count: int | None = None) -> list[Any]:
        """The last `count` values, or all since the last mark."""
        if count is None:
            taken, self.stack = self.stack, self._outer.pop()
            return taken
        return [self.stack.pop() for _ in range(count)][::-1]

"""The types a parameter may have, and how typed text becomes a value of one."""

import contextlib
import math
import numbers
from dataclasses import dataclass
from pathlib import PurePath
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin


@dataclass(frozen=True)
class Range:
    """The closed interval that a number must lie in, and its description."""

    low: float
    high: float
    text: str


Count = Annotated[int, Range(1, 2**31 - 1, "a whole number, 1 or more")]
Natural = Annotated[int, Range(0, 2**31 - 1, "a whole number, 0 or more")]
Fraction = Annotated[float, Range(0, 1, "a number from 0 to 1")]
Positive = Annotated[float, Range(math.ulp(0), math.inf, "a number above 0")]

_PLAIN = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def describe(kind: Any) -> str:
    """Say in words which values a type admits."""
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return str(args[1].text)
    if origin is Literal:
        return " or ".join(map(str, args))
    if origin in (Union, UnionType):
        return ", or ".join(map(describe, args))
    if origin is list:
        return f"a list, each {describe(args[0])}"
    return _PLAIN[kind]


def convert(value: Any, kind: Any) -> Any:
    """Return a value, or the text of one, as the given type.

    Raises
    ------
    ValueError
        If it is no such value.

    Examples
    --------
    >>> convert("3,5,7", list[Count]), convert(5, list[Count]), convert("no,en", list[str])
    ([3, 5, 7], [5], ['no', 'en'])
    """
    origin, args = get_origin(kind), get_args(kind)
    if origin is list:
        return [convert(item, args[0]) for item in _items(value)]
    if origin is Annotated:
        number = convert(value, args[0])
        if args[1].low <= number <= args[1].high:
            return number
    elif origin is Literal:
        for choice in args:
            if str(value) == str(choice):
                return choice
    elif origin in (Union, UnionType):
        for option in args:
            with contextlib.suppress(ValueError):
                return convert(value, option)
    elif kind is bool:
        if str(value).lower() in _TRUTHS:
            return _TRUTHS[str(value).lower()]
    elif isinstance(value, str | numbers.Real | PurePath) and not isinstance(value, bool):
        if kind is str:
            return str(value)
        number = float(str(value))
        if math.isfinite(number) and (kind is float or number.is_integer()):
            return kind(number)
    raise ValueError(value)


def _items(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | range):
        return list(value)
    if not isinstance(value, str):
        return [value]
    text = value.strip()
    if text[:1] + text[-1:] in ("[]", "()"):
        text = text[1:-1]
    return [item.strip().strip("'\"") for item in text.split(",") if item.strip()]

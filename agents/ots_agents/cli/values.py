"""The command line's syntax: `name:key=value,key=value`, where a value is a literal or text."""

import argparse
import ast
import math
import re
from collections.abc import Iterable
from typing import Any

_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}  # in any case


def count(text: str) -> int:
    """Read a whole number, such as `10000` or `1e4`."""
    if type(number := _value(text)) is not int or number < 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number such as 10000 or 1e4")
    return number


def keywords(texts: Iterable[str]) -> dict[str, Any]:
    """Read `name=value` items, which may also be joined by commas."""
    result = {}
    for item in (part for text in texts for part in re.split(r",(?=\s*[\w-]+\s*=)", text)):
        name, equals, value = item.partition("=")
        if not equals:
            raise ValueError(f"expected name=value, got {item!r}")
        result[name.strip().replace("-", "_")] = _value(value.strip())
    return result


def entries(texts: Iterable[str], shared: Iterable[str]) -> list[tuple[str, dict[str, Any]]]:
    """Read `name` or `name:key=value,...`, adding `shared` keywords. A name may hold a colon."""
    result, common = [], keywords(shared)
    for text in texts:
        name, *own = re.split(r":(?=[\w-]+=)", text.strip(), maxsplit=1)
        result.append((name, common | keywords(own)))
    return result


def _value(text: str) -> Any:
    try:
        value: Any = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except ValueError, SyntaxError:
        return text
    is_count = isinstance(value, float) and value % 1 == 0 and "e" in text.lower()
    return int(value) if is_count else value

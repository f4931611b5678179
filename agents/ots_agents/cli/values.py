"""Numbers, keywords and names as people type them in a shell."""

import argparse
import ast
import re
from collections.abc import Iterable
from typing import Any

_WORDS = {"true": True, "false": False, "none": None}
_SUFFIXES = {"k": "e3", "m": "e6"}


def count(text: str) -> int:
    """Read `1000000`, `1e6`, `1,000,000`, `1_000_000` or `1M`."""
    plain = re.sub(r"(?<=\d)[, ](?=\d{3}(?!\d))", "", text.strip().lower())
    try:
        number = float(re.sub(r"[km]$", lambda match: _SUFFIXES[match[0]], plain))
    except ValueError:
        number = -1.0
    if number % 1 != 0 or number < 0 or re.fullmatch(r"\d+\.000", plain):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number such as 10000 or 1e4")
    return int(number)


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
    """Read `name`, `name:key=value,...` or `name(key=value, ...)`, adding `shared` keywords."""
    result, common = [], keywords(shared)
    for text in texts:
        if match := re.fullmatch(
            r"([^=]+?)(?::([\w\s-]+=.*)|\(([\w\s-]+=.*)\)),?", text.strip(), re.S
        ):
            result.append((match[1], common | keywords([match[2] or match[3]])))
        else:
            names = [text] if text.lower().endswith(".npz") else text.split(",")
            result += [(name.strip(), common) for name in names if name.strip()]
    return result


def _value(text: str) -> Any:
    try:
        value = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    return int(value) if isinstance(value, float) and value % 1 == 0 and "." not in text else value

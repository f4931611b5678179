"""What the members of a result file must hold. See docs/formats.md."""

import itertools
import re
import reprlib
from collections.abc import Callable
from typing import Any

Record = dict[str, Any]
Test = Callable[[Any], bool]

_LARGEST = 1e305  # leaves room to add and to draw


class Damaged(ValueError):
    """A member of a file is missing or holds something that we never write."""


def member(content: Any, name: str, test: Test) -> Any:
    """Return `content[name]`, which must pass `test`."""
    if not isinstance(content, dict) or name not in content:
        raise Damaged(f"{name!r} is missing")
    if not test(content[name]):
        raise Damaged(f"{name!r} cannot be {reprlib.repr(content[name])}")
    return content[name]


def checked_run(run: Any) -> Record:
    """Return the labels, arguments and keys of a run."""
    for name, test in _RUN.items():
        member(run, name, test)
    return run


def checked_measurements(measured: Any) -> Record:
    """Return what a run measured, without any member that could pass for one of its labels."""
    episodes = member(measured, "episode", _is_schedule)

    def is_curve(values: Any) -> bool:
        return is_list(values) and len(values) == len(episodes) and all(map(_is_number, values))

    curves = {name: member(measured, name, is_curve) for name in ("regret", "mean_return")}
    rate = member(measured, "lai_robbins", lambda value: value is None or _is_number(value))
    return {
        "episode": episodes,
        **{name: list(map(float, curve)) for name, curve in curves.items()},
        "seconds": float(member(measured, "seconds", _is_number)),
        "optimal_return": float(member(measured, "optimal_return", _is_number)),
        "lai_robbins": None if rate is None else float(rate),
    }


def is_list(value: Any) -> bool:
    """Return whether it is a JSON array."""
    return isinstance(value, list)


def is_object(value: Any) -> bool:
    """Return whether it is a JSON object."""
    return isinstance(value, dict)


def is_count(value: Any) -> bool:
    """Return whether it is a whole number from 1 that NumPy can hold."""
    return type(value) is int and 0 < value < 2**63


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _LARGEST


def _is_schedule(value: Any) -> bool:
    if not (is_list(value) and value and all(map(is_count, value))):
        return False
    return all(first < second for first, second in itertools.pairwise(value))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)  # UTF-8 has none


def _is_key(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w-]{1,128}", value, re.ASCII))


def _is_argument(value: Any) -> bool:
    return value is None or type(value) in (bool, float) or _is_number(value) or _is_text(value)


def _are_arguments(value: Any) -> bool:
    return is_object(value) and all(map(_is_argument, (*value, *value.values())))


_RUN: dict[str, Test] = {
    **dict.fromkeys(("env", "agent"), _is_text),
    "seed": lambda value: type(value) is int and 0 <= value < _LARGEST,
    **dict.fromkeys(("env_arguments", "agent_arguments", "agent_settings"), _are_arguments),
    **dict.fromkeys(("env_key", "agent_key", "key"), _is_key),
}

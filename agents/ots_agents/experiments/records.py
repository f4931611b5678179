"""What the members of a result file must hold. See docs/formats.md."""

import itertools
import re
import reprlib
from collections.abc import Callable
from typing import Any

from ots_agents.experiments.budget import UNITS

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
    for kind in ("env", "agent"):  # version 1 had only the labels
        run.setdefault(f"{kind}_name", run[kind].partition("(")[0])
        member(run, f"{kind}_name", _is_text)
    return run


def checked_measurements(measured: Any) -> Record:
    """Return what a run measured, without any member that could pass for one of its labels."""
    unit = member(measured, "budget", lambda value: value in UNITS)
    n_checkpoints = len(member(measured, unit, _is_schedule))

    def curve_of(test: Test) -> Test:
        return lambda it: is_list(it) and len(it) == n_checkpoints and all(map(test, it))

    tests = {
        "episode": curve_of(lambda value: type(value) is int and 0 <= value < 2**63),
        "step": _or_none(curve_of(is_count)),
        "return_per": lambda value: value in ("episode", unit),
    }
    measures = {
        "regret": _or_none(curve_of(_is_number)),
        "mean_return": curve_of(_is_number),
        "seconds": _is_number,
        "optimal_return": _or_none(_is_number),
        "lai_robbins": _or_none(_is_number),
    }
    return {
        "budget": unit,
        **{name: member(measured, name, test) for name, test in tests.items()},
        **{name: _floats(member(measured, name, test)) for name, test in measures.items()},
    }


def from_version_1(measured: Record) -> Record:
    """Return measurements of version 1, which counted episodes alone, as version 2 has them."""
    return measured | {"budget": "episode", "step": None, "return_per": "episode"}


def checkpoints(run: Record) -> list[int]:
    """Return the episodes or the steps, whichever was its budget, at which a run was measured."""
    return run[run["budget"]]


def is_list(value: Any) -> bool:
    """Return whether it is a JSON array."""
    return isinstance(value, list)


def is_object(value: Any) -> bool:
    """Return whether it is a JSON object."""
    return isinstance(value, dict)


def is_count(value: Any) -> bool:
    """Return whether it is a whole number from 1 that NumPy can hold."""
    return type(value) is int and 0 < value < 2**63


def _or_none(test: Test) -> Test:
    return lambda value: value is None or test(value)


def _floats(value: Any) -> Any:
    if value is None:
        return None
    return list(map(float, value)) if is_list(value) else float(value)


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

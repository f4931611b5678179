"""How an agent declares its attributes, and how its settings are checked.

scale: NonNegative = 1.0    a setting has a default, and is a keyword of the constructor
gains: Table                a table is made by `setup`, changed by learning, and saved
order: Scratch              scratch space is made by `prepare`, and not saved
member: PerLane             each lane starts with a copy of what `setup` made, and is saved with it
theory: Switch              a switch is made by `setup`, and compiled into the code
sigma: float                any other constant is made by `setup` too
"""

import difflib
import functools
import math
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from ots_gym import checks

Probability = Annotated[float, 0.0, 1.0]
NonNegative = Annotated[float, 0.0, math.inf]
Positive = Annotated[float, 1e-12, math.inf]
Failure = Annotated[float, 1e-300, 1.0]  # the chance that a confidence bound is wrong
HalfLife = Annotated[float, 1.0, math.inf]  # in rounds
Count = Annotated[int, 1]
Constants = Literal["practical", "theory"]

# A loaded table must lie within the limits. A plain `np.ndarray` is a table with none.
Table = Annotated[np.ndarray, -1e30, 1e30]
Tally = Annotated[np.ndarray, 0.0, 2.0**62]
Scratch = Annotated[np.ndarray, "scratch"]
PerLane = Annotated[np.ndarray, "per lane"]
Switch = bool

_cache: Any = functools.cache  # its own annotations refuse classes as keys


class OnlyWith:
    """Marks a setting that has no effect unless others have these values."""

    def __init__(self, **values: Any) -> None:
        self.values = values

    def __repr__(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self.values.items())


@_cache
def annotations(cls: type) -> dict[str, Any]:
    """Return the type of each public attribute that `cls` annotates or sets to a plain value."""
    plain = {
        name: float if type(value) is int else type(value)
        for name in type.__dir__(cls)
        if isinstance(value := getattr(cls, name, None), bool | int | float)
    }
    hints = dict(sorted(plain.items())) | typing.get_type_hints(cls, include_extras=True)
    return {
        name: hint
        for name, hint in hints.items()
        if not name.startswith("_") and typing.get_origin(hint) is not ClassVar
    }


def defaults(cls: Any) -> dict[str, Any]:
    """Return the settings of `cls`, with their defaults, which a notebook may change."""
    return {name: getattr(cls, name) for name in annotations(cls) if hasattr(cls, name)}


def tables(agent: Any) -> dict[str, np.ndarray]:
    """Return the tables of an agent that has been set up."""
    hints = annotations(type(agent))
    shared = (name for name in hints if hints[name] not in (Scratch, PerLane))
    values = {name: getattr(agent, name, None) for name in shared}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def limits(hint: Any) -> list[float]:
    """Return the least and the greatest value that an annotation allows, as far as it says."""
    return [each for each in getattr(hint, "__metadata__", ()) if isinstance(each, int | float)]


def checked_settings(
    cls: type, given: Mapping[str, Any], saved: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return every setting of `cls`, checked: as `given`, or as `saved`, or its default."""
    known, hints = defaults(cls), annotations(cls)
    before = {**known, **(saved or {})}
    for name in {**before, **given}:
        if name not in known:
            near = difflib.get_close_matches(name, [*known, "horizon", "stationary", "seed"], 1)
            advice = f"Did you mean {near[0]!r}?" if near else f"It has {', '.join(known)}."
            raise TypeError(f"{cls.__name__} has no setting {name!r}. {advice}")
    values = {name: _checked(name, hints[name], each) for name, each in {**before, **given}.items()}
    for name in given:
        for mark in getattr(hints[name], "__metadata__", ()):
            idle = isinstance(mark, OnlyWith) and not mark.values.items() <= values.items()
            if idle and values[name] != before[name]:
                raise ValueError(f"{cls.__name__}'s {name} has an effect only with {mark}")
    return values


def _checked(name: str, hint: Any, value: Any) -> Any:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return None if value is None else _checked(name, typing.get_args(hint)[0], value)
    if typing.get_origin(hint) is Literal:
        return checks.option(name, value, typing.get_args(hint))
    if typing.get_origin(hint) is tuple:
        parts = typing.get_args(hint)
        if np.shape(value) != (len(parts),):
            raise ValueError(f"{name} must be {len(parts)} numbers, got {value!r}")
        return tuple(map(functools.partial(_checked, name), parts, value, strict=True))
    kind = (typing.get_args(hint) or (hint,))[0]
    if kind is float:
        return checks.number(name, value, *limits(hint))
    if kind is int:
        count = checks.whole_number(name, value, int(min(limits(hint), default=-(2**62))))
        checks.number(name, count, high=2**62)  # compiled code holds it in 64 bits
        return count
    if kind is bool and isinstance(value, bool | np.bool_):
        return bool(value)
    if kind is bool:
        raise ValueError(f"{name} must be True or False, got {value!r}")
    raise TypeError(f"the setting {name} must be annotated as a float, an int, a bool or a Literal")

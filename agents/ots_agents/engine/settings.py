"""Hyperparameters: the class attributes of an agent that its constructor takes as keywords."""

import difflib
import functools
import math
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np

from ots_gym import checks

Probability = Annotated[float, 0.0, 1.0]
NonNegative = Annotated[float, 0.0, math.inf]
Positive = Annotated[float, 1e-12, math.inf]
Failure = Annotated[float, 1e-300, 1.0]  # the chance that a confidence bound is wrong
Count = Annotated[int, 1]
Constants = Literal["practical", "theory"]

_cache: Any = functools.cache  # its own annotations refuse classes as keys


@_cache
def annotations(cls: type) -> dict[str, Any]:
    """Return the type of each public attribute that `cls` annotates or sets to a plain value."""
    plain = {
        name: float if type(value) is int else type(value)
        for name in dir(cls)
        if isinstance(value := getattr(cls, name, None), bool | int | float)
    }
    hints = plain | typing.get_type_hints(cls, include_extras=True)
    return {name: hint for name, hint in hints.items() if not name.startswith("_")}


def defaults(cls: Any) -> dict[str, Any]:
    """Return the hyperparameters of `cls`, with their defaults, which a notebook may change."""
    return {name: getattr(cls, name) for name in annotations(cls) if hasattr(cls, name)}


def checked_settings(cls: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return every hyperparameter of `cls`, checked against its annotation."""
    known = defaults(cls)
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name, [*known, "horizon", "stationary", "seed"], 1)
            advice = f"Did you mean {near[0]!r}?" if near else f"It has {', '.join(known)}."
            raise TypeError(f"{cls.__name__} has no setting {name!r}. {advice}")
    hints = annotations(cls)
    return {name: _checked(name, hints[name], value) for name, value in {**known, **given}.items()}


def _checked(name: str, hint: Any, value: Any) -> Any:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return None if value is None else _checked(name, typing.get_args(hint)[0], value)
    if typing.get_origin(hint) is Literal:
        return checks.option(name, value, typing.get_args(hint))
    kind, *limits = typing.get_args(hint) or (hint,)
    if kind is float:
        return checks.number(name, value, *limits)
    if kind is int:
        return checks.whole_number(name, value, *(limits or [-(2**63)]))
    if kind is bool and isinstance(value, bool | np.bool_):
        return bool(value)
    if kind is bool:
        raise ValueError(f"{name} must be True or False, got {value!r}")
    raise TypeError(f"the setting {name} must be annotated as a float, an int, a bool or a Literal")

"""Argument checks whose errors name the argument."""

import math
import operator
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

MAX_ENTRIES = 2**27  # of any one table: 1 GB of float64
MAX_BYTES = 4 * 10**9  # the most memory that building an MDP, env or agent may take


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int; 1e6 counts as whole."""
    if isinstance(value, bool) or not isinstance(value, Real) or value % 1 != 0 or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value)  # type: ignore[call-overload]


def action(value: Any, n_actions: int) -> int:
    """Return an action that was given to an env, as an int."""
    try:
        index = operator.index(value)
    except TypeError:
        index = -1
    if not 0 <= index < n_actions:
        raise ValueError(f"action must be an integer from 0 to {n_actions - 1}, got {value!r}")
    return index


def horizon_or_inf(horizon: Any) -> Any:
    """Return a horizon that may be infinite: an int, or `math.inf`."""
    endless = isinstance(horizon, Real) and horizon == math.inf
    return math.inf if endless else whole_number("horizon", horizon)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float in [low, high]."""
    if not isinstance(value, Real) or not math.isfinite(value) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a finite number in [{low:g}, {high:g}], got {value!r}")
    return float(value)


def option(name: str, value: Any, options: Sequence[str]) -> str:
    """Return the option that `value` spells, in any case."""
    for known in options:
        if isinstance(value, str) and value.strip().lower() == known.lower():
            return known
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")


def as_floats(name: str, value: Any) -> np.ndarray:
    """Return `value` as a float64 array, without a copy if it is one."""
    table_size(name, *getattr(value, "shape", ()))
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None


def float_array(name: str, value: Any) -> np.ndarray:
    """Return a private float64 copy of `value`, whose entries must be finite."""
    array = as_floats(name, value).copy()
    require(np.isfinite(array), name, array, "is not finite")
    return array


def require(holds: np.ndarray, name: str, values: np.ndarray, complaint: str) -> None:
    """Raise for the first entry of `values` where `holds` is False."""
    if np.count_nonzero(holds) < holds.size:  # faster than `holds.all()` on small arrays
        index = np.unravel_index(np.argmin(holds), holds.shape)
        raise ValueError(f"{entry(name, index)} = {values[index]} {complaint}")


def entry(name: str, index: Sequence[Any]) -> str:
    """Spell an array entry, such as `rewards[0, 2]`."""
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name


def horizon(value: Any, n_states: int, n_actions: int) -> int:
    """Return a checked horizon, at which a table of action values is within the size limit."""
    steps = whole_number("horizon", value)
    table_size("horizon x states x actions", steps, n_states, n_actions)
    return steps


def memory(what: str, n_bytes: float) -> None:
    """Refuse to build `what` if it takes too many bytes at its peak. Call it before allocating."""
    if n_bytes > MAX_BYTES:
        gigabytes = Decimal(int(n_bytes)) / 10**9  # a float could overflow
        raise ValueError(
            f"the problem is too large: {what} would take about {gigabytes:.3g} GB, "
            f"over the limit of {MAX_BYTES / 10**9:g} GB"
        )


def table_size(what: str, *sizes: int) -> None:
    """Refuse a table past the size limit. Call it before allocating."""
    if math.prod(sizes) > MAX_ENTRIES:
        raise ValueError(
            f"the problem is too large: {what} = {' x '.join(f'{size:,}' for size in sizes)} "
            f"is over the limit of {MAX_ENTRIES:,} entries"
        )

"""Contexts as people keep them: arrays, DataFrames, their rows, or dicts."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ots_gym import checks

LARGEST = 1e100  # leaves room for sums of squares


def read_features(data: Any, names: Sequence[str] = ()) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return `data` as float64 with the features last, and their names, if known.

    Named columns are put in the order of `names`. A missing value or text is an error.
    """
    if isinstance(data, list | tuple) and data and hasattr(data[0], "keys"):
        names = names or read_features(data[0])[1]
        return np.array([read_features(row, names)[0] for row in data]), tuple(names)
    if not hasattr(data, "keys"):
        table = _as_array(data)
    else:
        given = [str(name) for name in data.keys()]  # noqa: SIM118 (a Series iterates over values)
        order = _order(given, names := names or given)
        if isinstance(data, Mapping):
            data = np.array(list(data.values()), object).T
        table = _as_array(data)[..., order]
    return _checked(table, names), tuple(names)


def _as_array(data: Any) -> np.ndarray:
    checks.table_size("the features", *getattr(data, "shape", ()))
    table = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
    # NumPy would turn the numbers beside a text into text too.
    return np.atleast_1d(np.asarray(data, object) if table.dtype.kind in "SU" else table)


def _order(given: list[str], names: Sequence[str]) -> list[int]:
    places = {name: place for place, name in enumerate(given)}
    if len(places) < len(given):
        raise ValueError(f"two columns are named {max(given, key=given.count)!r}")
    faults = {"lack the": set(names) - places.keys(), "have unknown": places.keys() - set(names)}
    if found := [f"{fault} columns {sorted(each)}" for fault, each in faults.items() if each]:
        raise ValueError(f"the features {' and '.join(found)}")
    return [places[name] for name in names]


def _checked(table: np.ndarray, names: Sequence[str]) -> np.ndarray:
    if table.dtype.kind in "biuf":
        numbers = table.astype(float, order="C")
    else:
        values = (value if isinstance(value, Real | np.bool_) else np.nan for value in table.flat)
        numbers = np.fromiter(values, float).reshape(table.shape)
    for *row, column in np.argwhere(~(np.abs(numbers) < LARGEST))[:1].tolist():
        value = table[(*row, column)]
        if str(value) in ("nan", "None", "<NA>", "NaT"):
            fault = "has a missing value"
        elif isinstance(value, str):
            fault = f"holds the text {value!r}, which pandas.get_dummies could encode"
        else:
            fault = f"holds {value}, not a number below {LARGEST:g} in size"
        name = repr(names[column]) if len(names) == table.shape[-1] else column
        raise ValueError(f"column {name}{f', row {row[0]},' if row else ''} {fault}")
    return numbers

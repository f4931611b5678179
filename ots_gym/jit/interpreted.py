"""Kernels as plain Python, for a debugger, when `NUMBA_DISABLE_JIT=1` is set."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

INTERPRETED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]


def interpret(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a kernel as compiled code would: integers wrap, and a division by zero is silent."""
    with np.errstate(all="ignore"):
        return _plain(function(*map(_with_fields, arguments)))


def _with_fields(value: Any) -> Any:
    """View structured arrays so that a record's fields are attributes, as they are for numba."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view((np.record, value.dtype))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_with_fields, value))
    return value


def _plain(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_plain, result))
    return result.item() if isinstance(result, np.generic) else result

"""Hashes of settings, data and code, which decide whether a stored run may be used again."""

import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
import types
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

import ots_agents
import ots_gym

_OURS = [Path(package.__file__ or "").parent for package in (ots_gym, ots_agents)]
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")] + _OURS
# Code that uses one of these depends on something that no hash of it can see.
_OUTSIDE = {
    "open",
    "load",
    "loadtxt",
    "genfromtxt",
    "fromfile",
    "read_text",
    "read_bytes",
    "read_csv",
}
_OUTSIDE |= {"environ", "getenv", "eval", "exec", "globals", "import_module", "__import__"}
_BOOKKEEPING = {
    "__dict__",
    "__weakref__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
    "__doc__",
}


class _Opaque(Exception):
    """Something cannot be fingerprinted."""


def fingerprint(value: Any) -> str:
    """Return a hash of `value`, or a random one if it cannot be trusted to tell every change."""
    digest = hashlib.sha256()
    try:
        for part in _parts(value, {}):
            digest.update(part if isinstance(part, bytes) else f"{part!r};".encode())
    except (_Opaque, RecursionError):
        return uuid.uuid4().hex
    return digest.hexdigest()[:32]


@functools.cache
def library_fingerprint() -> str:
    """Return a hash of this library's source."""
    return fingerprint([file.read_bytes() for root in _OURS for file in sorted(root.rglob("*.py"))])


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    yield type(value).__name__
    if (
        value is None
        or value is ...
        or isinstance(value, str | bytes | int | float | range | slice)
    ):
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        yield from (value.dtype.str, value.shape, value.tobytes())
    elif isinstance(value, list | tuple):
        yield len(value)
        for item in value:
            yield from _parts(item, seen)
    elif isinstance(value, set | frozenset):
        yield sorted(map(fingerprint, value))
    elif id(value) not in seen:
        seen[id(value)] = value  # holding it keeps its id from being given to another
        yield from _parts(_contents(value), seen)
    else:
        yield list(seen).index(id(value))


def _contents(value: Any) -> Any:
    """Return what determines the behaviour of an object."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, ots_gym.TabularMDP):
        rows = value.rows
        table = rows if isinstance(rows, np.ndarray) else (rows.data, rows.indices, rows.indptr)
        return table, value.rewards, value.initial, value.terminal
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, staticmethod | classmethod | property):
        return getattr(value, "fget", None) or value.__func__  # type: ignore[union-attr]
    if hasattr(value, "py_func") and not inspect.ismodule(value):  # compiled by numba
        return value.py_func
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    if inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value):
        return _definition(value)
    if isinstance(value, np.ufunc):
        return value.__name__
    if isinstance(value, PurePath) or not hasattr(value, "__dict__") or _version(type(value)):
        raise _Opaque
    return type(value), vars(value)


def _definition(value: Any) -> Any:
    if version := _version(value):
        captured = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
        return getattr(value, "__qualname__", None), version, captured
    if inspect.isfunction(value):
        names = set(_names(value.__code__))
        used = {name: value.__globals__[name] for name in sorted(names & value.__globals__.keys())}
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, used, captured, vars(value)
    if inspect.isroutine(value):
        raise _Opaque
    members = {name: item for name, item in vars(value).items() if name not in _BOOKKEEPING}
    if inspect.ismodule(value):
        return {name: item for name, item in members.items() if not name.startswith("__")}
    return value.__bases__, members | {"__annotations__": repr(members.get("__annotations__"))}


def _names(code: types.CodeType) -> Iterator[str]:
    """Yield the global and attribute names that code uses, in nested functions too."""
    imports = [op.argval for op in dis.get_instructions(code) if op.opname == "IMPORT_NAME"]
    if _OUTSIDE & set(code.co_names) or not all(
        _version(sys.modules.get(name)) for name in imports
    ):
        raise _Opaque
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _version(value: Any) -> tuple[Any, ...] | None:
    """Identify the installed module that defines `value`; None if it is the user's own code."""
    module = inspect.getmodule(value) if value is not None else None
    if module is None or module.__name__ == "__main__":
        return None
    if module.__name__ in sys.builtin_module_names:
        return (module.__name__,)
    file = Path(getattr(module, "__file__", None) or "")
    if not any(file.is_relative_to(root) for root in _INSTALLED):
        return None
    package = sys.modules[module.__name__.partition(".")[0]]
    return module.__name__, str(getattr(package, "__version__", "")), file.read_bytes()

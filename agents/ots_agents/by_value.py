"""Copies of the user's code, with the globals that it reads now.

A worker keeps the modules that it has imported, and numba keeps the globals that it has compiled.
Both are given a copy instead, which cloudpickle makes. Installed libraries go by name.
"""

import contextlib
import functools
import importlib.util
import inspect
import io
import operator
import pickle
import sys
import sysconfig
import types
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
from cloudpickle import cloudpickle
from numba.core.typing.templates import builtin_registry
from numba.extending import is_jitted, register_jitable

import ots_gym

PACKAGES = Path(ots_gym.__file__).parent, Path(__file__).parent
_LIBRARIES = Path(sysconfig.get_path("stdlib")), *PACKAGES


class Pickler(cloudpickle.Pickler):
    """Treats the user's modules as cloudpickle treats a notebook's cells."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self._homes: dict[int, _Home] = {}

    def reducer_override(self, value: Any) -> Any:
        """Return how to rebuild `value`, as `__reduce__` does."""
        if is_jitted(value) and is_users(value.py_func):
            fixed = None if value._can_compile else value.nopython_signatures  # type: ignore[attr-defined]
            return _jitted, (value.py_func, fixed, value.locals, value.targetoptions)
        if isinstance(value, functools._lru_cache_wrapper) and is_users(value):
            return functools.cache, (value.__wrapped__,)
        if inspect.isfunction(value) and is_users(value):
            _, _, *rest = self._dynamic_function_reduce(value)
            home = self._home(value.__globals__)
            return _function, (value.__code__, home, _kernel_options(value)), *rest
        if inspect.isclass(value) and is_users(value):
            return _class_recipe(value)
        if inspect.ismodule(value) and is_users(value):
            members = {name: item for name, item in vars(value).items() if name[:2] != "__"}
            return operator.getitem, ([self._home(vars(value))], 0), members
        return super().reducer_override(value)

    def _home(self, variables: dict[str, Any]) -> _Home:
        return self._homes.setdefault(id(variables), _Home(variables.get("__name__", "")))


@dataclass
class _Home:
    """Unpickles as an empty module, which a module's functions and its importers then share."""

    name: str

    def __reduce__(self) -> Any:
        return types.ModuleType, (self.name,)


def dumps(value: Any) -> bytes:
    """Return bytes from which `pickle.loads` makes a copy of `value` and of the code it uses."""
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def is_users(value: Any) -> bool:
    """Return whether a module, class or function comes from outside any installed library."""
    name = value.__name__ if inspect.ismodule(value) else value.__module__
    # A decorator may have copied `__module__` from the function that it wraps.
    home = value.__globals__.get("__name__") if inspect.isfunction(value) else name
    return is_users_module(name) or is_users_module(home)


def is_users_module(name: str | None) -> bool:
    """Return whether a module's name is that of no installed library."""
    package = (name or "__main__").partition(".")[0]
    if package == "__main__":
        return True
    module = sys.modules.get(package)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(package)
    places = spec and (spec.submodule_search_locations or [spec.origin])
    return not (places and all(map(_is_installed, places)))


@functools.cache
def _is_installed(origin: str | None) -> bool:
    if origin in ("built-in", "frozen"):
        return True
    path = Path(origin or "")
    in_site = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_site or path.suffix in (".so", ".pyd") or any(map(path.is_relative_to, _LIBRARIES))


def _class_recipe(cls: type) -> Any:
    rebuild, arguments, (members, slots), *rest = cloudpickle._dynamic_class_reduce(cls)
    for name in ("__slotnames__", "__firstlineno__", "__annotations_cache__"):
        members.pop(name, None)  # these vary while the class does not
    with contextlib.suppress(NameError):  # the copy has no module in which to evaluate annotations
        if own := inspect.get_annotations(cls):
            hints = typing.get_type_hints(cls, include_extras=True)
            members["__annotations__"] = {name: hints[name] for name in own}
    # Without its tracking id, the copy is a new class, and never an older one that a worker holds.
    return rebuild, (*arguments[:-2], None, None), (members, slots), *rest


def _kernel_options(function: Any) -> dict[str, Any] | None:
    """Return the options that `@register_jitable` gave a function, if any."""
    for kind in (kind for value, kind in builtin_registry.globals if value is function):
        overload = kind.templates[0]
        if overload._overload_func.__module__ != register_jitable.__module__:
            raise pickle.PicklingError(f"numba has another body for {function.__qualname__}")
        return overload._jit_options
    return None


def _function(code: types.CodeType, home: types.ModuleType, kernel_options: Any) -> Any:
    cells = tuple(types.CellType() for _ in code.co_freevars)
    function = types.FunctionType(code, vars(home), closure=cells)
    return function if kernel_options is None else register_jitable(**kernel_options)(function)


def _jitted(function: Any, signatures: Any, local_types: Any, options: Any) -> Any:
    return numba.jit(signatures, locals=local_types, **options)(function)

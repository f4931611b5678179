"""Hashes of settings, data and code, which decide whether a result may be used again."""

import ast
import dis
import functools
import hashlib
import inspect
import random
import sys
import types
import uuid
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from gymnasium import spaces
from numba.extending import is_jitted

from ots_agents import by_value
from ots_gym import TabularMDP

# Code that uses one of these names depends on something that no copy or hash of it holds.
_PROCESS = {"environ", "getenv", "eval", "exec", "globals", "import_module", "__import__"}
_FILES = {"open", "load", "loadtxt", "genfromtxt", "fromfile", "read_text", "read_bytes"}
_FILES |= {"read_csv", "read_json", "read_parquet", "read_pickle", "load_npz", "loadmat"}
_CHANGING = (PurePath, np.random.Generator, np.random.RandomState, random.Random)
_ONLY_SHOW_RESULTS = {"plots", "heat_map", "beliefs", "latex", "results", "bootstrap", "rendering"}
_ONLY_SHOW_RESULTS |= {"tuning", "search_spaces", "cli"}


def fingerprint(value: Any) -> str:
    """Return a hash of `value`, or a random one if it cannot be trusted to tell every change."""
    try:
        digest = Digest(value)
    except Exception:  # an object's own pickling may raise anything
        return uuid.uuid4().hex
    return uuid.uuid4().hex if digest.is_volatile or digest.reads_process else digest.text


class Digest(by_value.Pickler):
    """The hash of a pickle, less what differs between processes or says where code was written.

    Attributes
    ----------
    reads_process : bool
        Whether a copy could behave differently in another process.
    is_volatile : bool
        Whether it depends on a file, or on a generator that each run moves on.
    may_be_stale : bool
        Whether it holds a function that numba has compiled, perhaps with older globals.
    """

    def __init__(self, value: Any) -> None:
        self._hash = hashlib.sha256()
        super().__init__(types.SimpleNamespace(write=self._hash.update))
        self.fast = True  # pickle's own memo depends on which equal strings are the same object
        self._seen: dict[int, tuple[int, Any]] = {}
        self.is_volatile = self.reads_process = self.may_be_stale = False
        self.dump(value)
        self.text = self._hash.hexdigest()[:32]

    def persistent_id(self, value: Any) -> Any:
        """Return what to hash in the place of `value`, or None to pickle it."""
        if value is None or type(value) in (str, bytes, int, float, bool, tuple):
            return None
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()
        if type(value) in (set, frozenset):
            return "set", sorted(map(fingerprint, value))
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value  # holding it keeps its id from being reused
        self.is_volatile |= isinstance(value, _CHANGING)
        if is_jitted(value) and by_value.is_users(value.py_func):
            self.may_be_stale |= bool(value.signatures)
        if isinstance(value, types.CodeType):
            return self._code(value)
        if type(value) is dict and "_cloudpickle_submodules" in value:  # those imported so far
            return [item for item in value.items() if item[0] != "_cloudpickle_submodules"]
        if isinstance(value, TabularMDP):  # without the solution that it may have cached
            rows = value.rows
            table = rows if isinstance(rows, np.ndarray) else (rows.data, rows.indices, rows.indptr)
            return type(value), table, value.rewards, value.initial, value.terminal
        if isinstance(value, spaces.Space):  # printing a Box caches text in it
            parts = vars(value) | {
                "_np_random": value._np_random and value._np_random.bit_generator
            }
            return type(value), [item for item in parts.items() if "_repr" not in item[0]]
        named = inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
        if named and not by_value.is_users(value):
            self._hash.update(_release(getattr(value, "__module__", value.__name__)))
            if inspect.isclass(value) and value.__module__.startswith("ots_"):  # it may be patched
                members = (each for cls in value.__mro__ for each in vars(cls).values())
                methods = filter(inspect.isfunction, members)
                self.reads_process |= any(map(by_value.is_users, methods))
        return None

    def _code(self, code: types.CodeType) -> Any:
        imports = (op.argval for op in dis.get_instructions(code) if op.opname == "IMPORT_NAME")
        self.reads_process |= any(map(by_value.is_users_module, imports))
        self.reads_process |= not _PROCESS.isdisjoint(code.co_names)
        self.is_volatile |= not _FILES.isdisjoint(code.co_names)
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_argcount
        return code.co_code, code.co_exceptiontable, code.co_consts, names


@functools.cache
def _release(module: str) -> bytes:
    """Identify an installed module. `library_fingerprint` speaks for this library's own."""
    package = module.partition(".")[0]
    if package in ("ots_gym", "ots_agents"):
        return b""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    version = str(getattr(sys.modules.get(package), "__version__", "")).encode()
    return version + (file.read_bytes() if file.suffix == ".py" else b"")


def library_fingerprint() -> str:
    """Return a hash of this library's code, or a random one if it was edited since its import."""
    imported = _behaviour(_IMPORTED)
    return imported if imported == _behaviour(_read_library()) else uuid.uuid4().hex


def _read_library() -> tuple[bytes, ...]:
    return tuple(
        file.read_bytes()
        for root in by_value.PACKAGES
        for file in sorted(root.rglob("[!.]*.py"))
        if _ONLY_SHOW_RESULTS.isdisjoint(file.relative_to(root).with_suffix("").parts)
    )


@functools.cache
def _behaviour(sources: tuple[bytes, ...]) -> str:
    """Hash syntax trees, which hold no comments or layout, without their docstrings."""
    trees = [ast.parse(source) for source in sources]
    for node in (node for tree in trees for node in ast.walk(tree)):
        documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if documented and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return fingerprint([ast.dump(tree) for tree in trees])


_IMPORTED = _read_library()

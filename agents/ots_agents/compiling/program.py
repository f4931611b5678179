"""Compiles an agent's methods as they are written, with inheritance.

In compiled code `self` is a named tuple of the agent's annotated attributes. Each agent class has
a tuple class of its own, so numba picks methods by type, inlines them, and can cache the result.
"""

import collections
import functools
import inspect
import pickle
import threading
import typing
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import types
from numba.extending import overload_method

from ots_agents import by_value
from ots_agents.api.settings import annotations
from ots_agents.compiling import mistakes
from ots_agents.fingerprint import Digest
from ots_gym.jit.compiled import (
    KERNEL_OPTIONS,
    Attempt,
    UnseededError,
    entry_point,
    recording_compiler,
)

_PACKAGE = Path(__file__).parents[1]
_NOT_COMPILED = {"setup", "prepare", "new_lane", "widened", "shown", "counts_by_step", "prior"}
_BY_CODE: dict[Any, Any] = {}  # the tuple classes of users' agents
_BY_AGENT: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
_LOCK = threading.Lock()  # `compare` runs agents on threads
_ATTEMPTS: list[Attempt] = []  # of the compilation that holds the lock
_METHOD_OPTIONS = KERNEL_OPTIONS | {"pipeline_class": recording_compiler(_ATTEMPTS)}


class Program:
    """A snapshot of an agent's attributes, for which loops can be compiled.

    Arrays are shared with the agent. Make a new program after assigning to an attribute.
    `tuples` are the named tuples that its methods see, so that a misspelt field can be explained.
    """

    def __init__(self, agent: Any, tuples: tuple[Any, ...], endless: bool = False) -> None:
        with _LOCK:
            # An agent keeps the globals that it first ran with.
            known = _BY_AGENT.setdefault(agent, {})
            if endless not in known:
                known[endless] = _snapshot_class_for(agent.__class__, endless)
            snapshot = known[endless]
        mistakes.check_attributes(agent, snapshot._fields)
        values = (getattr(agent, name) for name in snapshot._fields)
        self.agent = snapshot(*(0 if value is None else value for value in values))
        self._fields = {each.__name__: each._fields for each in tuples}

    def compile(
        self, loop: Callable[..., Any], *arguments: Any, nogil: bool = False
    ) -> Callable[..., Any]:
        """Return the machine code of `loop(self.agent, *arguments)`, for exactly these types."""
        sources = self.agent.agent_sources
        with _LOCK:
            _declare_methods(self.agent.__class__)
            try:
                return entry_point(loop, self.agent, *arguments, sources=sources, nogil=nogil)
            except Exception as error:  # numba lets errors of many kinds through
                if sources is not None or isinstance(error, UnseededError):
                    raise
                self.agent.agent_attempts.extend(_ATTEMPTS)  # numba will not repeat its successes
                explanation = mistakes.explain(type(self.agent), self._fields, error)
            finally:
                _ATTEMPTS.clear()
        raise TypeError(explanation)  # out here, so that numba's error is not chained to it


def _snapshot_class_for(cls: Any, endless: bool) -> Any:
    """Return a tuple class. A user's methods get a new one when they or their globals change."""
    methods = _methods(cls, endless)
    own = {name: method for name, method in methods.items() if by_value.is_users(method)}
    if cls.__module__.startswith("ots_agents.") and not own:
        return _library_snapshot_class(cls, endless)
    inherited = {name: method for name, method in methods.items() if name not in own}
    try:
        key = repr(annotations(cls)), *inherited.items(), Digest(own).text
        if key not in _BY_CODE:
            copies = pickle.loads(by_value.dumps(own))
            _BY_CODE[key] = _snapshot_class(cls, inherited | copies, None)
    except Exception:  # an object's own pickling may raise anything: compile for this agent alone
        return _snapshot_class(cls, methods, None)
    return _BY_CODE[key]


@functools.cache
def _library_snapshot_class(cls: Any, endless: bool) -> Any:
    snapshot = _snapshot_class(cls, _methods(cls, endless), _sources(cls))
    snapshot.__name__ += "Endless" * endless  # numba names machine code after it
    # numba's cache finds the class again by this name.
    name = "_endless_snapshot" if endless else "_snapshot"
    snapshot.__qualname__ = f"{cls.__qualname__}.{name}"
    setattr(cls, name, snapshot)
    return snapshot


def _sources(cls: type) -> tuple[Path, ...]:
    """Return every file that could hold the kernels of one of the library's classes."""
    folders = _PACKAGE / cls.__module__.split(".")[1], Path(__file__).parent
    return tuple(sorted(file for folder in folders for file in folder.rglob("[!.]*.py")))


def _methods(cls: Any, endless: bool) -> dict[str, Any]:
    members = ((name, getattr(cls, name, None)) for name in sorted(type.__dir__(cls)))
    compiled = (each for each in members if each[0][:2] != "__" and each[0] not in _NOT_COMPILED)
    methods = {name: each for name, each in compiled if inspect.isfunction(each)}
    for owner in cls.__mro__ if endless else ():
        for name, hook in vars(owner).get("endless_hooks", {}).items():
            if methods[name] is vars(owner)[name]:  # no subclass has its own
                methods[name] = hook
    return methods


def _snapshot_class(cls: Any, methods: dict[str, Any], sources: tuple[Path, ...] | None) -> Any:
    hints = annotations(cls)
    fields = [name for name in hints if typing.get_origin(hints[name]) is not typing.Literal]
    snapshot = typing.cast(Any, collections.namedtuple(cls.__name__, fields, module=cls.__module__))
    snapshot.agent_methods, snapshot.agent_sources, snapshot.agent_attempts = methods, sources, []
    for name, method in methods.items():  # for plain Python; numba asks `_method_finder`
        setattr(snapshot, name, method)
    snapshot.switches = {name for name in fields if hints[name] is bool}
    return snapshot


@functools.lru_cache(maxsize=1)
def _declare_methods(snapshot: Any) -> None:
    """Tell numba the names and parameters of the methods of the class about to be compiled."""
    for name, method in snapshot.agent_methods.items():
        _method_finder(name).__signature__ = inspect.signature(method)


@functools.cache
def _method_finder(name: str) -> Any:
    @overload_method(types.BaseTuple, name, strict=False, jit_options=_METHOD_OPTIONS)  # type: ignore[call-arg]
    def find(self: Any, *arguments: Any) -> Any:
        return getattr(getattr(self, "instance_class", None), "agent_methods", {}).get(name)

    return find

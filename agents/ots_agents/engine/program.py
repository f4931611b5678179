"""Compiles an agent's methods as they are written, with inheritance.

In compiled code `self` is a named tuple of the agent's annotated attributes. Each agent class has
a tuple class of its own, so numba picks methods by type, inlines them, and can cache the result.
"""

import collections
import functools
import inspect
import threading
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import types
from numba.extending import overload_method

from ots_agents.engine import loops
from ots_agents.engine.settings import annotations
from ots_gym.compiled import KERNEL_OPTIONS, entry_point

_PACKAGE = Path(__file__).parents[1]
_LOCK = threading.Lock()  # `compare` runs agents on threads


class Program:
    """A snapshot of an agent's attributes, and the loops compiled for it, each on first use.

    Arrays are shared with the agent. Make a new program after assigning to an attribute.
    """

    def __init__(self, agent: Any, lane: Any) -> None:
        with _LOCK:
            snapshot = _snapshot_class(agent.__class__)
        values = (getattr(agent, name) for name in snapshot._fields)
        self.agent = snapshot(*(0 if value is None else value for value in values))
        self._lane = lane
        self._run_fused: Callable[..., Any] | None = None

    @functools.cached_property
    def act(self) -> Callable[..., int]:
        """`loops.act`, compiled."""
        return self._compile(loops.act, self._lane, 0, 0, True)

    @functools.cached_property
    def observe(self) -> Callable[..., bool]:
        """`loops.observe`, compiled."""
        return self._compile(loops.observe, self._lane, 0, 0, 0, 0.0, 0, True, True)

    def run_fused(self, *arguments: Any) -> tuple[int, int, int, float, int, bool]:
        """Call `loops.run_fused`."""
        if self._run_fused is None:
            self._run_fused = self._compile(loops.run_fused, *arguments, nogil=True)
        return self._run_fused(self.agent, *arguments)

    def _compile(
        self, loop: Callable[..., Any], *arguments: Any, nogil: bool = False
    ) -> Callable[..., Any]:
        cls = self.agent.agent_class
        with _LOCK:
            _declare_methods(cls)
            return entry_point(loop, self.agent, *arguments, sources=sources(cls), nogil=nogil)


@functools.cache
def sources(cls: type) -> tuple[Path, ...] | None:
    """Return the files that hold a class's kernels; None for a user's class, which may use any."""
    if not cls.__module__.startswith("ots_agents."):
        return None
    folders = {Path(inspect.getfile(cls)).parent, _PACKAGE / "engine"}
    return tuple(sorted(file for folder in folders for file in folder.glob("*.py")))


@functools.cache
def _snapshot_class(cls: Any) -> Any:
    hints = annotations(cls)
    fields = [name for name in hints if typing.get_origin(hints[name]) is not typing.Literal]
    snapshot = typing.cast(Any, collections.namedtuple(cls.__name__, fields, module=cls.__module__))
    snapshot.agent_class = cls
    snapshot.switches = {name for name in fields if hints[name] is bool}
    if sources(cls):  # numba's cache finds the class again by this name
        snapshot.__qualname__, cls._snapshot = f"{cls.__qualname__}._snapshot", snapshot
    return snapshot


@functools.lru_cache(maxsize=1)
def _declare_methods(cls: type) -> None:
    """Tell numba the names and parameters of the methods of the class about to be compiled."""
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("__"):
            _method_finder(name).__signature__ = inspect.signature(method)


@functools.cache
def _method_finder(name: str) -> Any:
    @overload_method(types.BaseTuple, name, strict=False, jit_options=KERNEL_OPTIONS)  # type: ignore[call-arg]
    def find(self: Any, *arguments: Any) -> Any:
        owner = getattr(getattr(self, "instance_class", None), "agent_class", None)
        return getattr(owner, name, None)

    return find

"""Short explanations of what is wrong with a user's agent class."""

import difflib
import inspect
import linecache
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import types

from ots_agents.api.agent import Agent
from ots_agents.api.settings import PerLane, Scratch, Table, annotations

_OF_TUPLES = {"count", "index"}  # compiled code sees `self` as a tuple
_SET_BY_THE_SHELL = {"ep_info_buffer", "ep_success_buffer", "stats"}
_MUST_RETURN = {"rule", "untried", "clip", "score", "choose"}
_CAN_CALL = "Compiled methods may call math, scalar NumPy functions, @njit functions and each other"
_CAUSES = {  # a pattern in numba's message, and what it means
    "LOAD_SUPER_ATTR": "compiled methods cannot call super()",
    r"Untyped global name '(\w+)'": r"compiled code cannot use \1. " + _CAN_CALL,
    r"NameError: (name '\w+' is not defined)": r"\1",
    r"No definition for lowering .*\)\.(\w+) =": r"cannot assign to \1: write in a Table instead",
    r"NRT required|returning of array": "compiled methods cannot make arrays or lists: use setup",
    r"(?:Unknown attribute|Use of unsupported NumPy function) '([\w.]+)'(?: of type Module| or)": (
        r"compiled code cannot use \1. " + _CAN_CALL
    ),
    r"found for signature:\s+>>> (.*)": r"compiled code has no \1. " + _CAN_CALL,
}


def check_names(cls: type) -> None:
    """Refuse a class whose own attributes or methods take a name that is in use."""
    parent = next(each for each in cls.__bases__ if issubclass(each, Agent))
    taken = _OF_TUPLES | _SET_BY_THE_SHELL | set(inspect.signature(Agent.__init__).parameters)
    declared = annotations(parent)
    for name in {**inspect.get_annotations(cls), **vars(cls)}:
        own, inherited = vars(cls).get(name), inspect.getattr_static(parent, name, None)
        if (
            name.startswith("_")
            or name == "gamma"
            or (isinstance(own, property) and isinstance(inherited, property))
        ):
            continue
        if name in taken or isinstance(inherited, property):
            clashes = True
        elif inspect.isfunction(inherited):
            clashes = own is None or not callable(getattr(cls, name))
            if inspect.isfunction(own):
                _check_parameters(cls, own, inherited)
        else:  # a default for what `setup` assigns, or a method in place of a value
            assigned = name in vars(cls) and not hasattr(parent, name)
            clashes = name in declared and (assigned or inspect.isfunction(own))
        if clashes:
            owner = "a tuple, as compiled code sees self" if name in _OF_TUPLES else parent.__name__
            raise TypeError(f"{cls.__name__}.{name} clashes with {name!r} of {owner}: rename it")


def _check_parameters(cls: type, own: Any, inherited: Any) -> None:
    parameters = inspect.signature(inherited).parameters.values()
    needed = [each.name for each in parameters if each.default is each.empty]
    try:
        inspect.signature(own).bind(*needed)
    except TypeError:
        call = f"{inherited.__qualname__}({', '.join(needed)})"
        cause = f"it clashes with {call}: take the same parameters, or rename it"
        raise TypeError(_located(f"{cls.__name__}.{own.__name__}", cause, own)) from None


def check_attributes(agent: Any, names: Iterable[str]) -> None:
    """Refuse an agent that has not set these declared attributes, or not to what they should be."""
    cls = type(agent)
    for name in names:
        hint = annotations(cls)[name]
        if not hasattr(agent, name):
            owner: Any = next(each for each in cls.__mro__ if name in inspect.get_annotations(each))
            cause = f"{name} is declared but never set: give it a default, or assign it in setup"
            if owner is not cls and "setup" in vars(owner):
                cause = f"{owner.__name__}'s {name} is not set: does setup call super().setup()?"
        elif hint in (Table, Scratch, PerLane) and not isinstance(getattr(agent, name), np.ndarray):
            cause = f"{name} must be a NumPy array, not {type(getattr(agent, name)).__name__}"
        else:
            continue
        raise TypeError(_located(cls.__name__, cause, cls.setup))


def explain(snapshot: Any, fields: dict[str, tuple[str, ...]], error: Exception) -> str:
    """Return why an agent did not compile, given the fields of the tuples that it sees."""
    for method, outcome in snapshot.agent_attempts:  # a method comes before its callers
        subject = f"{snapshot.__name__}.{method.__name__}"
        if isinstance(outcome, Exception):
            return _located(
                subject, _cause(snapshot, fields, outcome), method, _line(method, outcome)
            )
        if method.__name__ in _MUST_RETURN and isinstance(outcome, types.NoneType | types.Optional):
            if _is_ours(method):
                parameters = ", ".join(inspect.signature(method).parameters)
                return f"{snapshot.__name__} must define {method.__name__}({parameters})"
            return _located(subject, "it returns nothing: end every path with return", method)
    return f"{snapshot.__name__}: {_cause(snapshot, fields, error)}"


def _cause(snapshot: Any, fields: dict[str, tuple[str, ...]], error: Exception) -> str:
    text = re.sub(r"\x1b\[\d+m|Failed in nopython mode pipeline.*\n", "", str(error))
    if unknown := re.search(r"Unknown attribute '(\w+)' of type (?!Module)(\w+)", text):
        name, kind = unknown.groups()
        if kind != snapshot.__name__:
            return f"{kind} has no field {name!r}.{_suggestion(name, fields.get(kind, ()))}"
        in_stats = [f"stats.{each}" for each in fields.get("Counts", ()) if each == name]
        known = in_stats or [*snapshot._fields, *snapshot.agent_methods]
        return (
            f"self.{name} is not declared.{_suggestion(name, known)} Compiled methods see only "
            f"what the class annotates, as in `{name}: float` or `{name}: Table`"
        )
    for pattern, meaning in _CAUSES.items():
        if found := re.search(pattern, text):
            return found.expand(meaning)
    return text.strip().partition("\n")[0][:200]


def _suggestion(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))


def _line(method: Any, error: Exception) -> int | None:
    """Return the line of `method` that numba's message points to."""
    own = {line for _, _, line in method.__code__.co_lines()}
    file = re.escape(method.__code__.co_filename.rpartition("/")[2])
    lines = map(int, re.findall(rf'{file}(?:", line | \()(\d+)', str(error)))
    return next((line for line in lines if line in own), None)


def _located(subject: str, cause: str, method: Any, line: int | None = None) -> str:
    if _is_ours(method):
        return f"{subject}: {cause}"
    file, line = method.__code__.co_filename, line or method.__code__.co_firstlineno
    source = linecache.getline(file, line).strip()
    return f'{subject}: {cause}\n  File "{file}", line {line}\n    {source}'.rstrip()


def _is_ours(method: Any) -> bool:
    return str(method.__module__).startswith("ots_agents.")

"""The arguments of SB3's `save`, `load` and `set_parameters`: each is honoured or refused."""

import dataclasses
import platform
from collections.abc import Iterable, Mapping
from importlib import metadata
from typing import Any

import numpy as np

from ots_agents.api.problem import Given
from ots_agents.api.saving import Saved

# rl-zoo passes these for every algorithm, and SB3 skips those that a file does not hold.
_SCHEDULES = {"learning_rate", "lr_schedule", "clip_range", "exploration_schedule"}
_FACTS = set(vars(Given()))
_SPACES = ("observation_space", "action_space")


def check_contents(
    saved: Saved, exclude: Iterable[str] | None, include: Iterable[str] | None
) -> None:
    """Refuse to leave out what a file must hold, or to put in what it cannot."""
    tables = (name.removeprefix("tables/") for name in saved.arrays)
    held = {*saved.settings, *saved.logging, *vars(saved.given), *_SPACES, *tables}
    held |= {"seed", "num_timesteps", "counts", "policy"}
    include = set(include or ())
    if missing := sorted(include - held):
        raise ValueError(f"cannot include {missing}: a saved agent holds no pickled objects")
    if needed := sorted(held.intersection(exclude or ()) - include):
        raise ValueError(f"cannot exclude {needed}: the agent could not be loaded without")


def overridden(
    saved: Saved, overrides: Mapping[str, Any], custom_objects: Mapping[str, Any] | None
) -> tuple[Saved, dict[str, Any]]:
    """Return a saved agent under the user's overrides, and the arguments for its constructor."""
    skipped = _SCHEDULES - saved.settings.keys()
    changes = {k: v for k, v in (custom_objects or {}).items() if k not in skipped} | {**overrides}
    spaces = {name: getattr(saved, name) for name in _SPACES}
    for name, space in spaces.items():
        if changes.pop(name, space) != space:
            raise ValueError(f"the agent learned with {name}={space}, which cannot change")
    facts = {name: changes.pop(name) for name in _FACTS - saved.settings.keys() if name in changes}
    given = dataclasses.replace(saved.given, **facts)
    for name in facts:
        before = getattr(saved.problem, name)
        if facts[name] is not None and not np.array_equal(getattr(given, name), before):
            raise ValueError(f"the counts were made with {name}={before}, which cannot change")
    return saved._replace(given=given), {
        "policy": "TabularPolicy"
    } | saved.logging | spaces | changes


def check_parameters(arrays: Mapping[str, Any], own: Mapping[str, Any], exact_match: bool) -> None:
    """Refuse arrays that the agent has no place for."""
    optional = (
        "audit/",
        "lanes/",
        "places",
        "raw/",
        "rewards_seen",
        "forbidden",
        *(() if exact_match else ("tables/",)),
    )
    if unknown := sorted(name for name in arrays.keys() - own if not name.startswith(optional)):
        raise ValueError(f"the agent has no parameters {unknown}")


def system_info() -> str:
    """Return the versions that a bug report needs."""
    versions = {name: metadata.version(name) for name in ("ots-gym", "gymnasium", "numpy", "numba")}
    facts = {"OS": platform.platform(), "Python": platform.python_version()} | versions
    return "\n".join(f"- {name}: {value}" for name, value in facts.items())

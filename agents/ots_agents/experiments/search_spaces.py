"""The ranges in which `tune` looks for an agent's settings."""

import inspect
import typing
from collections.abc import Mapping
from typing import Any

from ots_agents.api.settings import OnlyWith, annotations, defaults, limits
from ots_agents.experiments.entries import AgentEntry
from ots_agents.extras import needing

with needing("tune", "tune"):
    from optuna import distributions

# These say what is asked of an agent, or how it reports, rather than how it explores.
_NOT_TUNED = {"constants", "n_episodes", "half_life", "seed", "verbose"}
_PRIVACY = {"epsilon", "delta"}
_OF_NETWORKS: dict[str, Any] = {
    "learning_rate": (1e-5, 1e-2),
    "batch_size": [32, 64, 128, 256],
    "n_steps": [8, 32, 128, 512, 2048],
    "ent_coef": (1e-6, 0.1),
    "exploration_fraction": (0.01, 1.0),
    "exploration_final_eps": (0.005, 0.2),
    "target_update_interval": (1, 10_000),
    "floor": (0.05, 2.0),
    "curiosity": (3.0, 1000.0),
    "prior_scale": (0.3, 30.0),
}


def search_space(agent: AgentEntry, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return Optuna's distributions: those `given`, or else the agent's own."""
    space = _default_ranges(agent) if given is None else given
    if given is not None and (both := sorted(given.keys() & agent.arguments.keys())):
        raise ValueError(f"{both} are both fixed and in the search space")
    free = {name: each for name, each in space.items() if name not in agent.arguments}
    hints = annotations(agent.maker) if agent.is_ours else {}
    usual = default_settings(agent)
    return {
        name: _distribution(name, each, _is_whole(usual.get(name), hints.get(name)))
        for name, each in free.items()
    }


def default_settings(agent: AgentEntry) -> dict[str, Any]:
    """Return the defaults of an agent's settings, or of its maker's keywords."""
    if agent.is_ours:
        return defaults(agent.maker)
    parameters = inspect.signature(agent.maker).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _default_ranges(agent: AgentEntry) -> dict[str, Any]:
    settings, maker = default_settings(agent), agent.maker
    if "learning_rate" in settings and hasattr(maker, "learn") and not agent.is_ours:
        names = settings.keys() - {"n_steps" if "buffer_size" in settings else ""}
        return {name: each for name, each in _OF_NETWORKS.items() if name in names}
    hints = annotations(maker) if agent.is_ours else {}
    is_private = agent.is_ours and maker.capabilities.private  # type: ignore[attr-defined]
    ranges = {
        name: _around(value, hints.get(name), settings | agent.arguments)
        for name, value in settings.items()
        if name not in _NOT_TUNED and not (is_private and name in _PRIVACY)
    }
    return {name: each for name, each in ranges.items() if each is not None}


def _around(value: Any, hint: Any, settings: Mapping[str, Any]) -> Any:
    """Return choices, or a range around a default and within its limits, or None."""
    needs = (mark for mark in getattr(hint, "__metadata__", ()) if isinstance(mark, OnlyWith))
    if any(not mark.values.items() <= settings.items() for mark in needs):
        return None
    if isinstance(value, bool):
        return [False, True]
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    if not isinstance(value, int | float):
        return None
    low, high = [*limits(hint), None, None][:2]
    if _is_whole(value, hint):
        return (max(value // 4, 1), 4 * value) if value > 0 else None
    ends = sorted((value / 10, value * 10.0)) if value else (0.0, 1.0)
    return max(ends[0], low or ends[0]), min(ends[1], high or ends[1])


def _is_whole(default: Any, hint: Any) -> bool:
    return isinstance(default, int) and float not in (hint, *typing.get_args(hint))


def _distribution(name: str, values: Any, counts: bool) -> Any:
    if isinstance(values, distributions.BaseDistribution):
        return values
    if isinstance(values, list):
        return distributions.CategoricalDistribution(values)
    if not isinstance(values, tuple) or len(values) != 2:
        raise ValueError(
            f"the space of {name} must be an Optuna distribution, a range (low, high) or a list "
            f"of choices, got {values!r}"
        )
    low, high = values
    is_whole = counts and isinstance(low, int) and isinstance(high, int)
    kind = distributions.IntDistribution if is_whole else distributions.FloatDistribution
    return kind(low, high, log=low > 0)

"""Optimistic Thompson Sampling and its baselines, with the interface of Stable-Baselines3."""

from typing import Any

import ots_gym  # noqa: F401 (registers the env ids)
from ots_agents.api import registry

__all__ = registry.names_without_extras()


def __getattr__(name: str) -> Any:
    if name not in registry.HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return registry.load(name)


def __dir__() -> list[str]:
    return __all__

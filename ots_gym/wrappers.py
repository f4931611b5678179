"""What can be known about an env from the wrappers around it."""

from typing import Any

import gymnasium as gym

# Classes whose `step` and `reset` pass everything on. Given by name, so that none is imported.
_PASSING_ON = frozenset(
    {
        "gymnasium.core.Wrapper",
        "gymnasium.wrappers.common.OrderEnforcing",
        "gymnasium.wrappers.common.PassiveEnvChecker",
        "gymnasium.wrappers.common.RecordEpisodeStatistics",
        "gymnasium.wrappers.common.TimeLimit",
        "gymnasium.wrappers.rendering.HumanRendering",
        "gymnasium.wrappers.rendering.RecordVideo",
        "gymnasium.wrappers.rendering.RenderCollection",
        "ots_gym.tabular.record_regret.RecordRegret",
        "stable_baselines3.common.monitor.Monitor",
    }
)


def layers(env: gym.Env) -> list[Any]:
    """Return an env's wrappers, outermost first, and last the unwrapped env."""
    found = [env]
    while isinstance(env, gym.Wrapper):
        found.append(env := env.env)
    return found


def time_limit(env: gym.Env) -> int | None:
    """Return the shortest time limit among an env's wrappers."""
    limits = (layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit))
    return min((limit._max_episode_steps for limit in limits), default=None)


def changes_nothing(wrapper: gym.Wrapper) -> bool:
    """Return whether a wrapper is known to leave spaces, moves, rewards and termination alone.

    It may still add to `info`, or truncate: see `time_limit`. A class of your own can vouch for
    its `step` and `reset` with the attribute `passes_everything_on = True`.
    """
    for method in ("step", "reset"):
        owner = next(cls for cls in type(wrapper).__mro__ if method in vars(cls))
        is_known = f"{owner.__module__}.{owner.__name__}" in _PASSING_ON
        if method in vars(wrapper) or not (is_known or vars(owner).get("passes_everything_on")):
            return False
    return (
        wrapper.observation_space == wrapper.env.observation_space
        and wrapper.action_space == wrapper.env.action_space
    )

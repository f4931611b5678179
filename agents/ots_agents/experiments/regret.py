"""Whether an env's regret can be measured exactly, and against what."""

import contextlib
import math
from typing import Any

import gymnasium as gym
import numpy as np
lazy from scipy.special import rel_entr

from ots_gym import ContextualEnv, RecordRegret, TabularEnv, wrappers


def with_regret(env: gym.Env) -> gym.Env:
    """Return the env, under `RecordRegret` if it needs that and allows it."""
    if regret_source(env) is None:
        with contextlib.suppress(ValueError):
            return RecordRegret(env)
    return env


def regret_source(env: gym.Env) -> Any:
    """Return the layer whose `cumulative_regret` is true of the whole env, or None."""
    for layer in wrappers.layers(env):
        if isinstance(layer, ContextualEnv):
            return layer
        if isinstance(layer, TabularEnv | RecordRegret):
            cut_short = (wrappers.time_limit(env) or math.inf) < layer.mdp.horizon < math.inf
            return None if cut_short else layer
        if isinstance(layer, gym.Wrapper) and not _keeps_regret(layer):
            break
    return None


def longest_episode(env: gym.Env) -> int | None:
    """Return the most steps in an episode, or None if no limit is known."""
    if isinstance(env.unwrapped, ContextualEnv):
        return 1
    own = env.unwrapped.mdp.horizon if isinstance(env.unwrapped, TabularEnv) else math.inf
    steps = min(own, wrappers.time_limit(env) or math.inf)
    return None if steps == math.inf else int(steps)


def has_finite_horizon_regret(env: gym.Env) -> bool:
    """Return whether the env is judged by the plain sum of an episode's rewards."""
    source = regret_source(env)
    return isinstance(source, ContextualEnv) or (
        source is not None and source.mdp.horizon < math.inf
    )


def references(env: gym.Env) -> dict[str, float | None]:
    """Return what a plot compares the agents with, where that is known."""
    if (source := regret_source(env)) is None or isinstance(source, ContextualEnv):
        return {
            "optimal_return": None if source is None else source.optimal_return,
            "lai_robbins": None,
        }
    if (mdp := source.mdp).horizon == math.inf:
        # A time limit makes returns count by episode, and no policy need earn the gain in those.
        gain = None if wrappers.time_limit(env) else mdp.solve().gain
        return {"optimal_return": gain, "lai_robbins": None}
    return {
        "optimal_return": float(mdp.initial @ mdp.solve().v[0]),
        "lai_robbins": _lai_robbins(env.unwrapped),
    }


def _keeps_regret(wrapper: gym.Wrapper) -> bool:
    only_shows = getattr(wrapper.step, "__func__", None) is gym.ObservationWrapper.step
    return only_shows or wrappers.changes_nothing(wrapper)


def _lai_robbins(env: Any) -> float | None:
    """Return C in the asymptotic lower bound C ln t on a noisy bandit's regret."""
    if not getattr(env, "is_bandit", False) or env.reward_noise == "none":
        return None
    best = env.mdp.rewards.max()
    means = env.mdp.rewards[env.mdp.allowed & (env.mdp.rewards < best)]
    if env.reward_noise == "gaussian":
        divergences = (best - means) ** 2 / (2 * env.structure.noise_scale**2)
    else:
        divergences = rel_entr(means, best) + rel_entr(1 - means, 1 - best)
    return float(np.sum((best - means) / divergences.clip(1e-300)))

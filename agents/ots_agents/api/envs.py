"""What can be trusted about an env or a VecEnv without stepping it."""

import bisect
import functools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym

from ots_gym import wrappers
from ots_gym.tabular.env import Structure

# VecNormalize is among them because the agent reads the rewards beneath it.
_PASSING_ON = {"VecCheckNan", "VecMonitor", "VecNormalize", "VecVideoRecorder"}
_LONGEST = 2**31


class Declared(NamedTuple):
    """What an env says of itself, where no wrapper may have changed it. None is "not known"."""

    longest_episode: int | None = None
    n_states: int | None = None  # S, if observations are step * S + state
    stationary: bool | None = None
    reward_range: tuple[float, float] | None = None
    noise_scale: float | None = None
    endless: bool = False  # whether only a time limit, if anything, ends its episodes
    feature_names: tuple[str, ...] = ()


def is_vec_env(env: Any) -> bool:
    """Return whether `env` is an SB3 VecEnv. If SB3 has not been imported, it cannot be."""
    module = sys.modules.get("stable_baselines3.common.vec_env")
    return module is not None and isinstance(env, module.VecEnv)


def as_env(env: Any) -> Any:
    """Return the env, VecEnv or None that a user's `env` argument stands for."""
    if isinstance(env, str):
        try:
            return gym.make(env, render_mode="rgb_array")  # as SB3 does
        except TypeError:
            return gym.make(env)
    if isinstance(env, gym.vector.VectorEnv):
        raise TypeError(
            "gymnasium.vector envs are not supported: pass one env, or a Stable-Baselines3 VecEnv "
            "from make_vec_env"
        )
    if env is None or isinstance(env, gym.Env) or is_vec_env(env):
        return env
    raise TypeError(f"env must be a Gymnasium env, an env id, an SB3 VecEnv or None, got {env!r}")


def declared_by(env: Any) -> Declared:
    """Return what `env` declares. Of a VecEnv, that is what all its sub-envs agree on."""
    if env is None:
        return Declared()
    limit, structures = _time_limit(env), _structures(env)
    if not structures:
        return Declared(limit, feature_names=_feature_names(env))
    horizon = max(structure.horizon for structure in structures)
    opaque = any(type(each).__name__ not in _PASSING_ON for each in vec_wrappers(env))
    same_rewards = not opaque and not any(has_wrapper(env, _may_change_rewards))
    same_moves = not opaque and not any(has_wrapper(env, _may_change_anything))
    # Under other wrappers the layout stands, because the learner checks it at every step.
    same_observations = not any(has_wrapper(env, _recodes_observations)) and all(
        each.observation_space == each.venv.observation_space for each in vec_wrappers(env)
    )

    def agreed(name: str, trusted: bool) -> Any:
        values = {getattr(structure, name) for structure in structures}
        return values.pop() if trusted and len(values) == 1 else None

    differs_by_step = not all(structure.stationary for structure in structures)
    return Declared(
        limit if horizon == math.inf else min(horizon, limit or horizon),
        agreed("n_states", same_observations and horizon < math.inf),
        False if differs_by_step else agreed("stationary", same_moves),
        agreed("reward_range", same_rewards),
        agreed("noise_scale", same_rewards),
        horizon == math.inf,
    )


def vec_wrappers(env: Any) -> list[Any]:
    """Return the wrappers around a VecEnv, outermost first."""
    return [env, *vec_wrappers(env.venv)] if is_vec_env(env) and "venv" in vars(env) else []


def _structures(env: Any) -> list[Structure]:
    if is_vec_env(env):
        found = env.get_attr("structure") if env.has_attr("structure") else []
    else:
        found = [getattr(env.unwrapped, "structure", None)]
    return found if all(isinstance(each, Structure) for each in found) else []


def _feature_names(env: Any) -> tuple[str, ...]:
    if any(has_wrapper(env, _recodes_observations)):
        return ()
    if is_vec_env(env):
        return tuple(env.get_attr("feature_names")[0]) if env.has_attr("feature_names") else ()
    return tuple(getattr(env.unwrapped, "feature_names", ()))


def _time_limit(env: Any) -> int | None:
    if not is_vec_env(env):
        return wrappers.time_limit(env)

    def all_end_by(n_steps: int) -> bool:
        return all(has_wrapper(env, functools.partial(_ends_by, n_steps)))

    if not all_end_by(_LONGEST):
        return None
    return bisect.bisect_left(range(_LONGEST), True, key=all_end_by)


@dataclass
class _Passing:
    """Stands in for a class in `isinstance`, the one question that a VecEnv asks its wrappers."""

    test: Callable[[gym.Wrapper], bool]

    def __instancecheck__(self, wrapper: Any) -> bool:
        return self.test(wrapper)


def has_wrapper(env: Any, test: Callable[[gym.Wrapper], bool]) -> list[bool]:
    """Return, for each sub-env, whether one of its wrappers passes a test."""
    if is_vec_env(env):
        return env.env_is_wrapped(_Passing(test))
    return [any(map(test, wrappers.layers(env)[:-1]))]


def _ends_by(n_steps: int, wrapper: gym.Wrapper) -> bool:
    return (wrappers.time_limit(wrapper) or _LONGEST + 1) <= n_steps


def _may_change_anything(wrapper: gym.Wrapper) -> bool:
    return not wrappers.changes_nothing(wrapper)


def _may_change_rewards(wrapper: gym.Wrapper) -> bool:
    step = getattr(wrapper.step, "__func__", None)
    leaves_rewards = step in (gym.ObservationWrapper.step, gym.ActionWrapper.step)
    return not leaves_rewards and _may_change_anything(wrapper)


def _recodes_observations(wrapper: gym.Wrapper) -> bool:
    changes_space = wrapper.observation_space != wrapper.env.observation_space
    return changes_space or isinstance(wrapper, gym.ObservationWrapper)

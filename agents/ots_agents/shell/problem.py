"""What an agent may learn about an env without stepping it: spaces, horizon, declared structure."""

import sys
from typing import Any

import gymnasium as gym

from ots_agents.engine.learner import Problem
from ots_agents.shell.spaces import Codec
from ots_gym import checks
from ots_gym.env import Structure


def is_vec_env(env: Any) -> bool:
    """Return whether `env` is an SB3 VecEnv. If SB3 has not been imported, it cannot be."""
    module = sys.modules.get("stable_baselines3.common.vec_env")
    return module is not None and isinstance(env, module.VecEnv)


def as_env(env: Any) -> Any:
    """Return the env, VecEnv or None that a user's `env` argument stands for."""
    if isinstance(env, str):
        return gym.make(env)
    if isinstance(env, gym.vector.VectorEnv):
        raise TypeError(
            "gymnasium.vector envs are not supported: pass one env, or a Stable-Baselines3 VecEnv "
            "from make_vec_env"
        )
    if env is None or isinstance(env, gym.Env) or is_vec_env(env):
        return env
    raise TypeError(f"env must be a Gymnasium env, an env id, an SB3 VecEnv or None, got {env!r}")


def describe_problem(
    env: Any,
    observations: Codec,
    actions: Codec,
    horizon: int | None,
    stationary: bool | None,
    reward_range: tuple[float, float] | None,
    clocked: bool | None,
    bandit_only: bool,
) -> Problem:
    """Combine the user's arguments with what the env declares."""
    structure = declared_structure(env)
    if horizon is not None:
        horizon = checks.whole_number("horizon", horizon)
    if stationary not in (None, True, False):
        raise ValueError(f"stationary must be True, False or None, got {stationary!r}")
    steps = (
        1 if bandit_only else _horizon(horizon, structure, _attribute(env, "_max_episode_steps"))
    )
    n_states = observations.size
    if structure is not None and clocked is not False:
        n_states, clocked = structure.n_states, True
    elif clocked and n_states > 1:
        n_states, rest = divmod(n_states, steps + 1)
        if rest:
            raise ValueError(f"clocked=True needs (horizon + 1) * S observations, with {horizon=}")
    if stationary is None and structure is not None:
        stationary = structure.stationary
    declared = structure if structure and not _reshapes_rewards(env) else None
    guess = (declared and declared.reward_range) or (0.0, 1.0)
    return Problem(
        steps,
        n_states,
        actions.size,
        bool(clocked),
        None if stationary is None else bool(stationary),
        guess if reward_range is None else _checked_range(reward_range),
        strict_range=reward_range is not None,
        noise_scale=declared.noise_scale if declared and reward_range is None else None,
    )


def declared_structure(env: Any) -> Structure | None:
    """Return the structure of one of our envs, unless a wrapper has changed its observations."""
    structure = _attribute(env, "structure")
    if not isinstance(structure, Structure):
        return None
    inner = env.get_attr("unwrapped", 0)[0] if is_vec_env(env) else env.unwrapped
    return structure if env.observation_space == inner.observation_space else None


def _attribute(env: Any, name: str) -> Any:
    if is_vec_env(env):
        return env.get_attr(name, 0)[0] if env.has_attr(name) else None
    return env.get_wrapper_attr(name) if env is not None and env.has_wrapper_attr(name) else None


def _reshapes_rewards(env: Any) -> bool:
    if is_vec_env(env):
        return any(env.env_is_wrapped(gym.RewardWrapper))
    if isinstance(env, gym.Wrapper):
        return isinstance(env, gym.RewardWrapper) or _reshapes_rewards(env.env)
    return False


def _horizon(given: int | None, structure: Structure | None, time_limit: int | None) -> int:
    if structure is not None:
        if given is not None and given > structure.horizon:
            raise ValueError(
                f"horizon is {given}, but the env ends after {structure.horizon} steps"
            )
        return given or min(structure.horizon, time_limit or structure.horizon)
    if (horizon := given or time_limit) is None:
        raise ValueError("the env has no time limit: pass horizon=, the most steps in an episode")
    return int(horizon)


def _checked_range(reward_range: Any) -> tuple[float, float]:
    try:
        low, high = (checks.number("reward_range", bound) for bound in reward_range)
        if low < high:
            return low, high
    except (TypeError, ValueError):
        pass
    raise ValueError(f"reward_range must be finite (low, high), low < high, got {reward_range!r}")

"""Envs as Stable-Baselines3 sees them. Imported only when used."""

import copy
import time
from typing import Any

import gymnasium as gym
import numpy as np

from ots_agents.api.envs import vec_wrappers
from ots_agents.extras import needing

with needing("sb3", "get_env()"):
    from stable_baselines3.common.env_util import is_wrapped
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper


def monitored(env: gym.Env, always: bool) -> VecEnv:
    """Return `env` as a VecEnv, under a Monitor if it has none or `always`."""
    env = Monitor(env) if always or not is_wrapped(env, Monitor) else env
    return DummyVecEnv([lambda: env])


def with_time_limit(env: VecEnv, n_steps: int) -> VecEnv:
    """Return `env` with a time limit beneath its wrappers, so that they see each episode end.

    The wrappers are shallow copies, which share their logs and statistics with the user's.
    """
    limited: Any = VecTimeLimit(env.unwrapped, n_steps)
    for wrapper in reversed(vec_wrappers(env)):
        beneath, limited = limited, object.__new__(type(wrapper))
        vars(limited).update(vars(wrapper), venv=beneath)
    return limited


class VecTimeLimit(VecEnvWrapper):
    """Truncates each sub-env's episode after `n_steps`, and reports it as a Monitor would."""

    def __init__(self, venv: VecEnv, n_steps: int) -> None:
        super().__init__(venv)
        self._n_steps, self._start = n_steps, time.time()
        self.elapsed_steps, self._returns = np.zeros(self.num_envs, int), np.zeros(self.num_envs)

    def reset(self) -> Any:
        self.elapsed_steps[:] = self._returns[:] = 0
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        self.elapsed_steps += 1
        self._returns += rewards
        for i in np.flatnonzero((self.elapsed_steps >= self._n_steps) & ~dones).tolist():
            first, info = self.venv.env_method("reset", indices=i)[0]
            self.venv.reset_infos = [
                *self.venv.reset_infos[:i],
                info,
                *self.venv.reset_infos[i + 1 :],
            ]
            infos[i]["terminal_observation"] = _swap(observations, i, first)
            infos[i]["TimeLimit.truncated"] = dones[i] = True
            seconds = time.time() - self._start
            infos[i]["episode"] = {"r": self._returns[i], "l": self._n_steps, "t": seconds}
        self.elapsed_steps[dones] = self._returns[dones] = 0
        return observations, rewards, dones, infos


def _swap(batch: Any, index: int, observation: Any) -> Any:
    """Put an observation in a batch, and return the one that was there."""
    if isinstance(batch, dict):
        return {key: _swap(part, index, observation[key]) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_swap(part, index, observation[key]) for key, part in enumerate(batch))
    old, batch[index] = copy.copy(batch[index]), observation
    return old

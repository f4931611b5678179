"""Stable-Baselines3's callbacks and logger. Only this module imports SB3, and only when used."""

import sys
import time
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from ots_agents.engine.counts import EPISODES
from ots_agents.shell.drivers import EnvDriver

try:
    from stable_baselines3.common import callbacks, utils
    from stable_baselines3.common.env_util import unwrap_wrapper
    from stable_baselines3.common.logger import HumanOutputFormat, Logger
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import DummyVecEnv
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "callbacks, verbose=1, tensorboard_log and get_env() need Stable-Baselines3: "
        "install ots-gym with its `sb3` extra"
    ) from error

if TYPE_CHECKING:
    from ots_agents.shell.agent import Agent

ROLLOUT_STEPS = 2048  # as in PPO, so that `log_interval` and rollout callbacks keep their pace


def vec_env_of(driver: EnvDriver) -> Any:
    """Return the driver's env as a VecEnv, under a Monitor as SB3 would put it."""
    if driver.vec_env is None:
        env = driver.env if unwrap_wrapper(driver.env, Monitor) else Monitor(driver.env)
        driver.vec_env = DummyVecEnv([lambda: env])
        driver.mark()
    return driver.vec_env


def new_logger(
    verbose: int, folder: str | None = None, name: str = "", new_run: bool = True
) -> Any:
    """Return a logger that prints if `verbose`, and writes to TensorBoard if given a folder."""
    if folder is not None:
        return utils.configure_logger(verbose, str(folder), name, new_run)
    return Logger(None, [HumanOutputFormat(sys.stdout)] if verbose else [])


class Watcher:
    """Shows each step of one `learn` call to a callback, and writes the log."""

    def __init__(self, agent: "Agent", driver: EnvDriver, arguments: dict[str, Any]) -> None:
        self.agent, self.driver, self.callback = agent, driver, _as_callback(arguments["callback"])
        vec_env = vec_env_of(driver)
        self.env = driver.env if driver.env is vec_env else vec_env.envs[0]
        if self.env is not driver.env:  # our own Monitor may be joining in mid-episode
            self.env.needs_reset = False
        self.locals: dict[str, Any] = arguments | {
            "self": agent,
            "env": vec_env,
            "callback": self.callback,
        }
        self.n_steps, self.start = 0, (time.perf_counter(), agent.num_timesteps)

    def __enter__(self) -> "Watcher":
        self.agent._watcher = self
        self.callback.init_callback(self.agent)
        self.callback.on_training_start(self.locals, globals())
        return self

    def on_step(self) -> bool:
        """Report the step just taken, and return whether to go on."""
        agent, driver = self.agent, self.driver
        step = driver.step_locals(agent)
        agent.ep_info_buffer.extend(info["episode"] for info in step["infos"] if "episode" in info)
        driver.mark()
        if self.n_steps % ROLLOUT_STEPS == 0:
            self.callback.on_rollout_start()
        self.n_steps += 1
        self.callback.update_locals(step)
        go_on = bool(self.callback.on_step())
        if self.n_steps % ROLLOUT_STEPS == 0:
            self._end_rollout(self.n_steps // ROLLOUT_STEPS)
        if driver.was_disturbed(agent):
            warnings.warn(
                "a callback used the training env, so the episode under way was dropped: "
                "evaluate on a separate env",
                stacklevel=2,
            )
            driver.resume(agent, self.env)
        return go_on

    def __exit__(self, error_type: type | None, *_: Any) -> None:
        try:
            if error_type is None:
                if self.n_steps % ROLLOUT_STEPS:
                    self._end_rollout(0)
                self.callback.on_training_end()
        finally:
            self.agent._watcher = None

    def record_progress(self) -> None:
        """Record speed and totals, as SB3's algorithms do."""
        agent, (start_time, start_steps) = self.agent, self.start
        elapsed = time.perf_counter() - start_time
        if agent.ep_info_buffer:
            for key, name in (("r", "ep_rew_mean"), ("l", "ep_len_mean")):
                mean = np.mean([episode[key] for episode in agent.ep_info_buffer])
                agent.logger.record(f"rollout/{name}", float(mean))
        agent.logger.record("time/fps", int((agent.num_timesteps - start_steps) / elapsed))
        for name, value in (
            ("episodes", int(agent.stats.totals[EPISODES])),
            ("time_elapsed", int(elapsed)),
            ("total_timesteps", agent.num_timesteps),
        ):
            agent.logger.record(f"time/{name}", value, exclude="tensorboard")

    def _end_rollout(self, number: int) -> None:
        self.callback.on_rollout_end()
        if (interval := self.locals["log_interval"]) and number % interval == 0:
            self.agent.dump_logs()


def _as_callback(callback: Any) -> Any:
    if isinstance(callback, list | tuple):
        return callbacks.CallbackList([_as_callback(each) for each in callback])
    if isinstance(callback, callbacks.BaseCallback):
        return callback
    if callback is None or callable(callback):
        return callbacks.ConvertCallback(callback)
    raise TypeError(f"callback must be an SB3 callback, a function or a list, got {callback!r}")

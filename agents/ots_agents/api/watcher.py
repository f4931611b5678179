"""Stable-Baselines3's callbacks and logger. Imported only when used."""

import sys
import time
import warnings
from typing import Any

import numpy as np

from ots_agents.api.drivers import EnvDriver
from ots_agents.api.learner import Learner
from ots_agents.extras import needing

with needing("sb3", "a callback, verbose=1 or tensorboard_log"):
    from stable_baselines3.common import callbacks, utils
    from stable_baselines3.common.logger import HumanOutputFormat, Logger

ROLLOUT_STEPS = 2048  # as in PPO, so that `log_interval` and rollout callbacks keep their pace


def new_logger(
    verbose: int, folder: str | None = None, name: str = "", new_run: bool = True
) -> Any:
    """Return a logger that prints if `verbose`, and writes to TensorBoard if given a folder."""
    if folder is not None:
        return utils.configure_logger(verbose, str(folder), name, new_run)
    return Logger(None, [HumanOutputFormat(sys.stdout)] if verbose else [])


class Watcher:
    """Shows each step of one `learn` call to a callback, and writes the log.

    `model` is what callbacks see: anything with the attributes of an SB3 algorithm.
    """

    def __init__(
        self, model: Any, learner: Learner, driver: EnvDriver, arguments: dict[str, Any]
    ) -> None:
        self.model, self.learner, self.driver = model, learner, driver
        self.callback = _as_callback(arguments["callback"])
        self.locals = arguments | {"self": model, "env": driver.vec_env, "callback": self.callback}
        self.n_steps, self.start = 0, (time.perf_counter(), learner.n_steps)

    def on_start(self) -> None:
        """Report that training starts."""
        self.callback.init_callback(self.model)
        self.callback.on_training_start(self.locals, globals())

    def on_step(self) -> bool:
        """Report the step just taken, and return whether to go on."""
        step = self.driver.step_locals()
        if not self.model.capabilities.private:
            self._note_episodes(step["infos"])
        self.driver.mark()
        if self.n_steps % ROLLOUT_STEPS == 0:
            self.callback.on_rollout_start()
        self.n_steps += 1
        self.callback.update_locals(step)
        go_on = bool(self.callback.on_step())
        if self.n_steps % ROLLOUT_STEPS == 0:
            self._end_rollout(self.n_steps // ROLLOUT_STEPS)
        if self.driver.observations is not None and self.driver.was_disturbed():
            self.driver.observations = None
            warnings.warn(
                "a callback used the training env, so the episode under way was dropped: "
                "evaluate on a separate env",
                stacklevel=2,
            )
        return go_on

    def on_end(self) -> None:
        """Report that training has ended."""
        if self.n_steps % ROLLOUT_STEPS:
            self._end_rollout(0)
        elif self.model.capabilities.private and self.locals["log_interval"]:
            self.model.dump_logs()
        self.callback.on_training_end()

    def record_progress(self) -> None:
        """Record returns, speed and totals, as SB3's algorithms do."""
        model, (start_time, start_steps) = self.model, self.start
        elapsed, record = time.perf_counter() - start_time, model.logger.record
        if model.ep_info_buffer:
            for key, name in (("r", "ep_rew_mean"), ("l", "ep_len_mean")):
                mean = np.mean([episode[key] for episode in model.ep_info_buffer])
                record(f"rollout/{name}", float(mean))
        if model.ep_success_buffer:
            record("rollout/success_rate", float(np.mean(model.ep_success_buffer)))
        if not model.capabilities.private:  # short episodes take less time
            record("time/fps", int((self.learner.n_steps - start_steps) / elapsed))
            record("time/time_elapsed", int(elapsed), exclude="tensorboard")
        record("time/episodes", self.learner.n_episodes, exclude="tensorboard")
        record("time/total_timesteps", model.num_timesteps, exclude="tensorboard")

    def _note_episodes(self, infos: list[dict[str, Any]]) -> None:
        for info in infos:
            if "episode" in info:
                self.model.ep_info_buffer.append(info["episode"])
            if "terminal_observation" in info and info.get("is_success") is not None:
                self.model.ep_success_buffer.append(info["is_success"])

    def _end_rollout(self, number: int) -> None:
        self.callback.on_rollout_end()
        # When a private agent logged would show the lengths of episodes.
        if self.model.capabilities.private and number:
            return
        if (interval := self.locals["log_interval"]) and number % interval == 0:
            self.model.dump_logs()


def _as_callback(callback: Any) -> Any:
    if isinstance(callback, list | tuple):
        return callbacks.CallbackList([_as_callback(each) for each in callback])
    if isinstance(callback, callbacks.BaseCallback):
        return callback
    if callback is None or callable(callback):
        return callbacks.ConvertCallback(callback)
    raise TypeError(f"callback must be an SB3 callback, a function or a list, got {callback!r}")

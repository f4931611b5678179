"""Counts what happens in a run, notes it at each checkpoint, and ends the run."""

import math
import time
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from ots_agents.experiments.budget import Budget
from ots_agents.experiments.regret import longest_episode, references, regret_source


@dataclass
class Signal:
    """Tells runs on threads, which Ctrl-C does not reach, to give up."""

    cancelled: bool = False
    patience: float = math.inf  # seconds

    def check(self, seconds: float = 0.0) -> None:
        """Raise an error if a run that has taken this long should give up."""
        if self.cancelled:
            raise InterruptedError("the comparison was cancelled")
        if seconds > self.patience:
            raise OutOfPatience


class OutOfPatience(BaseException):
    """A run is long enough to be worth a thread of its own."""


class Finished(BaseException):
    """Stops a `learn` when the budget is spent. An `except Exception` in it lets this through."""


class Recorder(gym.Wrapper):
    """The env that an agent is given. A loop that goes around it reports through `finish`."""

    passes_everything_on = True

    def __init__(self, env: gym.Env, budget: Budget, signal: Signal) -> None:
        super().__init__(env)
        self.budget, self.signal = budget, signal
        self.n_steps = self.n_episodes = 0
        self._reward = self._reward_of_episodes = 0.0  # all that was paid; the part in ended ones
        self._under_way, self._source = False, regret_source(env)
        self._regret_before = self._regret()
        self._notes: list[tuple[int, int, float, float, float]] = []
        self.start_clock()

    @property
    def spent(self) -> int:
        """How much of the budget is gone."""
        return self.n_steps if self.budget.unit == "step" else self.n_episodes

    @property
    def next_checkpoint(self) -> int:
        """The value of `spent` at which the run is measured next."""
        return self.budget.checkpoints[len(self._notes)]

    @property
    def seconds(self) -> float:
        """This thread's CPU time since `start_clock`."""
        return time.thread_time() - self._start

    def start_clock(self) -> None:
        """Leave the time so far out of `seconds`."""
        self._start = time.thread_time()

    def reset(self, **arguments: Any) -> Any:
        """Start an episode. One that is abandoned counts as ended."""
        if self._under_way:
            self.advance(self.n_steps, self.n_episodes + 1, self._reward, under_way=False)
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        """Take a step and count it."""
        result = self.env.step(action)
        ended, reward = bool(result[2] or result[3]), self._reward + float(result[1])
        self.advance(self.n_steps + 1, self.n_episodes + ended, reward, under_way=not ended)
        return result

    def advance(self, n_steps: int, n_episodes: int, reward: float, under_way: bool) -> None:
        """Take the run's new totals, and raise `Finished` if they spend the budget."""
        self.signal.check(self.seconds if self.signal.patience < math.inf else 0.0)
        self.n_steps, self.n_episodes = n_steps, n_episodes
        self._reward, self._under_way = reward, under_way
        if not under_way:
            self._reward_of_episodes = reward
        if self.spent == self.next_checkpoint:
            regret = self._regret() - self._regret_before
            self._note(n_episodes, n_steps, regret, reward, self._reward_of_episodes)
        if self.spent == self.budget.total:
            raise Finished

    def finish(self, notes: np.ndarray) -> None:
        """Take the env's own notes of a whole run, and raise `Finished`."""
        for episodes, steps, regret, reward, of_episodes, *_ in notes.tolist():
            self._note(episodes, steps, regret, reward, of_episodes)
        self.n_episodes, self.n_steps, _, self._reward = notes[-1].item()[:4]
        raise Finished

    def measurements(self) -> dict[str, Any]:
        """Return what a finished run measured. See docs/formats.md."""
        if not math.isfinite(self._reward):
            raise ValueError(f"the env's rewards add up to {self._reward}")
        episodes, steps, regrets, per_episode, per_step = map(list, zip(*self._notes, strict=True))
        has_regret = self._source is not None
        endless = longest_episode(self.env) is None and (has_regret or not self.n_episodes)
        return {
            "budget": self.budget.unit,
            "episode": episodes,
            "step": steps,
            "regret": regrets if has_regret else None,
            "mean_return": per_step if endless else per_episode,
            "return_per": "step" if endless else "episode",
            "seconds": self.seconds,
            **references(self.env),
        }

    def _note(
        self, n_episodes: int, n_steps: int, regret: float, reward: float, of_episodes: float
    ) -> None:
        mean_return = of_episodes / n_episodes if n_episodes else reward
        self._notes.append((n_episodes, n_steps, regret, mean_return, reward / n_steps))

    def _regret(self) -> float:
        return 0.0 if self._source is None else self._source.cumulative_regret

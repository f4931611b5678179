"""What `Agent` needs from the object that learns."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from ots_agents.api.problem import Problem
from ots_agents.api.seeds import Seeds

Arrays = dict[str, np.ndarray]


class Learner(Protocol):
    """Chooses and learns. Observations come encoded, and actions are numbers from 0.

    A lane is one stream of episodes: each sub-env of a VecEnv has its own.
    """

    problem: Problem

    @property
    def n_steps(self) -> int:
        """Steps learned from, in all."""

    @property
    def n_episodes(self) -> int:
        """Episodes that have ended, in all."""

    def uniform(self) -> float:
        """Draw from [0, 1) with training's generator."""

    def seed(self, seeds: Seeds) -> None:
        """Draw from these streams from now on."""

    def restart(self, n_lanes: int) -> None:
        """Drop the episodes under way, and get ready for this many lanes."""

    def places(self, n_lanes: int) -> list[tuple[int, Any]] | None:
        """Return each lane's step and observation, or None if one is between episodes."""

    def act(self, lane: int, observation: Any, mask: Any = None, once: bool = False) -> int:
        """Return the action to train with. A mask is remembered, unless it holds only `once`."""

    def note_mask(self, lane: int, observation: Any, mask: np.ndarray) -> None:
        """Remember which actions are allowed at an observation."""

    def observe(
        self,
        lane: int,
        observation: Any,
        action: int,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
    ) -> None:
        """Learn from one transition, or raise and learn nothing."""

    def check_log(self, *columns: np.ndarray) -> None:
        """Raise if `observe` would refuse any row of these transitions."""

    def predict(
        self,
        observations: list[Any],
        state: Any,
        episode_start: Any,
        deterministic: bool,
        masks: Any,
    ) -> tuple[list[int], Any]:
        """Return an action for each observation, and the state to pass in next. Learn nothing."""

    def count_choices(
        self, observation: Any, step: int, n_samples: int, mask: Any, training: bool = False
    ) -> np.ndarray:
        """Return how often each action wins in `n_samples` draws: training's next, or others."""

    def can_fuse(self, env: Any) -> bool:
        """Return whether `run_fused` would do in `env` exactly what `act` and `observe` do."""

    def run_fused(self, env: Any, n_steps: int, last_episode: int) -> None:
        """Learn inside compiled code for at most `n_steps`, and leave the env in an episode."""

    def learned(self) -> Arrays:
        """Return what has been learned, in a form that does not depend on the layout in memory."""

    def set_learned(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take over arrays from `learned`, or raise an error that names one and change nothing."""

    def progress(self) -> Arrays:
        """Return what else it takes to go on exactly: generators, and the episodes under way."""

    def set_progress(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take over arrays from `progress`, or raise an error that names one."""

    def take_over(self, old: Problem, arrays: Arrays) -> None:
        """Go on from a learner for another env or fewer arms, or raise if that would lose data."""

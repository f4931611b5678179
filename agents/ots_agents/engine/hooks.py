"""What an algorithm supplies to the engine."""

from typing import Any, NamedTuple

import numpy as np

from ots_agents.engine.choice import best_action
from ots_agents.engine.counts import Counts
from ots_agents.engine.settings import Count


class Lane(NamedTuple):
    """The least that one stream of episodes keeps for itself: a generator."""

    rng: np.ndarray


class Move(NamedTuple):
    """A transition, with its reward on the stored scale."""

    step: int
    state: int
    action: int
    reward: float
    next_state: int
    ended: bool  # whether `next_state` is terminal


class Hooks:
    """The methods that an algorithm overrides.

    A class attribute with a default is a hyperparameter. One that is only annotated is a constant
    or a table that `setup` makes; tables are saved with the agent. Compiled hooks see both kinds
    on `self`, with None as 0, and cannot allocate.

    Each sub-env, and `predict`, has a lane of its own. Every hook but `update` must keep what
    it writes in the lane, or in scratch space from `prepare`: then `predict` cannot change the run.
    """

    stats: Counts
    n_episodes: Count | None = None

    _bandit_only = False
    _bounded_rewards = False  # whether the rule refuses Gaussian noise
    _noise_as_unit = False  # whether Gaussian rewards are measured in standard deviations
    _reads_by_pair = False  # whether it backs up a pair at a time, rather than a whole step
    _fixed_range = False  # whether it refuses to widen the reward range

    def setup(self) -> None:
        """Work out constants and allocate tables. Not compiled."""

    def prepare(self) -> None:
        """Fit scratch space to `stats`, which may have been replaced. Not compiled."""

    def new_lane(self, rng: np.ndarray) -> Any:
        """Return a named tuple of arrays, with at least the fields of `Lane`. Not compiled."""
        return Lane(rng)

    def widened(self, old: Counts) -> None:
        """Adapt tables after the reward scale has moved from that of `old`. Not compiled."""

    def draw(self, lane: Any) -> None:
        """Draw an episode's randomness."""

    def plan(self, lane: Any, step: int) -> None:
        """Plan the episode from `step` on."""

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        """Rate an action, for `choose`."""
        raise NotImplementedError

    def choose(self, lane: Any, step: int, state: int) -> int:
        """Return the action to play."""
        return best_action(self, lane, step, state)

    def outdated(self, lane: Any, step: int, state: int, action: int) -> bool:
        """Return whether to plan again rather than play `action`."""
        return False

    def update(self, lane: Any, move: Move) -> None:
        """Update tables. `stats` already counts the move."""

    def _run_length(self, reason: str) -> int:
        if self.n_episodes is None:
            name = type(self).__name__
            raise ValueError(f"{name} needs the run's length for {reason}: pass n_episodes=")
        return self.n_episodes

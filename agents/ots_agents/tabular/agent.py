"""The base class of agents that count visits: what users can look at, and the hooks to override."""

import dataclasses
import math
from typing import Any, ClassVar

import numpy as np

from ots_agents.api.problem import Problem
from ots_agents.api.settings import Count
from ots_agents.compiling.agent import CompiledAgent
from ots_agents.tabular import estimated_model, history
from ots_agents.tabular.choice import best_action
from ots_agents.tabular.counts import VISITS, Counts, by_state, record
from ots_agents.tabular.hooks import Lane, Move
from ots_agents.tabular.learner import TabularLearner


class TabularAgent(CompiledAgent):
    """The base class of agents that count visits to discrete states.

    A subclass states its algorithm by overriding methods, called hooks. By default it plays

        action = argmax over a of score(lane, step, state, a)

    with ties broken at random, and calls `update(lane, move)` after each transition. For an
    exploration rule alone, `MDPAgent` and `BanditAgent` are simpler.

    `setup` runs in Python and makes the tables. `score`, `update` and the like are compiled: they
    see only the attributes that the class declares, with None as 0, and cannot make arrays. A
    lane is one stream of episodes, with its own generator `lane.rng`. Each sub-env has one, and so
    has `predict`, which cannot change the run as long as only `update` writes to tables.

    Parameters
    ----------
    n_episodes : int
        The length of the run, for the rules whose formula has it.

    Examples
    --------
    >>> class Uniform(TabularAgent):
    ...     def score(self, lane, step, state, action):
    ...         return 0.0  # ties are broken at random
    >>> int(Uniform("MlpPolicy", "FrozenLake-v1", seed=0).learn(100).counts.sum())
    100
    """

    stats: Counts
    n_episodes: Count | None = None

    reads_by_pair: ClassVar[bool] = False  # whether it backs up a pair at a time, not a whole step
    finds_its_scale: ClassVar[bool] = False  # whether undeclared rewards may have any unit
    endless_hooks: ClassVar[dict[str, Any]] = {}  # replace this class's own if there is no horizon
    _learner: TabularLearner

    def __init_subclass__(cls, **capabilities: Any) -> None:
        if "plan" in vars(cls) and not cls.__module__.startswith("ots_agents."):
            capabilities.setdefault("endless", False)  # a plan is written for a horizon
        super().__init_subclass__(**capabilities)

    @property
    def counts(self) -> np.ndarray:
        """Visits of each pair: [H, S, A], or [1, S, A] while steps are pooled."""
        with self._turns:
            return by_state(self.stats, self.stats.sums[:, VISITS]).round().astype(np.int64)

    @property
    def transition_counts(self) -> np.ndarray:
        """A row (step, state, action, next state, count) for each transition seen.

        The step is 0 while steps are pooled. On a foreign env, next state S means termination.
        """
        with self._turns:
            return history.transitions(self.shown())

    @property
    def q_values(self) -> np.ndarray:
        """The estimated model's action values [H, S, A], or [S, A] if there is no horizon.

        Untried pairs get the least possible, and forbidden ones -inf.
        """
        with self._turns:
            q = estimated_model.solve(self.shown(), 1.0, keep_q=True)[0]
            return q[0] if self.stats.endless else q

    @property
    def greedy_policy(self) -> np.ndarray:
        """The best tried action [H, S], or [S], in the estimated model; ties go to the first."""
        with self._turns:
            policy = self._learner.greedy_policy()
            return policy[0] if self.stats.endless else policy

    @property
    def horizon(self) -> Any:
        """The steps that the agent plans for: infinite for a discounted or an average reward."""
        stats = self.stats  # known before the learner is, so `setup` can read it
        return math.inf if stats.endless else stats.horizon

    @property
    def stationary(self) -> bool:
        """Whether counts are pooled over steps at present."""
        return self.stats.pooled

    # Hooks that run in Python

    def prepare(self) -> None:
        """Fit scratch space to `stats`, which may have been replaced."""

    def new_lane(self, rng: np.ndarray) -> Any:
        """Return a named tuple of arrays, with at least the fields of `Lane`."""
        return Lane(rng)

    def widened(self, old: Counts) -> None:
        """Adapt tables after the reward scale has moved from that of `old`."""

    def shown(self) -> Counts:
        """Return the counts from which values and the greedy policy may be worked out."""
        return self.stats

    def counts_by_step(self) -> bool:
        """Return whether the algorithm keeps steps apart even where the env would let it pool."""
        return False

    def run_length(self, reason: str) -> int:
        """Return `n_episodes`, or raise an error that gives the reason for needing it."""
        if self.n_episodes is None:
            name = type(self).__name__
            raise ValueError(f"{name} needs the run's length for {reason}: pass n_episodes=")
        return self.n_episodes

    # Hooks that are compiled

    def draw(self, lane: Any) -> None:
        """Draw an episode's randomness."""

    def begin_episode(self, lane: Any) -> None:
        """Set `PerLane` attributes. It follows `draw`, and the library's agents leave it free."""

    def plan(self, lane: Any, step: int) -> None:
        """Plan the episode from `step` on."""

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        """Rate an action, for `choose`."""
        raise NotImplementedError("a subclass of TabularAgent must define score or choose")

    def choose(self, lane: Any, step: int, state: int) -> int:
        """Return the action to play."""
        return best_action(self, lane, step, state)

    def outdated(self, lane: Any, step: int, state: int, action: int) -> bool:
        """Return whether to plan again rather than play `action`."""
        return False

    def count_move(
        self, step: int, state: int, action: int, reward: float, next_state: int, ended: bool
    ) -> bool:
        """Add a transition to `stats`, or return False if they need more room or a wider scale."""
        return record(self.stats, step, state, action, reward, next_state, ended)

    def update(self, lane: Any, move: Move) -> None:
        """Update tables. `stats` already counts the move."""

    def _new_learner(self, problem: Problem) -> TabularLearner:
        return TabularLearner(self, problem, self._seeds)

    def _constrain(self, problem: Problem) -> Problem:
        if problem.endless and getattr(self, "constants", None) == "theory":
            raise ValueError('constants="theory" needs a finite horizon and gamma=1')
        if self.counts_by_step() and self._given.stationary is None:
            problem = dataclasses.replace(problem, stationary=False)
        if self.capabilities.private:  # a range that widened would depend on the data
            problem = dataclasses.replace(problem, strict_range=True)
        return problem

"""Index policies: play each arm once, then the arm that a rule rates highest."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.api.bandit import Bandit
from ots_agents.api.problem import Problem
from ots_agents.tabular.agent import TabularAgent
from ots_agents.tabular.counts import EPISODES, Counts
from ots_agents.tabular.noise import Noise, advance, new_noise
from ots_agents.tabular.pair import Outlook, Pair, describe
from ots_gym.jit.compiled import kernel
from ots_gym.jit.interpreted import INTERPRETED

_NOTHING = float32(-0.0)  # adding it compiles to no instruction


class NoisyLane(NamedTuple):
    """A lane with a normal for each arm."""

    rng: np.ndarray
    noise: Noise


class BanditAgent(Bandit, TabularAgent, observations="none"):
    """The base class of bandit agents that rate each arm. A subclass writes `rule`.

    It plays each arm once, and then in each round

        arm = argmax over arms of rule(pair)

    with ties broken at random. `pair` holds one arm's statistics; see `Pair`.

    A class attribute with a default becomes a keyword of the constructor. The other parameters
    are those of `Agent` and `TabularAgent`.

    Examples
    --------
    >>> class LeastPlayed(BanditAgent):
    ...     def rule(self, pair):
    ...         return -pair.visits
    >>> LeastPlayed("MlpPolicy", "OTS/Bandit5-v0", seed=0).learn(10).counts.ravel().tolist()
    [2, 2, 2, 2, 2]
    """

    def _constrain(self, problem: Problem) -> Problem:
        # Any episode is a run of rounds to a bandit agent, so the horizon is only the env's.
        return super()._constrain(dataclasses.replace(problem, horizon=1))

    def rule(self, pair: Pair) -> Any:
        """Return the index of an arm that has been played."""
        raise NotImplementedError("a subclass of BanditAgent must define rule(self, pair)")

    def sample_indices(self, n_samples: int = 2000) -> np.ndarray:
        """Return draws [sample, arm] of the indices, in the env's units. Untried arms get inf."""
        with self._turns:
            stored = self.as_reward(self._learner.sample_scores(n_samples))
            return self.stats.low + self.stats.width * stored

    def as_reward(self, scores: np.ndarray) -> np.ndarray:
        """Return scores on the stored scale of rewards. It runs in Python."""
        return scores

    def new_lane(self, rng: np.ndarray) -> Any:
        return NoisyLane(rng, new_noise(1, self.stats.n_actions))

    def draw(self, lane: Any) -> None:
        advance(lane.noise, lane.rng)

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        pair = self.arm(action, lane.noise.draws[lane.noise.current[0], 0, action])
        # Rating untried arms too saves a branch, but Python would raise at log(0).
        index = float32(0) if INTERPRETED and not pair.shrink else float32(self.rule(pair))
        return index if pair.shrink > 0 else float32(math.inf)

    def arm(self, action: int, z: Any) -> Pair:
        """Return the statistics of an arm."""
        outlook = round_outlook(self.stats)
        return describe(self.stats, outlook, action, _NOTHING, _NOTHING, z, float32(math.inf))


@kernel
def round_outlook(stats: Counts) -> Outlook:
    """Describe a round as the last step of an episode."""
    episode = float(stats.totals[EPISODES] + 1)
    return Outlook(uint64(0), float32(1), episode, _NOTHING, _NOTHING, _NOTHING, _NOTHING)

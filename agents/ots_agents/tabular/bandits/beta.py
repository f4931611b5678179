"""Thompson sampling with Beta posteriors."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.api.settings import Positive, Table, Tally
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.counts import REWARD_SUM, STEPS, VISITS, Counts, vectors
from ots_agents.tabular.gamma import normals_to_gammas
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.noise import Noise, advance, new_noise
from ots_gym.jit.sampling import uniform


class BetaLane(NamedTuple):
    """A lane with two Gamma draws for each arm: those of all successes, then of all failures."""

    rng: np.ndarray
    noise: Noise  # normals, which become Gammas as their turn comes
    shapes: np.ndarray


class BetaAgent(BanditAgent, bounded_rewards=True):
    """Plays the arm with the highest draw from Beta(1 + successes, 1 + failures)."""

    def evidence(self, action: int) -> tuple[Any, Any]:
        """Return an arm's successes and failures. A reward r counts as r and 1 - r of each."""
        successes = self.stats.sums[0, REWARD_SUM, action]
        return successes, self.stats.sums[0, VISITS, action] - successes

    def new_lane(self, rng: np.ndarray) -> Any:
        size = 2 * self.stats.n_actions
        return BetaLane(rng, new_noise(1, size), vectors(size))

    def draw(self, lane: Any) -> None:
        n_arms = self.stats.n_actions
        for action in range(n_arms):
            successes, failures = self.evidence(action)
            lane.shapes[action], lane.shapes[uint64(n_arms + action)] = 1 + successes, 1 + failures
        advance(lane.noise, lane.rng)
        normals_to_gammas(lane.rng, lane.shapes, lane.noise.draws[lane.noise.current[0], 0])

    def sample(self, lane: Any, action: int) -> Any:
        """Return an arm's draw as odds, which keep their precision near 1 as well."""
        gammas = lane.noise.draws[lane.noise.current[0], 0]
        return gammas[action] / gammas[uint64(self.stats.n_actions + action)]


class BetaTS(BetaAgent, with_states="PSRL"):
    """Thompson sampling with Beta(1, 1) priors.

    `optimistic=True` raises each draw to the posterior mean: Chapelle and Li's O-TS.

    References
    ----------
    Chapelle and Li (2011), "An Empirical Evaluation of Thompson Sampling".
    """

    optimistic: bool = False

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        if not self.optimistic:
            return self.sample(lane, action)
        successes, failures = self.evidence(action)
        return max(self.sample(lane, action), float32((1 + successes) / (1 + failures)))


class LazyDPTS(BetaAgent, private=True):
    """Differentially private Thompson sampling that uses each reward once.

    An arm's rewards form blocks of size 1, 2, 4, ... With m the size of the last full one,

        u = clip((block sum + Laplace(1 / epsilon)) / m + 3 log2(t) / (epsilon m), 0, 1)
        index ~ Beta(u m + 1, (1 - u) m + 1)

    The paper proves that the arms played are `epsilon`-DP with respect to one round's reward.
    `q_values` and the greedy policy come from the noisy blocks too, and no rewards are logged. A
    saved file and `get_parameters` hold raw sums, and the generator is not cryptographic. The
    reward range never widens, since that would depend on the data.

    References
    ----------
    Hu and Hegde (2022), "Near-Optimal Thompson Sampling-based Algorithms for Differentially
    Private Stochastic Bandits", UAI.
    """

    epsilon: Positive = 1.0
    open_sums: Table  # of the block that is filling
    noisy_sums: Table  # of the last full block
    block_sizes: Tally

    def setup(self) -> None:
        self.open_sums, self.noisy_sums, self.block_sizes = np.zeros((3, self.stats.n_actions))

    def shown(self) -> Counts:
        sums = np.zeros_like(self.stats.sums)
        sums[0, VISITS, : self.stats.n_actions] = self.block_sizes
        sums[0, REWARD_SUM, : self.stats.n_actions] = self.noisy_sums.clip(0, self.block_sizes)
        return self.stats._replace(sums=sums)

    def evidence(self, action: int) -> tuple[Any, Any]:
        size, shift = self.block_sizes[action], 3 * math.log2(self.stats.totals[STEPS] + 1)
        successes = min(max(self.noisy_sums[action] + shift / self.epsilon, 0.0), size)
        return successes, size - successes

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        return self.sample(lane, action) if self.block_sizes[action] else float32(math.inf)

    def update(self, lane: Any, move: Move) -> None:
        arm = move.action
        self.open_sums[arm] += move.reward
        size = max(2 * self.block_sizes[arm], 1)
        if self.stats.sums[0, VISITS, arm] == 2 * size - 1:
            laplace = math.log((1 - uniform(lane.rng)) / (1 - uniform(lane.rng)))
            self.noisy_sums[arm] = self.open_sums[arm] + laplace / self.epsilon
            self.open_sums[arm], self.block_sizes[arm] = 0, size

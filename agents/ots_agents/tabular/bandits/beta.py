"""Thompson sampling with Beta posteriors."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.api.settings import HalfLife, Positive, Switch, Table, Tally
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.bandits.forgetting import forget, retention
from ots_agents.tabular.counts import REWARD_SUM, STEPS, VISITS, Counts, successes_of, vectors
from ots_agents.tabular.gamma import normals_to_gammas
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.masks import is_forbidden
from ots_agents.tabular.noise import Noise, advance, new_noise
from ots_gym.jit.sampling import uniform

PriorCount = Annotated[float, 0.05, 1e12]  # a Gamma of a smaller shape often underflows
_TINY = float32(1e-37)  # in case both Gammas do


class BetaLane(NamedTuple):
    """A lane with two Gamma draws for each arm, whose ratio gives the odds of a Beta draw."""

    rng: np.ndarray
    noise: Noise  # normals, which become Gammas as their turn comes
    shapes: np.ndarray


class BetaAgent(BanditAgent, bounded_rewards=True):
    """Plays the arm with the highest draw from Beta(1 + successes, 1 + failures)."""

    def evidence(self, action: int) -> tuple[Any, Any]:
        """Return an arm's successes and failures. A reward r counts as r and 1 - r of each."""
        successes = successes_of(self.stats, uint64(0), action)
        return successes, self.stats.sums[0, VISITS, action] - successes

    def posterior(self, action: int) -> tuple[Any, Any]:
        """Return the two parameters of an arm's Beta distribution."""
        successes, failures = self.evidence(action)
        return 1 + successes, 1 + failures

    def new_lane(self, rng: np.ndarray) -> Any:
        size = 2 * self.stats.n_actions
        return BetaLane(rng, new_noise(1, size), vectors(size))

    def draw(self, lane: Any) -> None:
        n_arms = self.stats.n_actions
        for action in range(n_arms):
            lane.shapes[action], lane.shapes[uint64(n_arms + action)] = self.posterior(action)
        advance(lane.noise, lane.rng)
        normals_to_gammas(lane.rng, lane.shapes, lane.noise.draws[lane.noise.current[0], 0])

    def as_reward(self, scores: np.ndarray) -> np.ndarray:
        return 1 - 1 / (1 + scores)

    def sample(self, lane: Any, action: int) -> Any:
        """Return an arm's draw as odds, which keep their precision near 1 as well."""
        gammas = lane.noise.draws[lane.noise.current[0], 0]
        return (gammas[action] + _TINY) / (gammas[uint64(self.stats.n_actions + action)] + _TINY)


class BetaTS(BetaAgent, with_states="PSRL"):
    """Thompson sampling for bandits with bounded rewards.

        index ~ Beta(a + successes, b + failures)

    Each round it draws an index for each arm, and plays the highest. A reward r, scaled to [0, 1],
    counts as r successes and 1 - r failures.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    optimistic : bool, default False
        Whether a draw below the posterior mean is raised to it, as in Chapelle and Li's O-TS.
    prior : (a, b), default (1.0, 1.0)
        The successes and failures that each arm starts with, from 0.05: say (1, 99) for clicks.
    half_life : float or None, default None
        The number of later rounds after which a round counts half. None forgets nothing.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Chapelle and Li (2011), "An Empirical Evaluation of Thompson Sampling".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import BetaTS
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = BetaTS("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    optimistic: bool = False
    prior: tuple[PriorCount, PriorCount] = (1.0, 1.0)
    half_life: HalfLife | None = None
    forgets: Switch
    retention: float

    def setup(self) -> None:
        self.forgets, self.retention = self.half_life is not None, retention(self.half_life)

    def posterior(self, action: int) -> tuple[Any, Any]:
        successes, failures = self.evidence(action)
        return self.prior[0] + successes, self.prior[1] + failures

    def update(self, lane: Any, move: Move) -> None:
        if self.forgets:
            forget(self.stats, self.retention)

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        if not self.optimistic:
            return self.sample(lane, action)
        a, b = self.posterior(action)
        return max(self.sample(lane, action), float32(a / b))


class TSUCB(BetaAgent, has_index=False, with_states="PSRL"):
    """TS-UCB: play the arm that is fewest standard errors below a guess at the best mean.

        f = the highest of one draw from Beta(1 + successes, 1 + failures) for each arm
        arm = argmin over arms of sqrt(n) * (f - mean)

    `mean` averages an arm's n rewards, scaled to [0, 1]. Each arm is played once first. The paper
    may average f over several draws; this takes one.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Baek and Farias (2023), "TS-UCB: Improving on Thompson Sampling With Little to No Additional
    Computation".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import TSUCB
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.2, 0.8])
    >>> TSUCB("MlpPolicy", env, seed=0).learn(1000).counts.argmax().item()
    1
    """

    def plan(self, lane: Any, step: int) -> None:
        odds = float32(0)
        for action in range(self.stats.n_actions):
            if not is_forbidden(self.stats, 0, 0, action):
                odds = max(odds, self.sample(lane, action))
        lane.shapes[0] = odds / (1 + odds)  # the draw has used the shapes up

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        arm = self.arm(action, float32(0))
        return (arm.mean - lane.shapes[0]) / arm.shrink if arm.shrink > 0 else float32(math.inf)


class LazyDPTS(BetaAgent, private=True):
    """Differentially private Thompson sampling for bandits, which uses each reward once.

        u = clip((block sum + Laplace(1 / epsilon)) / m + 3 log2(t) / (epsilon m), 0, 1)
        index ~ Beta(u m + 1, (1 - u) m + 1)

    In round t it plays the arm with the highest index. An arm's rewards are gathered in blocks of
    size 1, 2, 4, ..., and only the last full block, of size m, is used.

    The paper proves that the arms played are `epsilon`-DP with respect to one round's reward.
    `q_values` and the greedy policy come from the noisy blocks too, and no rewards are logged. A
    saved file and `get_parameters` hold raw sums, and the generator is not cryptographic. The
    reward range never widens, since that would depend on the data.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    epsilon : float, default 1.0
        The privacy budget. Smaller values are more private, and learn more slowly.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Hu and Hegde (2022), "Near-Optimal Thompson Sampling-based Algorithms for Differentially
    Private Stochastic Bandits", UAI.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import LazyDPTS
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = LazyDPTS("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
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

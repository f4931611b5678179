"""Index policies built on the Kullback-Leibler divergence between Bernoulli distributions."""

import math
from typing import Any, NamedTuple

import numpy as np

from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.counts import REWARD_MEAN
from ots_agents.tabular.masks import is_forbidden
from ots_gym.jit.compiled import kernel

_TOLERANCE = 1e-7


@kernel
def kl(p: float, q: float) -> float:
    """Return p ln(p / q) + (1 - p) ln((1 - p) / (1 - q))."""
    heads = p * math.log(p / q) if p > 0 else 0.0
    return heads + ((1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0)


@kernel
def kl_upper_bound(p: float, budget: float) -> float:
    """Return the largest q with kl(p, q) <= budget.

    kl is convex in q, so Newton's method falls to the root from any start above it.
    """
    if p >= 1 or budget <= 0:
        return p
    q = p + min(math.sqrt(budget / 2), budget + math.sqrt(budget * (budget + 2 * p)))
    if q > 0.99:  # kl has a pole at 1; this bound uses p ln(p / q) >= p - 1
        q = min(q, 1 - (1 - p) * math.exp(-1 - budget / (1 - p)))
    while q < 1:
        change = (kl(p, q) - budget) * q * (1 - q) / (q - p)
        q -= change
        if not change > _TOLERANCE * min(1.0, 1e4 * (1 - q)):
            break
    return q


@kernel
def _as_chance(mean: Any) -> Any:
    return min(max(np.float64(mean), 0.0), 1.0)  # a penalty lies below 0


class LeaderLane(NamedTuple):
    """A lane that notes the mean to measure this round's arms against."""

    rng: np.ndarray
    best_mean: np.ndarray


class KLUCB(BanditAgent, bounded_rewards=True, with_states="UCBVI"):
    """KL-UCB for bandits: rate each arm by the largest mean that its rewards make plausible.

        index = the largest q with n kl(mean, q) <= ln t
        kl(p, q) = p ln(p / q) + (1 - p) ln((1 - p) / (1 - q))

    Each arm is played once, and then the one with the highest index. `mean` averages the arm's n
    rewards, scaled to [0, 1], and t is the round.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Garivier and Cappé (2011), "The KL-UCB Algorithm for Bounded Stochastic Bandits and Beyond".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import KLUCB
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = KLUCB("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    def new_lane(self, rng: np.ndarray) -> Any:
        return LeaderLane(rng, np.zeros(1))

    def draw(self, lane: Any) -> None:
        lane.best_mean[0] = 0

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        arm, best = self.arm(action, 0.0), lane.best_mean[0]
        if arm.visits == 0:
            return math.inf
        mean, budget = _as_chance(arm.mean), math.log(arm.episode) / arm.visits
        if mean < best and kl(mean, best) > budget:  # beaten already, so its q is not needed
            return -math.inf
        bound = kl_upper_bound(mean, budget)
        lane.best_mean[0] = max(best, bound - 10 * _TOLERANCE)  # so that a tie is not skipped
        return bound


class IMED(BanditAgent, has_index=False, bounded_rewards=True):
    """Indexed minimum empirical divergence: play the arm with the least evidence against it.

        evidence = n kl(mean, best mean) + ln n
        kl(p, q) = p ln(p / q) + (1 - p) ln((1 - p) / (1 - q))

    Each arm is played once first. `mean` averages the arm's n rewards, scaled to [0, 1], and `best
    mean` is the highest of any arm.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Honda and Takemura (2015), "Non-Asymptotic Analysis of a New Bandit Algorithm for Semi-Bounded
    Rewards". This is its Bernoulli form, which holds for any reward in [0, 1].

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import IMED
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = IMED("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    def new_lane(self, rng: np.ndarray) -> Any:
        return LeaderLane(rng, np.zeros(1))

    def draw(self, lane: Any) -> None:
        best = 0.0
        for action in range(self.stats.n_actions):
            if not is_forbidden(self.stats, 0, 0, action):
                best = max(best, _as_chance(self.stats.estimates[0, REWARD_MEAN, action]))
        lane.best_mean[0] = best

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        arm, best = self.arm(action, 0.0), lane.best_mean[0]
        if arm.visits == 0:
            return math.inf
        mean = _as_chance(arm.mean)
        divergence = kl(mean, best) if mean < best else 0.0
        return -arm.visits * divergence - math.log(arm.visits)

"""The Gittins index of an arm that pays 0 or 1."""

import functools
import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from ots_agents.api.settings import Scratch, checked_settings
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.counts import VISITS, successes_of
from ots_agents.tabular.hooks import Move
from ots_gym import checks
from ots_gym.jit.compiled import entry_point, kernel

_TABLED_PULLS = 128
_N_PRICES = 2048


class Gittins(BanditAgent, bounded_rewards=True):
    """The Bayes-optimal bandit policy for discounted rewards, under Beta(1, 1) priors.

        index = max over stopping times T of E[sum_{t<T} gamma^t r_t] / E[sum_{t<T} gamma^t]

    It plays the arm with the highest index: the sure reward a round that is worth as much as being
    free to try the arm. Indices are exact to about 1e-4 for an arm's first 128 pulls, and then
    follow Whittle's approximation. Discounting makes it stop exploring, so its regret is linear.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    gamma : float, default 0.99
        The discount, at most 0.999. Larger values explore for longer.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Gittins (1979), "Bandit Processes and Dynamic Allocation Indices".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import Gittins
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = Gittins("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    gamma: Annotated[float, 1e-12, 0.999] = 0.99
    table: Scratch
    indices: Scratch

    def setup(self) -> None:
        self.prepare()

    def prepare(self) -> None:
        self.table, self.indices = _table(self.gamma).copy(), np.zeros(self.stats.n_actions)
        for action in range(self.stats.n_actions):
            self.refresh(action)

    def draw(self, lane: Any) -> None:
        pass

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        return self.indices[action]

    def update(self, lane: Any, move: Move) -> None:
        self.refresh(move.action)

    def refresh(self, action: int) -> None:
        """Look up an arm's index."""
        pulls = self.stats.sums[0, VISITS, action]
        successes = successes_of(self.stats, np.uint64(0), action)
        self.indices[action] = _look_up(self.table, self.gamma, int(pulls), successes)


def gittins_index(a: int, b: int, gamma: float) -> float:
    """Return the Gittins index of an arm that pays 0 or 1, and has a Beta(a, b) posterior.

        index = max over stopping times T of E[sum_{t<T} gamma^t r_t] / E[sum_{t<T} gamma^t]

    It is the sure reward a round that is worth as much as being free to try the arm.

    Parameters
    ----------
    a, b : int
        1 + the successes, and 1 + the failures.
    gamma : float
        The discount, at most 0.999.

    Examples
    --------
    >>> from ots_agents import gittins_index
    >>> round(gittins_index(1, 1, gamma=0.9), 2)  # an untried arm is worth more than its mean, 0.5
    0.7
    """
    a, b = checks.whole_number("a", a), checks.whole_number("b", b)
    gamma = checked_settings(Gittins, {"gamma": gamma})["gamma"]
    return float(_look_up(_table(gamma), gamma, a + b - 2, a - 1))


@kernel
def _look_up(table: np.ndarray, gamma: float, pulls: int, successes: float) -> float:
    if pulls < len(table):
        whole = min(max(int(successes), 0), pulls)
        part = successes - whole
        return (1 - part) * table[pulls, whole] + part * table[pulls, min(whole + 1, pulls)]
    size = pulls + 2
    mean = (successes + 1) / size
    variance = mean * (1 - mean)
    spread = size * math.sqrt((1 / size - 2 * math.log(gamma)) * variance)
    return mean + variance / (spread + mean - 0.5)


@functools.cache
def _table(gamma: float) -> np.ndarray:
    """Return the indices [pulls, successes]."""
    table, advantages = np.zeros((2, _TABLED_PULLS + 1, _TABLED_PULLS + 1))
    depth = _TABLED_PULLS + min(math.ceil(4 / (1 - gamma)), 2000)
    arguments = gamma, table, advantages, np.zeros((2, depth + 1))
    entry_point(_calibrate, *arguments, sources=(Path(__file__),))(*arguments)
    return table


def _calibrate(gamma: float, table: np.ndarray, advantages: np.ndarray, rows: np.ndarray) -> None:
    """Fill `table`: raise a sure reward by steps, and note where it first beats each arm."""
    depth = rows.shape[1] - 1
    for rung in range(_N_PRICES + 1):
        price = rung / _N_PRICES
        for wins in range(depth + 1):  # values are relative to taking `price` for ever
            rows[depth % 2, wins] = ((wins + 1) / (depth + 2) - price) / (1 - gamma)
        for pulls in range(depth - 1, -1, -1):
            now, later, share = rows[pulls % 2], rows[(pulls + 1) % 2], 1 / (pulls + 2)
            for wins in range(pulls + 1):
                mean = (wins + 1) * share
                ahead = mean * max(later[wins + 1], 0.0) + (1 - mean) * max(later[wins], 0.0)
                now[wins] = mean - price + gamma * ahead
            for wins in range(pulls + 1 if pulls < len(table) else 0):
                before = advantages[pulls, wins]
                if before > 0 >= now[wins]:
                    table[pulls, wins] = price + now[wins] / (before - now[wins]) / _N_PRICES
                advantages[pulls, wins] = now[wins]

"""The Gittins index of a coin."""

import functools
import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from ots_agents.api.settings import Scratch, checked_settings
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.counts import REWARD_SUM, VISITS
from ots_agents.tabular.hooks import Move
from ots_gym import checks
from ots_gym.jit.compiled import entry_point, kernel

_TABLED_PULLS = 128
_N_PRICES = 2048


class Gittins(BanditAgent, bounded_rewards=True):
    """The Bayes-optimal policy for rewards discounted by `gamma`, under Beta(1, 1) priors.

    Indices are exact to about 1e-4 for an arm's first 128 pulls, and then follow Whittle's
    approximation. Discounting makes it stop exploring, so its regret is linear.

    References
    ----------
    Gittins (1979), "Bandit Processes and Dynamic Allocation Indices".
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
        pulls, successes = (
            self.stats.sums[0, VISITS, action],
            self.stats.sums[0, REWARD_SUM, action],
        )
        self.indices[action] = _look_up(self.table, self.gamma, int(pulls), successes)


def gittins_index(a: int, b: int, gamma: float) -> float:
    """Return the index of a coin with a Beta(a, b) posterior: the sure reward that it is worth."""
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
    """Raise a sure reward by steps, and note where each posterior stops being worth a pull."""
    depth = rows.shape[1] - 1
    for rung in range(_N_PRICES + 1):
        price = rung / _N_PRICES
        for wins in range(depth + 1):  # values are measured above retiring on the price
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

"""Optimistic Thompson Sampling for bandits whose noise fits itself to the data.

The rule is this project's own and has no proved bound; its constants were found by experiment.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from ots_agents.api.settings import NonNegative, Switch
from ots_agents.tabular.bandits.base import BanditAgent
from ots_agents.tabular.counts import REWARD_SUM, STEPS, vectors
from ots_agents.tabular.noise import Noise, new_noise
from ots_agents.tabular.pair import Pair
from ots_gym.jit.compiled import kernel
from ots_gym.jit.sampling import log32

_TINY = float32(1e-15)  # keeps 0 / 0 and ln 0 away


class RatedLane(NamedTuple):
    """A lane with a normal and an index for each arm."""

    rng: np.ndarray
    noise: Noise
    indices: np.ndarray


class AdaptiveOTS(BanditAgent, with_states="AdaptiveOTSMDP"):
    """A draw over a floor, both measured in the evidence that it takes to pass over an arm.

    The leader has the best mean, and N pulls. Against an arm with n pulls the evidence is
    n kl(its mean, the leader's), of which, for a standard normal z, it is allowed

        allowance = max(z^2 / 2 - 5.2, min(pace, limit))
        pace = 1.25 ln(N / (1.5 n + 25))
        limit = max(ln(1 + patience / (n + 2)), 4.6 - credit)

    The arm with most to spare is played, or the leader if none has any. `scale` multiplies the
    allowance. `weigh` gives the evidence and the credit.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the allowance. Larger values explore more.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import AdaptiveOTS
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.9])
    >>> model = AdaptiveOTS("MlpPolicy", env, seed=0).learn(500)
    >>> model.greedy_policy.item()  # the arm that it has found best
    1
    """

    scale: NonNegative = 1.0
    gaussian: Switch

    def setup(self) -> None:
        self.gaussian = self.stats.slack > 0

    def new_lane(self, rng: np.ndarray) -> Any:
        n_padded = self.stats.sums.shape[2]
        return RatedLane(rng, new_noise(1, n_padded), vectors(n_padded))

    def plan(self, lane: Any, step: int) -> None:
        # In a loop of its own the rule vectorises, which it cannot do inside the argmax.
        z, leader = lane.noise.draws[lane.noise.current[0], 0], self.leader()
        pulls, patience = float32(leader.visits), float32(self.patience(leader))
        for action in range(len(z)):
            pair = self.arm(action, z[action])
            evidence, credit = self.weigh(pair, leader.mean)
            n = float32(pair.visits)
            pace = float32(1.25) * log32(pulls / (float32(1.5) * n + float32(25)))
            limit = max(log32(float32(1) + patience / (n + float32(2))), float32(4.6) - credit)
            allowance = max(float32(0.5) * pair.z * pair.z - float32(5.2), min(pace, limit))
            leads = (pair.mean == leader.mean) & (n == pulls)
            spare = float32(0) if leads else float32(self.scale) * allowance - evidence
            lane.indices[action] = spare if pair.shrink > 0 else float32(math.inf)

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        return lane.indices[action]

    def leader(self) -> Pair:
        """Return the arm with the best mean, and of several the least played."""
        number, best, fewest = 0, float32(-math.inf), math.inf
        for action in range(self.stats.n_actions):
            arm = self.arm(action, float32(0))
            if arm.mean > best or (arm.mean == best and arm.visits < fewest):
                number, best, fewest = action, arm.mean, arm.visits
        return self.arm(number, float32(0))

    def weigh(self, pair: Pair, target: Any) -> tuple[Any, Any]:
        """Return the evidence that an arm's mean is below `target`, and its successes' credit.

        As in Bennett's inequality, the arm is read as the coin with its mean and variance whose
        heads pay 1. If heads have chance p, and would need q to reach the target,

            credit = n p ln(q / p),  evidence = n (1 - p) ln((1 - p) / (1 - q)) - credit

        With Gaussian noise of a declared size, the evidence is n gap^2 / 2.
        """
        n, gap = float32(pair.visits), target - pair.mean
        if self.gaussian:
            return n * gap * gap * float32(0.5), float32(math.inf)
        headroom = max(float32(1) - pair.mean, _TINY)
        share = float32(1) / (pair.variance + headroom * headroom)
        heads, tails = pair.variance * share, headroom * headroom * share
        credit = n * heads * log1p(tails * gap / (headroom * heads + _TINY))
        return n * tails * log1p(gap / max(float32(1) - target, _TINY)) - credit, credit

    def patience(self, leader: Pair) -> float:
        """Return about how many pulls an arm gets that cannot be told from the leader.

            patience = 4.2 max(N, 100,000) / (K + 20) * min(40 odds, 1 + odds / 5) * crowding
            crowding = min(1, 1.25 wins / (wins + min(shortfall, 40)))^8

        For the leader's mean m, odds = (1 - m) / m. The other K - 1 arms have paid `shortfall`
        less than m a pull, and `wins` is what they have paid, plus 5 + 12 m: a leader far above
        them all is unlikely to hide a better arm. Gaussian noise drops the last two factors.
        """
        stats, mean = self.stats, float(max(leader.mean, _TINY))
        usual = 4.2 * max(leader.visits, 100_000) / (stats.n_actions + 20)
        if self.gaussian:
            return usual
        total = sum(stats.sums[0, REWARD_SUM])
        wins = max(total - mean * leader.visits, 0.0) + 5 + 12 * mean
        shortfall = min(max(mean * stats.totals[STEPS] - total, 0.0), 40.0)
        odds = max(1 - mean, 0.0) / mean
        crowding = min(1.0, 1.25 * wins / (wins + shortfall)) ** 8
        return usual * min(40 * odds, 1 + odds / 5) * crowding


@kernel
def log1p(x: float32) -> float32:
    """Return ln(1 + x). The second term restores what rounding 1 + x loses."""
    rounded = float32(1) + x
    return log32(rounded) + (x - (rounded - float32(1))) / rounded

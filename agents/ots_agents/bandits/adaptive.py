"""Optimistic Thompson Sampling for bandits whose noise fits itself to the data.

The rule is this project's own and has no proved bound; its constants were found by experiment.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from ots_agents.bandits.base import BanditAgent
from ots_agents.engine.counts import REWARD_SUM, STEPS, VISITS, Counts, vectors
from ots_agents.engine.hooks import Move
from ots_agents.engine.noise import Noise, new_noise
from ots_agents.engine.pair import Pair
from ots_agents.engine.settings import NonNegative


class RatedLane(NamedTuple):
    """A lane with a normal and an index for each arm."""

    rng: np.ndarray
    noise: Noise
    indices: np.ndarray


class AdaptiveOTS(BanditAgent):
    """A draw as wide as the arm's own rewards, over a floor of a few imaginary top rewards.

    For an arm with mean m and variance v after n pulls, and a standard normal z,

        spare = max(5.2 + 4 m + noise^4 min(22, 2.5 sqrt(n)), z^2 / 3)
        lift = max(max(z, 2) sqrt(v (0.15 + 3 v + 0.6 m) / n), spare / n)
        index = 1 - h / exp(lift / h), with h = 1 - m and the series of exp cut after five terms

    `noise` is the variance of all rewards about their arms' means, as a share of 1/4, at most 1.
    The spare rewards keep an arm alive after a bad start, for longer when rewards are noisy, and
    z^2 now and then revives one that has shown no variance. The first term takes over between arms
    that are close. The index bends to stay below the top reward. `scale` multiplies the lift.
    """

    scale: NonNegative = 1.0
    scatter: np.ndarray  # the sum of squares of all rewards about their arms' means

    _mdp_counterpart = "AdaptiveOTSMDP"
    _noise_as_unit = False

    def setup(self) -> None:
        self.scatter = np.zeros(1)

    def widened(self, old: Counts) -> None:
        self.scatter[0] *= (old.width / self.stats.width) ** 2

    def update(self, lane: Any, move: Move) -> None:
        pulls = self.stats.sums[0, VISITS, move.action]
        error = move.reward - self.stats.sums[0, REWARD_SUM, move.action] / pulls
        self.scatter[0] += error * error * pulls / max(pulls - 1, 1.0)  # Welford's update

    def new_lane(self, rng: np.ndarray) -> Any:
        n_padded = self.stats.sums.shape[2]
        return RatedLane(rng, new_noise(1, n_padded), vectors(n_padded))

    def plan(self, lane: Any, step: int) -> None:
        # In a loop of its own the rule vectorises, which it cannot do inside the argmax.
        noise = float32(min(4 * self.scatter[0] / max(self.stats.totals[STEPS], 1), 1.0))
        z = lane.noise.draws[lane.noise.current[0], 0]
        for action in range(len(z)):
            pair = self.arm(action, z[action])
            index = self.rate(pair, noise)
            lane.indices[action] = index if pair.shrink > 0 else float32(math.inf)

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        return lane.indices[action]

    def rate(self, pair: Pair, noise: Any) -> Any:
        """Return the index of an arm that has been played, less the top reward."""
        share, mean = pair.shrink * pair.shrink, max(pair.mean, float32(0))
        square = noise * noise
        patience = square * square * min(float32(22), float32(2.5) / pair.shrink)
        spare = max(float32(5.2) + float32(4) * mean + patience, pair.z * pair.z * float32(1 / 3))
        width = float32(0.15) + float32(3) * pair.variance + float32(0.6) * mean
        draw = max(pair.z, float32(2)) * math.sqrt(pair.variance * width * share)
        headroom = max(float32(1 + self.stats.slack) - pair.mean, float32(0))
        u = float32(self.scale) * max(draw, spare * share) / (headroom + float32(1e-3) * share)
        # The first terms of exp(u). Ranking by what is left of the headroom keeps precision near 1.
        growth = float32(1) + u * (
            float32(1) + u * (float32(1 / 2) + u * (float32(1 / 6) + u * float32(1 / 24)))
        )
        return -headroom / growth

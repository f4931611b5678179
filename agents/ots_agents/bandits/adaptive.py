"""Optimistic Thompson Sampling for bandits whose noise fits itself to the data.

The rule is this project's own and has no proved bound; its constants were found by experiment.
"""

import math
from typing import Any

from numpy import float32

from ots_agents.bandits.base import BanditAgent
from ots_agents.engine.pair import Pair
from ots_agents.engine.settings import NonNegative


class AdaptiveOTS(BanditAgent):
    """A draw as wide as the arm's own rewards, over a floor of a few imaginary top rewards.

    With h = 1 - mean, v = variance + 2 h^2 / max(n, 8) and z a standard normal, in round t

        lift = max(z sqrt(v (0.35 + 2.4 v) / n), (3.9 + 0.1 ln t) (1 + 0.8 mean) / n)
        index = 1 - h / exp(lift / h), with the series of exp cut after five terms

    The floor costs about five rewards for each poor arm, whatever its gap, and keeps an arm alive
    after a bad start. The draw takes over between arms that are close. The index bends to stay
    below the top reward. `scale` multiplies the lift.
    """

    scale: NonNegative = 1.0

    _mdp_counterpart = "AdaptiveOTSMDP"
    _noise_as_unit = False

    def rule(self, pair: Pair) -> Any:
        share = pair.shrink * pair.shrink
        headroom = max(float32(1 + self.stats.slack) - pair.mean, float32(0))
        v = pair.variance + headroom * headroom * min(share + share, float32(0.25))
        draw = pair.z * math.sqrt(v * (float32(0.35) + float32(2.4) * v) * share)
        floor = float32(3.9 + 0.1 * math.log(pair.episode)) * (
            float32(1) + float32(0.8) * pair.mean
        )
        u = float32(self.scale) * max(draw, floor * share) / (headroom + float32(1e-3) * share)
        # The first terms of exp(u). Ranking by what is left of the headroom keeps precision near 1.
        growth = float32(1) + u * (
            float32(1) + u * (float32(1 / 2) + u * (float32(1 / 6) + u * float32(1 / 24)))
        )
        return -headroom / growth

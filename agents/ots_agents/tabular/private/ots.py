"""Private O-TS-MDP: each person is in one batch, and each batch is released once."""

import math
from typing import Any

import numpy as np
from numpy import float32

from ots_agents.tabular.pair import Pair
from ots_agents.tabular.private.base import PrivateAgent
from ots_agents.tabular.private.denoising import stands_out

_FIRST_BATCH = 12  # standard deviations of the noise in a pair's visits, if all pairs share evenly


class PrivateOTSMDP(PrivateAgent):
    """O-TS-MDP that is (epsilon, delta)-differentially private in each episode.

        Q = mean + scale max(z, 0) sqrt(error^2 + (range noise / n)^2)

    Episodes come in batches that double in size. At the end of each, its counts and reward sums are
    released with Gaussian noise, and `OTSMDP`'s rule plans on all that has been released. `noise`
    is its standard deviation in a pair's sums, so the noise that hides people also sets how far
    the agent explores. A pair leaves out the batches in which noise could explain its visits.

    The env must declare its reward range, or `reward_range` be given; rewards are clipped to it.
    Steps are pooled only if that is declared. Anyone who knows `seed` can remove the noise, so give
    one only in experiments. A saved file holds the raw sums of the open batch, but that of
    `released()` does not. The rule is ours, and has no proved regret bound.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    epsilon : float, default 1.0
        The privacy budget. Smaller values are more private, and learn more slowly.
    delta : float, default 1e-06
        The chance that is allowed beyond it. Keep it well below 1 over the number of people.
    scale : float, default 1.0
        Multiplies the draw. Larger values explore more. It has no effect on privacy.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    Examples
    --------
    >>> from ots_agents import PrivateOTSMDP
    >>> model = PrivateOTSMDP("MlpPolicy", "OTS/Bandit5-v0", epsilon=1, seed=0).learn(100_000)
    >>> model.released().greedy_policy.item()
    0
    """

    def setup(self) -> None:
        super().setup()
        self.raw = self.new_raw(1)

    def next_release(self, n_episodes: int) -> int:
        n_layers, n_states, n_actions = self.counts_shape()
        pairs_a_step = n_layers * n_states * n_actions / self.stats.horizon
        first = math.ceil(_FIRST_BATCH * self.sigma * math.sqrt(n_states + 1) * pairs_a_step)
        return first << (n_episodes // first).bit_length()

    def release(self, n_episodes: int, noise: np.ndarray, sums: Any, variances: Any) -> None:
        batch = self.raw[0] + noise
        kept = stands_out(batch, self.sigma**2)
        sums[kept] += batch[kept]
        variances[kept] += self.sigma**2
        self.raw[0] = 0

    def rule(self, pair: Pair) -> Any:
        return pair.mean + float32(self.scale) * max(pair.z, float32(0)) * self.doubt(pair)

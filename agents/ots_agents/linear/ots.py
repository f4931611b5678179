"""Optimistic Thompson Sampling on a linear model that fits its own prior."""

import math
from typing import Any

from ots_agents.api.settings import NonNegative
from ots_agents.linear.base import Arm, LinearAgent


class LinOTS(LinearAgent):
    """Optimistic Thompson sampling for contextual bandits, with nothing to tune.

        index = mean + max(spread ln(1 + t / W) z, floor) width

    `mean` is a linear model's estimate of an arm's reward in this context, and `width` its standard
    deviation. z is a standard normal, t the round, and W the number of weights in all the arms'
    models. So it starts out nearly greedy, and can afford wider draws as the data grow.

    Each feature is centred and measured by its range. The noise and the size of the weights are
    fitted by marginal likelihood, so the units of features and rewards do not matter.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings. The first four
    were fitted on `scripts/contextual_problems.py`. The rule is ours, and has no proved bound.

    Parameters
    ----------
    floor : float, default 0.6
        The least draw. Larger values explore more.
    spread : float, default 0.1
        The size of the draws that retry an arm, however bad its luck has been.
    hope : float, default 4.0
        Before any data, the share of the variance that is not noise is Beta(hope, 1).
    offset : float, default 0.5
        How far an arm's average may lie from the others', against the effect of all the features.
    half_life : float or None, default None
        The number of later rounds after which a round counts half. None forgets nothing.

    Examples
    --------
    >>> from gymnasium.spaces import Box, Discrete
    >>> from ots_agents import LinOTS
    >>> model = LinOTS(observation_space=Box(0, 99, (1,)), action_space=Discrete(2), seed=0)
    >>> for age in [20, 70, 30, 60] * 10:
    ...     arm = model.act([age])
    ...     model.observe([age], arm, reward=arm == (age > 45))
    >>> model.predict([[25], [65]], deterministic=True)[0].tolist()
    [0, 1]
    """

    floor: NonNegative = 0.6
    spread: NonNegative = 0.1

    def rule(self, arm: Arm) -> Any:
        spread = self.spread * math.log1p(arm.episode / self.stats.weights.size)
        return arm.mean + max(spread * arm.z, self.floor) * arm.width

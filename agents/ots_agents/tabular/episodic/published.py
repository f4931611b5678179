"""Measures of the uncertainty in a pair's value, which the "practical" constants multiply."""

import math
from typing import Any

from numpy import float32

from ots_agents.tabular.pair import Pair
from ots_gym.jit.compiled import kernel


@kernel
def standard_error(pair: Pair) -> Any:
    """Return the uncertainty in a pair's value: sqrt(variance / n + (headroom / n)^2).

    The headroom is how far the top reward and the best next state lie above the mean. Without it,
    a pair whose first outcomes were equal and poor would have no variance, and never be retried.
    """
    unseen = (float32(1) + pair.best_next - pair.mean) * pair.shrink
    return pair.shrink * math.sqrt(pair.variance + unseen * unseen)


@kernel
def value_range(pair: Pair) -> Any:
    """Return the width of the range in which a pair's reward plus next value can fall."""
    return float32(1) + pair.best_next - pair.worst_next

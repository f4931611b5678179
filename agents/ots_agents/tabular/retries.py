"""Retrying a move that looks sure, while some state has never been seen.

No bonus that is measured against the states seen so far can allow for the others. So a pair that
has always led to one state counts as untried while its visits are below

    sqrt(steps so far / (states x distinct transitions seen))
"""

import math
from typing import Any

from numpy import float32, uint64

from ots_agents.tabular.counts import (
    BRANCHED,
    N_EDGES,
    N_UNSEEN,
    SHRINK,
    STEPS,
    VISITS,
    Counts,
)
from ots_agents.tabular.pair import Outlook
from ots_gym.jit.compiled import kernel


@kernel
def least_visits(stats: Counts) -> float32:
    """Return the visits below which a sure move counts as untried."""
    if not stats.found[N_UNSEEN] or stats.horizon == 1:
        return float32(0)
    return float32(math.sqrt(stats.totals[STEPS] / (stats.n_states * (stats.found[N_EDGES] + 1))))


@kernel
def is_unproven(stats: Counts, layer: uint64, pair: Any, least: float32) -> Any:
    """Return whether a pair has always led to one state, in fewer than `least` visits."""
    is_sure = stats.estimates[layer, BRANCHED, pair] == 0
    return is_sure & (float32(stats.sums[layer, VISITS, pair]) < least)


@kernel
def counts_as_untried(stats: Counts, outlook: Outlook, pair: Any) -> Any:
    """Return whether a plan should value a pair as if it had never been tried."""
    is_new = stats.estimates[outlook.layer, SHRINK, pair] == 0
    return is_new | is_unproven(stats, outlook.layer, pair, outlook.least_visits)

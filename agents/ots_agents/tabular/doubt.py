"""The adaptive rule, for bandits and MDPs alike. It is this project's own, with no proved bound."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from ots_agents.tabular.counts import Counts
from ots_agents.tabular.pair import Outlook, Pair, describe
from ots_gym.jit.compiled import kernel, reduction
from ots_gym.jit.sampling import log32

_ONE, _HALF = float32(1), float32(0.5)


class Census(NamedTuple):
    """Sums over the tried pairs of one step. Outcomes are measured down from the top."""

    n_tried: Any
    shortfall: Any
    squares: Any
    n_repeated: Any
    variance: Any  # within the repeated pairs


class Prior(NamedTuple):
    """What an outcome is like at a typical pair, and how many visits that knowledge is worth."""

    shortfall: Any
    variance: Any
    visits: Any


@reduction
def take_census(stats: Counts, outlook: Outlook, totals: np.ndarray) -> Census:
    """Sum over a step's pairs, and one imaginary pair: a coin with a uniform chance of the top."""
    n_tried, shortfalls, squares, n_repeated, variance = _ONE, _HALF, _HALF, _ONE, float32(1 / 6)
    for i in range(totals.shape[1]):
        pair = describe(stats, outlook, i, totals[0, i], totals[1, i], _ONE, _ONE)
        share = pair.shrink * pair.shrink
        tried, repeated = float32(share > 0), float32((share > 0) & (share < 1))
        shortfall = tried * (_ONE + pair.best_next - pair.mean)
        n_tried, shortfalls = n_tried + tried, shortfalls + shortfall
        squares += shortfall * shortfall + tried * pair.variance
        n_repeated += repeated
        variance += repeated * pair.variance / max(_ONE - share, _HALF)
    return Census(n_tried, shortfalls, squares, n_repeated, variance)


@kernel
def fitted_prior(census: Census) -> Prior:
    """Fit by moments: the prior is worth the variance within pairs over that between them.

    The second gets a share of the total, so a few pairs never vouch for more than a few visits.
    """
    shortfall = census.shortfall / census.n_tried
    within = census.variance / census.n_repeated
    total = max(census.squares / census.n_tried - shortfall * shortfall, within)
    return Prior(shortfall, total, within / (total - within + total / census.n_tried))


@kernel
def optimistic_value(
    agent: Any, pair: Pair, prior: Prior, tries: Any, traffic: Any, busy: Any
) -> Any:
    """Rate a pair that has had `tries` of its state's `traffic`, with the agent's settings.

    `busy` is the state's share of its step's visits.
    """
    weight = prior.visits / (float32(pair.visits) + prior.visits)
    top = _ONE + pair.best_next
    surprise = prior.shortfall - (top - pair.mean)
    shortfall = top - pair.mean + weight * surprise
    variance = (_ONE - weight) * (pair.variance + weight * surprise * surprise)
    variance += weight * prior.variance

    share = _ONE / (tries + _ONE)
    neglect = float32(agent.urgency / agent.stats.n_actions) * traffic * share
    floor = math.sqrt(float32(agent.floor) * (_ONE + busy) * log32(_ONE + neglect))
    x = float32(agent.scale) * max(float32(agent.spread) * pair.z, floor)
    bonus = x * math.sqrt(variance / (tries + prior.visits + _ONE))
    bonus += float32(agent.reach) * x * x * share * shortfall
    # No pair is worth more than the top. Of those that reach it, the better mean goes first.
    return top - max(shortfall - bonus, float32(1e-3) * shortfall)

"""What an exploration rule is told about one state-action pair."""

from typing import Any, NamedTuple

from numpy import float32, uint64

from ots_agents.engine.counts import (
    REWARD_MEAN,
    REWARD_VARIANCE,
    SHRINK,
    VISITS,
    Counts,
)
from ots_gym.compiled import kernel


class Pair(NamedTuple):
    """A pair's statistics, on a scale where each reward lies in [0, 1].

    Fields that a rule does not read cost nothing. On a bandit, next values are 0.
    """

    visits: float
    mean: float  # of the reward plus the next state's value
    variance: float  # of the reward, plus that of the next state's value
    steps_left: float  # this one included
    episode: float  # counted from 1; on a bandit, the round
    z: float  # a standard normal, drawn afresh for each plan
    shrink: float  # 1 / sqrt(visits)
    reward: float  # the mean reward alone
    reward_variance: float
    worst_next: float  # among the states reached from this step so far
    best_next: float
    previous: float  # the pair's value in the last plan, at first infinite


class Outlook(NamedTuple):
    """What the pairs of one step have in common."""

    layer: uint64
    steps_left: float32
    episode: float
    origin: float32
    worst_next: float32
    best_next: float32


@kernel
def describe(
    stats: Counts, outlook: Outlook, pair: Any, total: Any, squares: Any, z: Any, previous: Any
) -> Pair:
    """Gather a pair's statistics, given the sums of its next values from `backups`."""
    shrink = stats.estimates[outlook.layer, SHRINK, pair]
    reward = stats.estimates[outlook.layer, REWARD_MEAN, pair]
    reward_variance = stats.estimates[outlook.layer, REWARD_VARIANCE, pair]
    share = shrink * shrink
    ahead = total * share
    fields: Any = (
        stats.sums[outlook.layer, VISITS, pair],
        (reward + outlook.origin) + ahead,
        reward_variance + max(squares * share - ahead * ahead, float32(0)),
        outlook.steps_left,
        outlook.episode,
        z,
        shrink,
        reward,
        reward_variance,
        outlook.worst_next,
        outlook.best_next,
        previous,
    )
    return Pair(*fields)

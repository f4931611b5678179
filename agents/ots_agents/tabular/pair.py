"""What an exploration rule is told about one state-action pair."""

from typing import Any, NamedTuple

from numpy import float32, int64, uint64

from ots_agents.tabular.counts import (
    REWARD_MEAN,
    REWARD_VARIANCE,
    SHRINK,
    VISITS,
    Counts,
)
from ots_gym.jit.compiled import kernel

Number = Any  # float32 or float64, which numba mixes more freely than mypy does
Whole = Any  # an int64


class Pair(NamedTuple):
    """A pair's statistics, on a scale where each reward lies in [0, 1].

    Fields that a rule does not read cost nothing. On a bandit, next values are 0.
    """

    visits: Number
    mean: Number  # of the reward plus the next state's value
    variance: Number  # of the reward, plus that of the next state's value
    steps_left: Number  # this one included
    episode: Number  # counted from 1; on a bandit, the round
    z: Number  # a standard normal, drawn afresh for each plan
    shrink: Number  # 1 / sqrt(visits)
    reward: Number  # the mean reward alone
    reward_variance: Number
    worst_next: Number  # among the states reached from this step so far
    best_next: Number
    previous: Number  # the pair's value in the last plan, at first infinite
    step: Whole
    state: Whole
    action: Whole
    state_visits: Number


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
    # A product vectorises, unlike a whole division. Padding passes for the last action.
    action = int64((int64(pair) + 0.5) * (1 / stats.n_states))
    return Pair(
        stats.sums[outlook.layer, VISITS, pair],
        (reward + outlook.origin) + ahead,
        reward_variance + abs(squares * share - ahead * ahead),  # rounding can make it negative
        outlook.steps_left,
        outlook.episode,
        z,
        shrink,
        reward,
        reward_variance,
        outlook.worst_next,
        outlook.best_next,
        previous,
        stats.horizon - int64(outlook.steps_left),
        int64(pair) - action * stats.n_states,
        min(action, stats.n_actions - 1),
        stats.state_visits[outlook.layer, pair],
    )

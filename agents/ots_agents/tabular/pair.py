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
    """What a rule is told about one action in one state, or about one arm of a bandit.

    Rewards are on a scale where each lies in [0, 1]. On a bandit, next values are 0. Fields that
    a rule does not read are not computed.

    Attributes
    ----------
    visits, shrink : float
        n, the times that the pair has been played, and 1 / sqrt(n).
    mean : float
        The mean reward plus the mean value of the next state.
    variance : float
        The variance of the reward plus the variance of the next state's value.
    reward, reward_variance : float
        The mean and the variance of the reward alone.
    z : float
        A standard normal, drawn afresh for each episode.
    steps_left : float
        In the episode, this step included.
    episode : float
        Counted from 1; on a bandit, the round.
    worst_next, best_next : float
        The least and the greatest value among the states reached from this step so far.
    previous : float
        The pair's value in the last plan, at first infinite.
    step, state, action : int
        Counted from 0, and always in range, so they can index a table.
    state_visits : float
        `visits` summed over the state's actions; on a bandit, all pulls.

    Examples
    --------
    >>> def rule(self, pair):  # Thompson sampling: a draw from N(mean, 1 / n)
    ...     return pair.mean + pair.z * pair.shrink
    """

    visits: Number
    mean: Number
    variance: Number
    steps_left: Number
    episode: Number
    z: Number
    shrink: Number
    reward: Number
    reward_variance: Number
    worst_next: Number
    best_next: Number
    previous: Number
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
    least_visits: float32  # see `retries`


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
    state = int64(pair) - action * stats.n_states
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
        0 if stats.endless else stats.horizon - int64(outlook.steps_left),
        state,
        min(action, stats.n_actions - 1),
        stats.state_visits[outlook.layer, uint64(state)],
    )

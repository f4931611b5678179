"""Whether the steps of an episode share their dynamics, judged from the data."""

from pathlib import Path

import numpy as np

from ots_agents.tabular import masks
from ots_agents.tabular.counts import (
    MASKED,
    REWARD_SQUARES,
    REWARD_SUM,
    VISITS,
    Counts,
    pair_of,
    record,
)
from ots_agents.tabular.history import SOURCES, transitions
from ots_agents.tabular.masks import is_forbidden
from ots_gym.jit.compiled import entry_point

_FALSE_ALARM = 1e-5  # at most this chance, at each look
_BUSY = 20  # a state's visits at one step, for each pair and step, before that step is checked
_SOURCES = (*SOURCES, Path(masks.__file__), Path(__file__))


class Audit:
    """Counts by step, kept beside pooled ones until they contradict them."""

    def __init__(self, stats: Counts, next_look: int = 32) -> None:
        self.stats, self.next_look = stats, next_look
        self.record = entry_point(record, stats, 0, 0, 0, 0.0, 0, True, sources=SOURCES)
        self._spot_check = entry_point(_spot_check, stats, 0, 0, 0, 1.0, sources=_SOURCES)
        self._busy = _BUSY * stats.horizon * stats.n_states * stats.n_actions

    def __reduce__(self) -> tuple[type, tuple[Counts, int]]:
        return Audit, (self.stats, self.next_look)

    def objects(self, n_steps: int, n_episodes: int) -> bool:
        """Return whether to keep the steps apart. It looks when the data have grown by a fifth.

        Every pair must then be tried anew at every step, at a cost of up to an episode each. So
        it waits until staying pooled may have cost as much.
        """
        if n_steps < self.next_look:
            return False
        self.next_look = n_steps + n_steps // 5
        tried = self.stats.sums[:, VISITS] > 0
        n_to_try = len(tried) * np.count_nonzero(tried.any(axis=0)) - np.count_nonzero(tried)
        return bool(n_to_try <= n_episodes) and steps_differ(self.stats)

    def spot_check(self, pooled: Counts, step: int, state: int, action: int) -> int:
        """Return `action`, or one that should be tried at this step, in case it differs here.

        That is one which a busy step has hardly seen, or which has paid more here than elsewhere.
        """
        if (traffic := self.stats.state_visits.item(step, state)) < self._busy:
            return action
        self.stats.found[MASKED] = pooled.found[MASKED]
        self.stats.forbidden[step] = pooled.forbidden[0]
        return self._spot_check(self.stats, step, state, action, traffic / self._busy)


def _spot_check(stats: Counts, step: int, state: int, planned: int, traffic: float) -> int:
    usual = stats.sums[step, :, pair_of(stats, state, planned)]
    for action in range(stats.n_actions):
        if is_forbidden(stats, step, state, action):
            continue
        sums = stats.sums[:, :, pair_of(stats, state, action)]
        visits, paid = sums[step, VISITS], sums[step, REWARD_SUM]
        if 4.0**visits <= traffic:
            return action
        if paid * usual[VISITS] > usual[REWARD_SUM] * visits:
            mean = sum(sums[:, REWARD_SUM]) / sum(sums[:, VISITS])
            variance = sum(sums[:, REWARD_SQUARES]) / sum(sums[:, VISITS]) - mean * mean
            if paid - visits * mean > 2 * (visits * max(variance, 1e-9)) ** 0.5:
                return action
    return planned


def steps_differ(stats: Counts) -> bool:
    """Test whether a pair's mean reward, or a next state's share, stands out at some step."""
    layers, pairs = np.nonzero(stats.sums[:, VISITS])
    sums = stats.sums[layers, :, pairs]
    visits = np.bincount(pairs, sums[:, VISITS])
    mean = np.bincount(pairs, sums[:, REWARD_SUM])[pairs] / visits[pairs]
    variance = np.bincount(pairs, sums[:, REWARD_SQUARES])[pairs] / visits[pairs] - mean**2
    span = 1 + 2 * stats.slack
    rewards = _surprise(sums[:, VISITS], sums[:, REWARD_SUM], mean, variance.clip(0), span)

    layers, states, actions, next_states, counts = transitions(stats).T
    pairs = actions * stats.n_states + states
    outcomes = np.unique(pairs * (stats.n_states + 1) + next_states, return_inverse=True)[1]
    share = np.bincount(outcomes, counts)[outcomes] / visits[pairs]
    moves = _surprise(stats.sums[layers, VISITS, pairs], counts, share, share * (1 - share), 1)

    surprises = np.concatenate([rewards, moves])
    return bool(surprises.max() > np.log(2 * surprises.size / _FALSE_ALARM))


def _surprise(
    n: np.ndarray, total: np.ndarray, mean: np.ndarray, variance: np.ndarray, span: float
) -> np.ndarray:
    """Bernstein's bound on -ln P(n draws from the pool sum to something as far out as `total`)."""
    excess = np.abs(total - n * mean)
    return excess**2 / (2 * n * variance + 2 * span * excess / 3 + 1e-9)

"""Whether the steps of an episode share their dynamics, judged from the data."""

import numpy as np

from ots_agents.tabular.counts import REWARD_SQUARES, REWARD_SUM, VISITS, Counts, record
from ots_agents.tabular.history import SOURCES, transitions
from ots_gym.jit.compiled import entry_point

_FALSE_ALARM = 1e-5  # at most this chance, at each look


class Audit:
    """Counts by step, kept beside pooled ones until they contradict them."""

    def __init__(self, stats: Counts, next_look: int = 32) -> None:
        self.stats, self.next_look = stats, next_look
        self.record = entry_point(record, stats, 0, 0, 0, 0.0, 0, True, sources=SOURCES)

    def __reduce__(self) -> tuple[type, tuple[Counts, int]]:
        return Audit, (self.stats, self.next_look)

    def objects(self, n_steps: int) -> bool:
        """Return whether the steps differ. It looks only when the data have grown by a fifth."""
        if n_steps < self.next_look:
            return False
        self.next_look = n_steps + n_steps // 5
        return steps_differ(self.stats)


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

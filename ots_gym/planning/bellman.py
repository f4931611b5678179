"""A compiled Bellman backup: from expected next values to q and v, in one pass over memory."""

import functools
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ots_gym.jit.compiled import entry_point

ROUNDING = 1e-14  # of a backup, relative to the size of its terms


def require_finite(values: np.ndarray) -> None:
    """Refuse values that have overflowed."""
    if not np.isfinite(values).all():
        raise ValueError("the rewards are too large: their sum overflows a float")


def _back_up(
    expected: np.ndarray,
    rewards: np.ndarray,
    gamma: float,
    terminal: np.ndarray,
    previous: np.ndarray,
    q: np.ndarray,
    v: np.ndarray,
) -> tuple[float, float, float]:
    n_states, n_actions = rewards.shape
    low, high, size = math.inf, -math.inf, 0.0
    for state in range(n_states):
        best = -math.inf
        for action in range(n_actions):
            value = rewards[state, action] + gamma * expected[state * n_actions + action]
            q[state, action] = 0.0 if terminal[state] else value
            best = max(best, q[state, action])
        change, v[state] = best - previous[state], best
        low, high, size = min(low, change), max(high, change), max(size, abs(best))
    return low, high, size


@functools.cache
def compiled_back_up() -> Callable[..., tuple[float, float, float]]:
    """Return a function of (expected [S * A], rewards, gamma, terminal, previous v, q, v).

    It sets q = rewards + gamma * expected and v = max q, where `v` may be `previous`. It returns
    the least and greatest change in v, and the greatest |v|. Arrays must be C-contiguous.
    """
    vector, table = np.empty(0), np.empty((0, 0))
    arguments = vector, table, 1.0, np.empty(0, bool), vector, table, vector
    return entry_point(_back_up, *arguments, sources=(Path(__file__),))

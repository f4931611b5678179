"""The best reward per step of an MDP that never ends."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ots_gym.planning.bellman import ROUNDING, require_finite
from ots_gym.planning.discounted import DiscountedMDP
from ots_gym.planning.finite_horizon import Solution
from ots_gym.planning.long_run import SAME, LongRun

_SWEEPS = 1000  # a chain that needs more mixes so slowly that linear solves are quicker
_DAMPING = 0.9  # the share of each change that a sweep applies: below 1, no chain oscillates
_WIDE = 1000  # the rounding of values this many times the gain would blur it
_NEARLY_ONE = 1 - 1e-9


@dataclass(frozen=True, eq=False)
class AverageRewardSolution(Solution):
    """A `Solution` of an MDP that never ends, whose values are relative to the gain.

        q = rewards - gain + transitions @ v,  v = max over actions of q

    Only differences between values have a meaning: v [S] and q [S, A] share an arbitrary constant.

    Attributes
    ----------
    gain : float
        The best reward per step in the long run.

    Examples
    --------
    >>> from ots_gym.planning import relative_value_iteration
    >>> best = relative_value_iteration([[[1], [1]]], [[0.25, 0.75]])
    >>> best.gain, (best.v[:, None] - best.q).tolist()
    (0.75, [[0.5, 0.0]])
    """

    gain: float


def solve_average_reward(rows: Any, rewards: np.ndarray) -> AverageRewardSolution:
    """Solve checked transitions [S * A, S] and rewards [S, A]."""
    v = np.zeros(len(rewards))
    for _ in range(_SWEEPS):
        q = rewards + rows.dot(v).reshape(rewards.shape)
        change = q.max(axis=1) - v
        low, high = change.min(), change.max()  # every state's gain lies between these
        size = np.abs(v).max()
        if high - low <= ROUNDING * (abs(high) + size):
            if size > _WIDE * abs(high):
                break
            return _solution(rows, rewards, float(low + high) / 2, v)
        v += _DAMPING * (change - change[0])
    # A poor policy may take 7^S steps to leave a region, which makes its equations singular in
    # floats. A slight discount keeps them solvable until the policy is nearly optimal.
    start = DiscountedMDP(rows, rewards, _NEARLY_ONE).improve(q.argmax(axis=1), v)
    return _solution(rows, rewards, *_improve(rows, rewards, start.policy))


def _improve(rows: Any, rewards: np.ndarray, policy: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the optimal gain and values, by policy iteration: on gains first, then on values."""
    states, seen = np.arange(len(rewards)), set()
    while policy.tobytes() not in seen:
        seen.add(policy.tobytes())
        chain = LongRun(rows[states * rewards.shape[1] + policy], rewards[states, policy])
        gain, v = chain.best_gain, chain.bias()
        shortfalls = rows.dot(chain.shortfalls).reshape(rewards.shape)
        least = shortfalls.min(axis=1, where=rewards > -np.inf, initial=np.inf, keepdims=True)
        q = rewards - gain + rows.dot(v).reshape(rewards.shape)
        q[shortfalls > least * (1 + SAME)] = -np.inf
        best = q.argmax(axis=1)
        terms = (np.abs(rewards - gain) + rows.dot(np.abs(v)).reshape(q.shape))[states, best]
        improves = q[states, best] - SAME * terms - ROUNDING * abs(gain) > q[states, policy]
        policy = np.where(improves, best, policy)
    if chain.shortfalls.any():
        gains = chain.gains()
        raise ValueError(
            f"the gain differs between states: the best reward per step is {gains.max():.12g} from "
            f"state {gains.argmax()}, but {gains.min():.12g} from state {gains.argmin()}. Let the "
            "states reach each other, or use a discount or a finite horizon"
        )
    return gain, v


def _solution(rows: Any, rewards: np.ndarray, gain: float, v: np.ndarray) -> AverageRewardSolution:
    q = rewards - gain + rows.dot(v).reshape(rewards.shape)
    require_finite(v := q.max(axis=1))
    return AverageRewardSolution(q, v, q.argmax(axis=1), gain)

"""A discounted MDP, with the steps that its planners are made of."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ots_gym import checks
from ots_gym.bellman import ROUNDING, compiled_back_up
from ots_gym.induction import Solution
from ots_gym.transitions import transition_rows


class DiscountedMDP:
    """Transitions [S * A, S], dense or sparse, and rewards [S, A]. `checked` builds one."""

    def __init__(self, rows: Any, rewards: np.ndarray, gamma: float) -> None:
        self.rows, self.rewards, self.gamma = rows, rewards, gamma
        self.n_states, self.n_actions = rewards.shape
        self.reach = gamma / (1 - gamma)  # what all later sweeps add to a change of 1
        self._terminal = np.zeros(self.n_states, bool)

    @classmethod
    def checked(cls, transitions: Any, rewards: ArrayLike, gamma: float) -> "DiscountedMDP":
        """Check a planner's arguments."""
        gamma = checks.number("gamma", gamma, 0, 1)
        if gamma == 1:
            raise ValueError("gamma must be below 1; for a finite horizon use backward_induction")
        means = checks.float_array("rewards", rewards)
        if means.ndim != 2 or means.size == 0:
            raise ValueError(f"rewards must have shape [S, A], got {means.shape}")
        return cls(transition_rows(transitions, means.shape, copy=False), means, gamma)

    def back_up(self, q: np.ndarray, v: np.ndarray) -> tuple[float, float, float]:
        """Set q from v, then v from q. Return v's least and greatest change, and the top |v|."""
        expected = self.rows.dot(v)
        return compiled_back_up()(expected, self.rewards, self.gamma, self._terminal, v, q, v)

    def extrapolate(self, v: np.ndarray, low: float, high: float) -> np.ndarray:
        """Return the middle of where sweeps could end, given how the last one changed `v`."""
        return v + self.reach * (low + high) / 2

    def solution(self, v: np.ndarray) -> Solution:
        """Return what one more backup makes of `v`."""
        q, v = np.empty_like(self.rewards), v.copy()
        self.back_up(q, v)
        return Solution(q, v, q.argmax(axis=1))

    def evaluate(self, policy: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Return a policy's values: by sweeps if it mixes fast, or else from the linear system."""
        pairs = np.arange(self.n_states) * self.n_actions + policy
        rows, rewards = self.rows[pairs], self.rewards.reshape(-1, 1)[pairs]
        budget = 4 * (math.isqrt(self.n_states) - 7)  # sweeps that take as long as the system
        if budget > 0:
            v = DiscountedMDP(rows, rewards, self.gamma).converge(guess.copy(), budget)
            if v is not None:
                return v
        rows *= -self.gamma
        if isinstance(rows, np.ndarray):
            rows.flat[:: self.n_states + 1] += 1
            return np.linalg.solve(rows, rewards.ravel())
        from scipy.sparse import eye_array, linalg

        return linalg.spsolve((rows + eye_array(self.n_states)).tocsc(), rewards.ravel())

    def converge(self, v: np.ndarray, budget: int) -> np.ndarray | None:
        """Sweep until only rounding is left. Give up once that looks like taking over `budget`."""
        q, span = np.empty_like(self.rewards), math.inf
        for sweeps_left in reversed(range(budget)):
            low, high, size = self.back_up(q, v)
            span, rate = high - low, min((high - low) / span, 1)
            if span <= ROUNDING * size:
                return self.extrapolate(v, low, high)
            if span * rate**sweeps_left > ROUNDING * size:
                break
        return None

    def most_sweeps(self, tolerance: float) -> int:
        """Return how many sweeps the contraction needs at worst, in case rounding hides the end."""
        spread = self.rewards.max() - self.rewards.min()
        if self.gamma == 0 or spread == 0:
            return 1
        return max(1, math.ceil(math.log(tolerance * (1 - self.gamma) / spread, self.gamma)))

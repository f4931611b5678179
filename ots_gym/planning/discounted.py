"""A discounted MDP, with the steps that its planners are made of."""

import math
from typing import Any

import numpy as np
lazy from scipy.linalg import lapack
lazy from scipy.sparse import csr_array, diags_array, eye_array, linalg

from ots_gym import checks
from ots_gym.arrays.layouts import Tables
from ots_gym.arrays.sizes import Size
from ots_gym.planning.bellman import ROUNDING, compiled_back_up, require_finite
from ots_gym.planning.finite_horizon import Dynamics, Solution

_BY_STEP = "the MDP must be the same at every step: for a step axis use backward_induction"


class DiscountedMDP:
    """Transitions [S * A, S], dense or sparse, and rewards [S, A]. `checked` builds one."""

    def __init__(self, rows: Any, rewards: np.ndarray, gamma: float) -> None:
        self.rows, self.rewards, self.gamma = rows, rewards, gamma
        self.n_states, self.n_actions = rewards.shape
        self.reach = gamma / (1 - gamma)  # what all later sweeps add to a change of 1
        self._terminal = np.zeros(self.n_states, bool)

    @classmethod
    def checked(
        cls, transitions: Any, rewards: Any, gamma: float | None, layout: str | None
    ) -> DiscountedMDP:
        """Check a planner's arguments: arrays and gamma, or a `TabularMDP` and gamma."""
        if isinstance(transitions, Dynamics):
            if layout is not None or not (rewards is None or gamma is None):
                raise ValueError("a TabularMDP has its own rewards and layout: pass only gamma")
            rewards, gamma = None, rewards if gamma is None else gamma
        return cls(*stationary_tables(transitions, rewards, layout), _discount(gamma))

    def back_up(self, q: np.ndarray, v: np.ndarray) -> tuple[float, float, float]:
        """Set q from v, then v from q. Return v's least and greatest change, and the top |v|."""
        expected = self.rows.dot(v)
        return compiled_back_up()(expected, self.rewards, self.gamma, self._terminal, v, q, v)

    def extrapolate(self, v: np.ndarray, low: float, high: float) -> np.ndarray:
        """Estimate the optimal values: the middle of the bounds that the last change gives."""
        return v + self.reach * (low + high) / 2

    def solution(self, v: np.ndarray) -> Solution:
        """Return the q, v and greedy policy that one more backup of `v` gives."""
        q, v = np.empty_like(self.rewards), v.copy()
        self.back_up(q, v)
        require_finite(v)
        return Solution(q, v, q.argmax(axis=1))

    def improve(self, policy: np.ndarray, v: np.ndarray) -> Solution:
        """Evaluate and improve `policy` until it is optimal. `v` is a guess at its values."""
        states = np.arange(self.n_states)
        seen = set()  # rounding could otherwise make tied policies take turns for ever
        while policy.tobytes() not in seen:
            seen.add(policy.tobytes())
            greedy = self.solution(v := self.following(policy).values(v))
            improves = greedy.v - ROUNDING * np.abs(greedy.v) > greedy.q[states, policy]
            policy = np.where(improves, greedy.policy, policy)
        return Solution(greedy.q, v, policy)

    def following(self, policy: np.ndarray) -> Chain:
        """Return the Markov chain, with rewards, that results from following `policy`."""
        pairs = np.arange(self.n_states) * self.n_actions + policy
        return Chain(self.rows[pairs], self.rewards.reshape(-1, 1)[pairs], self.gamma)

    def most_sweeps(self, tolerance: float) -> int:
        """Return how many sweeps from the best rewards are sure to come within `tolerance`."""
        largest = np.abs(self.rewards.max(axis=1)).max()
        if self.gamma == 0 or largest == 0:
            return 1
        shrinkage = math.log(tolerance) + math.log1p(-self.gamma) - math.log(largest)
        return max(1, math.ceil(shrinkage / math.log(self.gamma)))


class Chain(DiscountedMDP):
    """A discounted MDP with one action, whose values solve a linear system."""

    def values(self, guess: np.ndarray) -> np.ndarray:
        """Return the values: by sweeps if the chain mixes fast, or else from the system."""
        budget = 4 * (math.isqrt(self.n_states) - 7)  # sweeps that cost one linear solve
        v = self._converge(guess.copy(), budget) if budget > 0 else None
        return self._solve(self.rewards.ravel(), transposed=False) if v is None else v

    def occupancy(self, initial: np.ndarray) -> np.ndarray:
        """Return the discounted share of time in each state."""
        return self._solve((1 - self.gamma) * initial, transposed=True)

    def _converge(self, v: np.ndarray, budget: int) -> np.ndarray | None:
        """Back up until the values converge. Give up if that may take over `budget` sweeps."""
        q, span = np.empty_like(self.rewards), math.inf
        for sweeps_left in reversed(range(budget)):
            low, high, size = self.back_up(q, v)
            span, previous = high - low, span
            if span <= ROUNDING * size:
                for candidate in (self.extrapolate(v, low, high), v):
                    if self._is_settled(candidate):
                        return candidate
            elif span >= previous or span * (span / previous) ** sweeps_left > ROUNDING * size:
                break
        return None

    def _is_settled(self, v: np.ndarray) -> bool:
        """Return whether each state's equation holds up to the rounding of its own terms."""
        rewards = self.rewards.ravel()
        errors = np.abs(rewards + self.gamma * self.rows.dot(v) - v)
        return bool((errors <= ROUNDING * (np.abs(rewards) + self.rows.dot(np.abs(v)))).all())

    def _solve(self, right: np.ndarray, transposed: bool) -> np.ndarray:
        """Solve (I - gamma P) x = right, or its transpose, with pivots on the diagonal only.

        Swapping rows would leak a huge value's rounding into states that never reach it.
        """
        if isinstance(self.rows, np.ndarray):
            system = -self.gamma * self.rows
            system.flat[:: self.n_states + 1] += 1
            # The diagonal dominates each column of the transpose, so LAPACK swaps nothing.
            factors, pivots, _ = lapack.dgetrf(system.T, overwrite_a=True)
            return lapack.dgetrs(factors, pivots, right, trans=not transposed)[0]
        system = (eye_array(self.n_states) - self.gamma * self.rows).tocsc()
        return linalg.splu(system, diag_pivot_thresh=0).solve(right, "T" if transposed else "N")


def stationary_tables(transitions: Any, rewards: Any, layout: str | None) -> tuple[Any, np.ndarray]:
    """Return checked rows [S * A, S] and rewards [S, A], from arrays or a `TabularMDP`."""
    if isinstance(transitions, Dynamics):
        if rewards is not None or layout is not None:
            raise ValueError("a TabularMDP has its own rewards and layout: pass it alone")
        return _endless(transitions)
    if _repeats_one_step(transitions, 4) and _repeats_one_step(rewards, 3):
        transitions, rewards = transitions[0], rewards[0]
    tables = Tables(transitions, rewards, layout)
    if len(tables.pairs) == 3:
        raise ValueError(_BY_STEP)
    n_states, n_actions = tables.pairs
    Size(1, n_states, n_actions, stationary=True, branching=tables.branching).check_mdp()
    return tables.read(copy=False)


def _discount(gamma: Any) -> float:
    if checks.number("gamma", gamma, 0, 1) == 1:
        raise ValueError("gamma must be below 1; for a finite horizon use backward_induction")
    return float(gamma)


def _repeats_one_step(array: Any, ndim: int) -> bool:
    """Return whether `array` is a view like a stationary `TabularMDP`'s `rewards`."""
    return isinstance(array, np.ndarray) and array.ndim == ndim and not array.strides[0]


def _endless(mdp: Dynamics) -> tuple[Any, np.ndarray]:
    """Return an MDP's rows and rewards, with terminal states that hold the agent and pay 0."""
    if not mdp.stationary:
        raise ValueError(_BY_STEP)
    ended = np.repeat(mdp.terminal, mdp.n_actions)
    pairs = np.flatnonzero(ended)
    staying = csr_array((np.ones(len(pairs)), (pairs, pairs // mdp.n_actions)), mdp.rows.shape)
    rows = diags_array(1.0 - ended) @ mdp.rows + staying
    return rows, np.where(mdp.terminal[:, None], 0.0, mdp.stored_rewards)

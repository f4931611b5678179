"""Backward induction, and the part of an MDP that it needs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ots_gym import checks
from ots_gym.arrays.layouts import Tables
from ots_gym.arrays.sizes import Size
from ots_gym.objective import Objective
from ots_gym.planning.bellman import ROUNDING, compiled_back_up, require_finite


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimal values and policy of an MDP, as a planner returns them.

        v = max over actions of q,  policy = argmax over actions of q

    The shapes below are for a horizon of H. A problem that never ends has no step axis.

    Attributes
    ----------
    q : array [H, S, A]
        The expected return of playing an action, and playing optimally afterwards.
    v : array [H+1, S]
        The expected return of playing optimally from a state.
    policy : array [H, S]
        The best action. Ties go to the first.

    Examples
    --------
    >>> from ots_gym import TabularMDP
    >>> best = TabularMDP([[[1], [1]]], [[0.25, 0.75]], initial=[1], horizon=1).solve()
    >>> best.q.tolist(), best.policy.tolist()
    ([[[0.25, 0.75]]], [[1]])
    """

    q: np.ndarray
    v: np.ndarray
    policy: np.ndarray


class Dynamics:
    """The transitions, rewards and horizon of an MDP: all that a planner needs.

    With `copy=False` it may keep the caller's `transitions` array in place of a copy.
    """

    initial: np.ndarray  # set by `TabularMDP`

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike | None,
        horizon: float | None,
        terminal: ArrayLike | None = None,
        layout: str | None = None,
        allowed: ArrayLike | None = None,
        copy: bool = True,
    ) -> None:
        tables = Tables(transitions, rewards, layout)
        self.stationary = len(tables.pairs) == 2
        self.n_states, self.n_actions = tables.pairs[-2:]
        self.horizon = _horizon(horizon, tables.pairs)
        sizes = self.horizon, self.n_states, self.n_actions
        ambiguous = tables.by_next_state and self.stationary and 1 < min(sizes) == max(sizes)
        if ambiguous and layout is None:
            raise ValueError(
                f"rewards of shape {sizes} could be by step or by next state: give the "
                "transitions a step axis too, or pass layout='SAS' for rewards by next state"
            )
        Size(*sizes, self.stationary, tables.branching).check_mdp()
        self.terminal = _terminal_mask(terminal, self.n_states)
        self.rows, self._means = tables.read(self.terminal, copy, allowed)
        self.masked = allowed is not None or bool(self._means.min() == -math.inf)
        if self.horizon == math.inf and self.terminal.any():
            raise ValueError(
                "an MDP with horizon=inf never ends, so it has no terminal states: "
                "let them lead back to a start instead"
            )

    @property
    def objective(self) -> Objective:
        """What `solve` maximises: the sum of `horizon` rewards, or their average if infinite."""
        return Objective(self.horizon)

    @property
    def rewards(self) -> np.ndarray:
        """Mean rewards [H, S, A], or [S, A] if the MDP never ends; -inf where forbidden."""
        steps = () if self.horizon == math.inf else (self.horizon,)
        return np.broadcast_to(self._means, (*steps, self.n_states, self.n_actions))

    @property
    def stored_rewards(self) -> np.ndarray:
        """Mean rewards, with a step axis only if they were given one."""
        return self._means

    @property
    def allowed(self) -> np.ndarray:
        """Whether each action may be played, shaped as `rewards`."""
        return np.broadcast_to(self._means > -math.inf, self.rewards.shape)

    def solve(self) -> Solution:
        """Return the optimal q [H, S, A], v [H+1, S] and policy [H, S], by backward induction."""
        return self.induct()

    def induct(self, gamma: float = 1.0) -> Solution:
        """Run backward induction, with later rewards discounted by `gamma` a step."""
        q = np.empty((self.horizon, self.n_states, self.n_actions))
        v = np.zeros((self.horizon + 1, self.n_states))
        for step in reversed(range(self.horizon)):
            low, high, size = self._back_up(step, v[step + 1], q[step], v[step], gamma)
            # Once a backup adds the same to every state, so will the rest. The test is against
            # the rounding of the smallest value; the largest is at hand, and is tried first.
            span = high - low if step and self.stationary else math.inf
            if span <= ROUNDING * size and span <= ROUNDING * np.abs(v[step]).min():
                gains = np.cumsum(gamma ** np.arange(1, step + 1))[::-1] * ((low + high) / 2)
                q[:step], v[:step] = q[step] + gains[:, None, None], v[step] + gains[:, None]
                break
        require_finite(v)
        return Solution(q, v, q.argmax(axis=2))

    def _back_up(
        self, step: int, next_values: np.ndarray, q: np.ndarray, v: np.ndarray, gamma: float = 1.0
    ) -> tuple[float, float, float]:
        rows = self.rows if self.stationary else self.rows[step * q.size : (step + 1) * q.size]
        means = self._means if self.stationary else self._means[step]
        expected = rows.dot(next_values) if step + 1 < self.horizon else np.zeros(q.size)
        return compiled_back_up()(expected, means, gamma, self.terminal, next_values, q, v)


def _horizon(horizon: float | None, pairs: tuple[int, ...]) -> Any:
    if horizon is None and len(pairs) == 2:
        raise ValueError("horizon is required when the transitions have no step axis")
    steps = checks.horizon_or_inf(pairs[0] if horizon is None else horizon)
    if len(pairs) == 3 and steps != pairs[0]:
        raise ValueError(f"horizon is {steps}, but rewards have {pairs[0]} steps")
    return steps


def _terminal_mask(terminal: Any, n_states: int) -> np.ndarray:
    if terminal is None:
        return np.zeros(n_states, bool)
    is_set = isinstance(terminal, set | frozenset)
    marks = np.array(sorted(terminal) if is_set else terminal, ndmin=1)
    if marks.size and marks.size != max(marks.shape):
        raise ValueError(f"terminal must be a flat list of states or a mask, got {marks.shape}")
    marks, states = marks.ravel(), np.arange(n_states)
    # As state numbers, S zeros and ones would repeat a state or leave none to start from.
    binary = not is_set and np.isin(marks, (0, 1)).all()
    if binary and marks.size == n_states:
        return marks.astype(bool)
    if marks.dtype == bool or (binary and len(np.unique(marks)) < marks.size):
        raise ValueError(f"a terminal mask must have shape {states.shape}, got {marks.shape}")
    checks.require(np.isin(marks, states), "terminal", marks, "is not a state")
    return np.isin(states, marks)

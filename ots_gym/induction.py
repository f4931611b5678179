"""Backward induction, and the part of an MDP that it needs."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ots_gym import checks
from ots_gym.bellman import ROUNDING, compiled_back_up
from ots_gym.transitions import transition_rows


@dataclass(frozen=True, eq=False)
class Solution:
    """Optimal action values, state values and a greedy policy (ties go to the first action)."""

    q: np.ndarray
    v: np.ndarray
    policy: np.ndarray


class Dynamics:
    """A checked `TabularMDP` without a first state. Unless `copy`, it may share `transitions`."""

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        horizon: int | None,
        terminal: ArrayLike | None = None,
        copy: bool = True,
    ) -> None:
        means = checks.float_array("rewards", rewards)
        if means.ndim not in (2, 3) or means.size == 0:
            raise ValueError(f"rewards must have shape [H, S, A] or [S, A], got {means.shape}")
        self.stationary = means.ndim == 2
        self.n_states, self.n_actions = means.shape[-2:]
        self.horizon = _horizon(horizon, means)
        self.terminal = _terminal_mask(terminal, self.n_states)
        self.rows = transition_rows(transitions, means.shape, self.terminal[:, None], copy)
        self._means = means

    def solve(self) -> Solution:
        """Return the optimal q [H, S, A], v [H+1, S] and policy [H, S], by backward induction."""
        return self._solution

    @functools.cached_property
    def _solution(self) -> Solution:
        q = np.empty((self.horizon, self.n_states, self.n_actions))
        v = np.zeros((self.horizon + 1, self.n_states))
        for step in reversed(range(self.horizon)):
            low, high, size = self._back_up(step, v[step + 1], q[step], v[step])
            # Once a backup adds the same to every state, up to rounding, so will the rest.
            if step and self.stationary and high - low <= ROUNDING * size:
                gains = np.arange(step, 0, -1) * ((low + high) / 2)
                q[:step], v[:step] = q[step] + gains[:, None, None], v[step] + gains[:, None]
                q[:step, self.terminal] = v[:step, self.terminal] = 0.0
                break
        policy = q.argmax(axis=2)
        for array in (q, v, policy):
            array.setflags(write=False)
        return Solution(q, v, policy)

    def _back_up(
        self, step: int, next_values: np.ndarray, q: np.ndarray, v: np.ndarray
    ) -> tuple[float, float, float]:
        rows = self.rows if self.stationary else self.rows[step * q.size : (step + 1) * q.size]
        means = self._means if self.stationary else self._means[step]
        expected = rows.dot(next_values) if step + 1 < self.horizon else np.zeros(q.size)
        return compiled_back_up()(expected, means, 1.0, self.terminal, next_values, q, v)


def _horizon(horizon: int | None, rewards: np.ndarray) -> int:
    if horizon is None and rewards.ndim == 2:
        raise ValueError("horizon is required when rewards have shape [S, A]")
    steps = checks.horizon(len(rewards) if horizon is None else horizon, *rewards.shape[-2:])
    if rewards.ndim == 3 and steps != len(rewards):
        raise ValueError(f"horizon is {steps}, but rewards have {len(rewards)} steps")
    return steps


def _terminal_mask(terminal: ArrayLike | None, n_states: int) -> np.ndarray:
    if terminal is None:
        return np.zeros(n_states, bool)
    if isinstance(terminal, set | frozenset):
        terminal = sorted(terminal)
    marks = np.array(terminal, ndmin=1)
    states = np.arange(n_states)
    if marks.dtype != bool:
        checks.require(np.isin(marks, states), "terminal", marks, "is not a state")
        return np.isin(states, marks)
    if marks.shape != states.shape:
        raise ValueError(f"a terminal mask must have shape {states.shape}, got {marks.shape}")
    return marks

"""A tabular MDP, with its exact solution."""

import functools
import math
from os import PathLike
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from ots_gym import checks
from ots_gym.arrays.transitions import distribution, from_outcomes
from ots_gym.planning.average_reward import solve_average_reward
from ots_gym.planning.finite_horizon import Dynamics, Solution
from ots_gym.planning.long_run import LongRun
lazy from ots_gym.tabular.npz import DAMAGE, read_arguments
lazy from ots_gym.tabular.toy_text import read_table


class TabularMDP(Dynamics):
    """An MDP with H steps, S states and A actions. It cannot be changed.

    `solve` returns its optimal values, and `evaluate` those of any policy:

        Q*(h, s, a) = rewards[h, s, a] + sum over s' of transitions[h, s, a, s'] V*(h + 1, s')
        V*(h, s) = max over a of Q*(h, s, a),  V*(H, s) = 0

    With `horizon=math.inf` it never ends, and is judged by its reward per step. Then no array has a
    step axis, and `solve` returns what `planning.relative_value_iteration` does.

    Parameters
    ----------
    transitions : array [H, S, A, S] or [S, A, S]
        The probability of each next state; without the first axis, the same at every step. Or a
        SciPy sparse matrix with S columns and one row for each entry of `rewards`.
    rewards : array [H, S, A] or [S, A]
        Mean rewards. Rewards by next state have the shape of `transitions`, and are averaged.
        A reward of -inf forbids the action.
    initial : array [S]
        The distribution of the first state.
    horizon : int, math.inf or None, default None
        The steps in an episode. Needed only when the arrays have no step axis.
    terminal : array or None, default None
        The states that end an episode: their numbers, or a mask [S] of booleans or of zeros and
        ones. Their rows of `transitions` may be all zero.
    layout : "SAS", "ASS", "SSA" or None, default None
        The order of the axes of `transitions`, after any step axis. The last S is the next state.
        None means "SAS".
    allowed : boolean array [H, S, A], [S, A] or None, default None
        Which actions may be played. A forbidden one's row of `transitions` may be all zero.

    Attributes
    ----------
    stationary : bool
        Whether the arrays came without a step axis, and so are stored once.
    masked : bool
        Whether `allowed` or a reward of -inf was given.
    rows : [H*S*A, S], or [S*A, S] if stationary
        The transitions as stored: a NumPy array or a SciPy CSR array.

    Examples
    --------
    >>> from ots_gym import TabularMDP
    >>> transitions = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]  # action a leads to state a
    >>> rewards = [[0, 0], [0, 1]]  # staying in state 1 pays 1
    >>> mdp = TabularMDP(transitions, rewards, initial=[1, 0], horizon=3)
    >>> mdp.solve().v[0].tolist()
    [2.0, 3.0]
    >>> mdp.evaluate([0, 0])[0].tolist()  # always action 0
    [0.0, 0.0]
    """

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        initial: ArrayLike,
        horizon: float | None = None,
        terminal: ArrayLike | None = None,
        layout: str | None = None,
        allowed: ArrayLike | None = None,
    ) -> None:
        super().__init__(transitions, rewards, horizon, terminal, layout, allowed)
        self.initial = distribution("initial", initial, self.n_states)
        starts_alive = (self.initial == 0) | ~self.terminal
        checks.require(starts_alive, "initial", self.initial, "starts in a terminal state")
        self._freeze()

    @classmethod
    def from_gymnasium(cls, env: gym.Env, horizon: int | None = None) -> TabularMDP:
        """Build the MDP of a toy-text env, such as FrozenLake, from its transition table `P`.

        The MDP has one state more than the env: the last, where terminating transitions lead.

        Parameters
        ----------
        env : gymnasium.Env
            The env. A wrapper that may change the problem is refused.
        horizon : int or None, default None
            The steps in an episode. If None, the env's time limit.
        """
        return cls(**read_table(env, horizon))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> TabularMDP:
        """Read an `.npz` file whose arrays are named after the constructor's arguments."""
        try:
            return cls(**read_arguments(path))
        except DAMAGE as error:
            raise ValueError(f"cannot read an MDP from {path}: {error}") from None

    @property
    def transitions(self) -> np.ndarray:
        """Probabilities, shaped [*rewards.shape, S]. A sparse MDP builds them on each access."""
        rows = self.rows
        if not isinstance(rows, np.ndarray):
            checks.memory("dense transitions", 8 * rows.shape[0] * rows.shape[1])
            rows = rows.toarray()
        stored = rows.reshape(*self._means.shape, self.n_states)
        return np.broadcast_to(stored, (*self.rewards.shape, self.n_states))

    def solve(self) -> Any:
        """Return the optimal `Solution`: an `AverageRewardSolution` if the MDP never ends."""
        return self._solution

    @functools.cached_property
    def _solution(self) -> Solution:
        finite = self.horizon < math.inf
        solution = self.induct() if finite else solve_average_reward(self.rows, self._means)
        for array in (solution.q, solution.v, solution.policy):
            array.setflags(write=False)
        return solution

    def evaluate(self, policy: ArrayLike) -> np.ndarray:
        """Return the exact values [H+1, S] of a policy, from each step and state.

        If the MDP never ends, return the policy's reward per step [S], from each first state.

        Parameters
        ----------
        policy : array [H, S], [S] or [H, S, A]
            An action for each step and state, or for each state; or each action's probability.
            If the MDP never ends, [S] or [S, A]. A forbidden action is an error.
        """
        weights = self._action_weights(policy)
        forbidden = (weights > 0) & ~self.allowed & ~self.terminal[:, None]
        if forbidden.any():
            *_, state, action = np.argwhere(forbidden)[0]
            raise ValueError(f"policy plays action {action} in state {state}, which is not allowed")
        if self.horizon == math.inf:
            pairs = np.arange(weights.size).reshape(weights.shape)
            moves = from_outcomes(pairs, 1.0 * weights, weights.size) @ self.rows
            return LongRun(moves, _weighted(self._means, weights)).gains()
        q, v = np.empty(weights.shape[1:]), np.zeros((self.horizon + 1, self.n_states))
        for step in reversed(range(self.horizon)):
            self._back_up(step, v[step + 1], q, v[step])
            v[step] = _weighted(q, weights[step])
        return v

    def _action_weights(self, policy: ArrayLike) -> np.ndarray:
        table, shape = checks.float_array("policy", policy), self.rewards.shape
        if table.shape == shape:
            checks.require(table >= 0, "policy", table, "is negative")
            sums = table.sum(axis=-1)
            checks.require(np.isclose(sums, 1), "the sum of policy", sums, "is not 1")
            return table / sums[..., None]
        if table.shape not in (shapes := dict.fromkeys([shape[:-1], shape[-2:-1]])):
            options = ", ".join(map(str, shapes))
            raise ValueError(f"policy must have shape {options} or {shape}, got {table.shape}")
        actions = np.arange(self.n_actions)
        checks.require(np.isin(table, actions), "policy", table, "is not an action")
        return np.broadcast_to(table[..., None] == actions, shape)

    def _freeze(self) -> None:
        rows = self.rows
        parts = [rows] if isinstance(rows, np.ndarray) else [rows.data, rows.indices, rows.indptr]
        for array in (*parts, self._means, self.initial, self.terminal):
            array.setflags(write=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_solution"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._freeze()

    def __deepcopy__(self, memo: dict[int, Any]) -> TabularMDP:
        return self  # gym.make copies its arguments

    def __repr__(self) -> str:
        sizes = f"horizon={self.horizon}, n_states={self.n_states}, n_actions={self.n_actions}"
        return f"TabularMDP({sizes})"


def _weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average over actions. One that is never played may be worth -inf."""
    return (weights * np.where(weights > 0, values, 0)).sum(axis=1)

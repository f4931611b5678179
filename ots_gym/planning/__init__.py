"""Planners for known MDPs: sections 4.2.1 to 4.2.3 of Zhang (2023).

The discounted ones take `transitions` [S, A, S], or SciPy sparse [S * A, S], `rewards` [S, A] and
0 <= `gamma` < 1; or a stationary `TabularMDP` and `gamma`. They return v [S], q [S, A] and a greedy
policy [S]. Rewards by next state and `layout` are as in `TabularMDP`.

In every planner a reward of -inf forbids its action, and q is -inf there.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import optimize, sparse

from ots_gym import checks
from ots_gym.arrays.sizes import n_outcomes
from ots_gym.arrays.transitions import distribution
from ots_gym.planning.average_reward import AverageRewardSolution, solve_average_reward
from ots_gym.planning.discounted import DiscountedMDP, stationary_tables
from ots_gym.planning.finite_horizon import Dynamics, Solution

__all__ = [
    "AverageRewardSolution",
    "LinearProgramSolution",
    "backward_induction",
    "linear_program",
    "policy_iteration",
    "relative_value_iteration",
    "value_iteration",
]

_WARM_UP = 50  # sweeps times actions before policy iteration: about the cost of one evaluation
_HIGHS_BYTES = 250  # for each coefficient of the program


@dataclass(frozen=True, eq=False)
class LinearProgramSolution(Solution):
    """A `Solution` that also says how often the optimal policy plays each state-action pair.

        occupancy[s, a] = (1 - gamma) * sum over t of gamma^t P(state s and action a at time t)

    Attributes
    ----------
    occupancy : array [S, A]
        The discounted share of time in each pair. It sums to 1.

    Examples
    --------
    >>> from ots_gym.planning import linear_program
    >>> transitions = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]  # action a leads to state a
    >>> rewards = [[0, 0], [0, 1]]  # staying in state 1 pays 1
    >>> best = linear_program(transitions, rewards, gamma=0.9, initial=[1, 0])
    >>> best.occupancy.round(6).tolist()
    [[0.0, 0.1], [0.0, 0.9]]
    """

    occupancy: np.ndarray


def backward_induction(
    transitions: Any,
    rewards: ArrayLike | None = None,
    horizon: int | None = None,
    layout: str | None = None,
    gamma: float = 1.0,
) -> Solution:
    """Solve a finite-horizon MDP exactly, from its last step back to its first.

        q[h] = rewards[h] + gamma * transitions[h] @ v[h + 1]
        v[h] = max over actions of q[h],  v[H] = 0

    Parameters
    ----------
    transitions : array, sparse matrix or TabularMDP
        As `TabularMDP` takes them, or a whole `TabularMDP`, which is passed alone.
    rewards : array [H, S, A], [S, A] or None, default None
        Mean rewards. Needed with arrays.
    horizon : int or None, default None
        The steps in an episode. Needed when the arrays have no step axis.
    layout : "SAS", "ASS", "SSA" or None, default None
        The order of the axes of `transitions`, after any step axis. The last S is the next state.
        None means "SAS".
    gamma : float, default 1.0
        The discount, from 0 to 1.

    Returns
    -------
    Solution
        Optimal q [H, S, A], v [H+1, S] and policy [H, S].

    Examples
    --------
    >>> from ots_gym.planning import backward_induction
    >>> transitions = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]  # action a leads to state a
    >>> rewards = [[0, 0], [0, 1]]  # staying in state 1 pays 1
    >>> backward_induction(transitions, rewards, horizon=3).v[0].tolist()
    [2.0, 3.0]
    """
    gamma, mdp = checks.number("gamma", gamma, 0, 1), transitions
    if not isinstance(mdp, Dynamics):
        mdp = Dynamics(transitions, rewards, horizon, layout=layout, copy=False)
    elif rewards is not None or layout is not None or horizon not in (None, mdp.horizon):
        raise ValueError("a TabularMDP has its own rewards, horizon and layout: pass it alone")
    if mdp.horizon == math.inf:
        raise ValueError(
            "backward_induction needs a finite horizon: use relative_value_iteration, "
            "or policy_iteration with a discount"
        )
    return mdp.solve() if gamma == 1 else mdp.induct(gamma)


def relative_value_iteration(
    transitions: Any, rewards: ArrayLike | None = None, layout: str | None = None
) -> AverageRewardSolution:
    """Find the best reward per step of an MDP that never ends.

        q = rewards - gain + transitions @ v,  v = max over actions of q

    The sweeps are damped, so periodic chains converge too. Where they converge slowly, policy
    iteration finishes the work. An MDP whose best gain depends on the first state is an error.

    Parameters
    ----------
    transitions : array [S, A, S], sparse matrix [S * A, S] or TabularMDP
        The probability of each next state, or an MDP that is the same at every step.
    rewards : array [S, A] or None, default None
        Mean rewards, or rewards by next state as in `TabularMDP`. Needed with arrays.
    layout : "SAS", "ASS", "SSA" or None, default None
        The order of the axes of `transitions`. The last S is the next state. None means "SAS".

    Returns
    -------
    AverageRewardSolution
        The optimal gain, q [S, A], v [S] and policy [S].

    Examples
    --------
    >>> from ots_gym.planning import relative_value_iteration
    >>> transitions = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]  # action a leads to state a
    >>> rewards = [[0, 0], [3, 1]]  # going back and forth pays 3 every other step
    >>> best = relative_value_iteration(transitions, rewards)
    >>> round(best.gain, 6), best.policy.tolist()
    (1.5, [1, 0])
    """
    return solve_average_reward(*stationary_tables(transitions, rewards, layout))


def value_iteration(
    transitions: Any,
    rewards: ArrayLike | None = None,
    gamma: float | None = None,
    tolerance: float = 1e-8,
    layout: str | None = None,
) -> Solution:
    """Solve a discounted MDP by repeating the Bellman backup until the values are close enough.

        q = rewards + gamma * transitions @ v,  v = max over actions of q

    If one sweep changes the values by between lo and hi, the optimum lies between lo and hi times
    gamma / (1 - gamma) above the new values. Stopping on that span, and returning the middle, takes
    far fewer sweeps than waiting for the change itself to vanish.

    Parameters
    ----------
    transitions : array [S, A, S], sparse matrix [S * A, S] or TabularMDP
        The probability of each next state, or an MDP that is the same at every step.
    rewards : array [S, A] or None, default None
        Mean rewards, or rewards by next state as in `TabularMDP`. Needed with arrays.
    gamma : float
        The discount, at least 0 and below 1. It must be given.
    tolerance : float, default 1e-8
        How far v and q may be from the optimum. Where values and rewards are below 1, it shrinks
        with them.
    layout : "SAS", "ASS", "SSA" or None, default None
        The order of the axes of `transitions`, after any step axis. The last S is the next state.
        None means "SAS".

    Returns
    -------
    Solution
        Optimal q [S, A], v [S] and policy [S].

    Examples
    --------
    >>> from ots_gym.planning import value_iteration
    >>> transitions = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]  # action a leads to state a
    >>> rewards = [[0, 0], [0, 1]]  # staying in state 1 pays 1
    >>> value_iteration(transitions, rewards, gamma=0.9).v.round(6).tolist()
    [9.0, 10.0]
    """
    model = DiscountedMDP.checked(transitions, rewards, gamma, layout)
    tolerance = checks.number("tolerance", tolerance, 1e-300)
    least_reward = np.abs(model.rewards).min(where=model.rewards != 0, initial=1.0)
    finest = max(tolerance * least_reward, 1e-320)
    q, v = np.empty_like(model.rewards), model.rewards.max(axis=1)
    for _ in range(model.most_sweeps(finest)):
        low, high, _ = model.back_up(q, v)
        error = model.reach * (high - low) / 2
        if error <= tolerance:
            middle = model.extrapolate(v, low, high)
            if error <= max(finest, tolerance * np.abs(middle).min()):
                return model.solution(middle)
    return model.solution(v)  # the rounding of large values kept the span open


def policy_iteration(
    transitions: Any,
    rewards: ArrayLike | None = None,
    gamma: float | None = None,
    layout: str | None = None,
) -> Solution:
    """Solve a discounted MDP by evaluating and improving a policy until it no longer changes.

        evaluate:  v = r + gamma * P v,  for the policy's rewards r and transitions P
        improve:   policy = argmax over actions of (rewards + gamma * transitions @ v)

    The values are exact up to rounding.

    Parameters
    ----------
    transitions : array [S, A, S], sparse matrix [S * A, S] or TabularMDP
        The probability of each next state, or an MDP that is the same at every step.
    rewards : array [S, A] or None, default None
        Mean rewards, or rewards by next state as in `TabularMDP`. Needed with arrays.
    gamma : float
        The discount, at least 0 and below 1. It must be given.
    layout : "SAS", "ASS", "SSA" or None, default None
        The order of the axes of `transitions`, after any step axis. The last S is the next state.
        None means "SAS".

    Returns
    -------
    Solution
        Optimal q [S, A], v [S] and policy [S].

    Examples
    --------
    >>> from ots_gym.planning import policy_iteration
    >>> transitions = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]  # action a leads to state a
    >>> rewards = [[0, 0], [0, 1]]  # staying in state 1 pays 1
    >>> policy_iteration(transitions, rewards, gamma=0.9).policy.tolist()
    [1, 1]
    """
    model = DiscountedMDP.checked(transitions, rewards, gamma, layout)
    q, v = model.rewards.copy(), model.rewards.max(axis=1)
    for _ in range(min(4, _WARM_UP // model.n_actions)):
        model.back_up(q, v)
    return model.improve(q.argmax(axis=1), v)


def linear_program(
    transitions: Any,
    rewards: ArrayLike | None = None,
    gamma: float | None = None,
    initial: ArrayLike | None = None,
    layout: str | None = None,
) -> LinearProgramSolution:
    """Solve a discounted MDP as a linear program, and find where its best policy spends its time.

        minimise the mean of v,  subject to v >= rewards + gamma * transitions @ v for each action

    The values are exact up to rounding. The occupancy solves the dual program.

    Parameters
    ----------
    transitions : array [S, A, S], sparse matrix [S * A, S] or TabularMDP
        The probability of each next state, or an MDP that is the same at every step.
    rewards : array [S, A] or None, default None
        Mean rewards, or rewards by next state as in `TabularMDP`. Needed with arrays.
    gamma : float
        The discount, at least 0 and below 1. It must be given.
    initial : array [S] or None, default None
        The distribution of the first state, for the occupancy. If None, it is uniform, or a
        `TabularMDP`'s own.
    layout : "SAS", "ASS", "SSA" or None, default None
        The order of the axes of `transitions`, after any step axis. The last S is the next state.
        None means "SAS".

    Returns
    -------
    LinearProgramSolution
        Optimal q [S, A], v [S] and policy [S], and the occupancy [S, A].

    Examples
    --------
    >>> from ots_gym.planning import linear_program
    >>> transitions = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]  # action a leads to state a
    >>> rewards = [[0, 0], [0, 1]]  # staying in state 1 pays 1
    >>> linear_program(transitions, rewards, gamma=0.9).v.round(6).tolist()
    [9.0, 10.0]
    """
    model = DiscountedMDP.checked(transitions, rewards, gamma, layout)
    checks.memory("the program", _HIGHS_BYTES * (n_outcomes(model.rows) + 4 * model.rewards.size))
    uniform = np.full(model.n_states, 1 / model.n_states)
    if initial is None:
        initial = transitions.initial if isinstance(transitions, Dynamics) else uniform
    initial = distribution("initial", initial, model.n_states)
    own_state = sparse.kron(sparse.eye_array(model.n_states), np.ones((model.n_actions, 1)))
    allowed = model.rewards > -np.inf
    constraints = (model.gamma * sparse.csr_array(model.rows) - own_state)[allowed.ravel()]
    limits = -model.rewards[allowed] / (np.abs(model.rewards[allowed]).max() or 1.0)
    # Only weight on every state makes the solution optimal in every state.
    result = optimize.linprog(uniform, constraints, limits, bounds=(None, None))
    if not result.success:
        raise RuntimeError(f"HiGHS could not solve the program: {result.message}")
    # HiGHS's tolerances are absolute, so it cannot see rewards far below the largest. Policy
    # iteration from its answer corrects that: each improvement is a simplex pivot of the dual.
    duals = model.rewards.copy()
    duals[allowed] = np.abs(result.ineqlin.marginals)
    best = model.improve(duals.argmax(axis=1), np.zeros(model.n_states))
    occupancy = np.zeros_like(model.rewards)
    shares = model.following(best.policy).occupancy(initial)
    occupancy[np.arange(model.n_states), best.policy] = shares
    return LinearProgramSolution(best.q, best.v, best.policy, occupancy)

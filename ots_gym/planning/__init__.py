"""Planners for known MDPs: sections 4.2.1 to 4.2.3 of Zhang (2023).

The discounted ones take `transitions` [S, A, S], or SciPy sparse [S * A, S], `rewards` [S, A] and
0 <= `gamma` < 1; or a stationary `TabularMDP` and `gamma`. They return v [S], q [S, A] and a greedy
policy [S]. Rewards by next state and `layout` are as in `TabularMDP`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ots_gym import checks
from ots_gym.arrays.sizes import n_outcomes
from ots_gym.arrays.transitions import distribution
from ots_gym.planning.discounted import DiscountedMDP
from ots_gym.planning.finite_horizon import Dynamics, Solution

_WARM_UP = 50  # sweeps times actions before policy iteration: about the cost of one evaluation
_HIGHS_BYTES = 250  # for each coefficient of the program


@dataclass(frozen=True, eq=False)
class LinearProgramSolution(Solution):
    """A solution with the optimal policy's discounted occupancy [S, A], which sums to 1."""

    occupancy: np.ndarray


def backward_induction(
    transitions: Any,
    rewards: ArrayLike | None = None,
    horizon: int | None = None,
    layout: str | None = None,
) -> Solution:
    """Solve a `TabularMDP`, or arrays as it takes them: q [H, S, A], v [H+1, S], policy [H, S]."""
    if not isinstance(transitions, Dynamics):
        return Dynamics(transitions, rewards, horizon, layout=layout, copy=False).solve()
    if rewards is not None or layout is not None or horizon not in (None, transitions.horizon):
        raise ValueError("a TabularMDP has its own rewards, horizon and layout: pass it alone")
    return transitions.solve()


def value_iteration(
    transitions: Any,
    rewards: ArrayLike | None = None,
    gamma: float | None = None,
    tolerance: float = 1e-8,
    layout: str | None = None,
) -> Solution:
    """Iterate the Bellman operator until v and q are within `tolerance` of the optimum.

    Where values and rewards are below 1, `tolerance` shrinks with them.

    If one sweep changes the values by between lo and hi, the optimum lies between lo and hi times
    gamma / (1 - gamma) above the new values. Stopping on that span, and returning the middle,
    takes far fewer sweeps than waiting for the change itself to vanish.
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
    """Evaluate and improve a policy until it is optimal. The values are exact up to rounding."""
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
    """Minimise the mean of v subject to v >= r + gamma P v. The values are exact up to rounding.

    The occupancy measure, which solves the dual, starts from `initial`: by default uniform, or a
    `TabularMDP`'s own.
    """
    from scipy import optimize, sparse

    model = DiscountedMDP.checked(transitions, rewards, gamma, layout)
    checks.memory("the program", _HIGHS_BYTES * (n_outcomes(model.rows) + 4 * model.rewards.size))
    uniform = np.full(model.n_states, 1 / model.n_states)
    if initial is None:
        initial = transitions.initial if isinstance(transitions, Dynamics) else uniform
    initial = distribution("initial", initial, model.n_states)
    own_state = sparse.kron(sparse.eye_array(model.n_states), np.ones((model.n_actions, 1)))
    constraints = model.gamma * sparse.csr_array(model.rows) - own_state
    limits = -model.rewards.ravel() / (np.abs(model.rewards).max() or 1.0)
    # Only weight on every state makes the solution optimal in every state.
    result = optimize.linprog(uniform, constraints, limits, bounds=(None, None))
    if not result.success:
        raise RuntimeError(f"HiGHS could not solve the program: {result.message}")
    # HiGHS's tolerances are absolute, so it cannot see rewards far below the largest. A policy is
    # a basis of the dual and improving it is pivoting, so the last pivots are made here.
    basis = np.abs(result.ineqlin.marginals).reshape(model.rewards.shape).argmax(axis=1)
    best = model.improve(basis, np.zeros(model.n_states))
    occupancy = np.zeros_like(model.rewards)
    shares = model.following(best.policy).occupancy(initial)
    occupancy[np.arange(model.n_states), best.policy] = shares
    return LinearProgramSolution(best.q, best.v, best.policy, occupancy)

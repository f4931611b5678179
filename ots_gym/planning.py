"""Planners for known MDPs: sections 4.2.1 to 4.2.3 of Zhang (2023).

The discounted ones take `transitions` [S, A, S], or SciPy sparse [S * A, S], `rewards` [S, A] and
0 <= `gamma` < 1. They return v [S], q [S, A] and a greedy policy [S].
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ots_gym import checks
from ots_gym.bellman import ROUNDING
from ots_gym.discounted import DiscountedMDP
from ots_gym.induction import Dynamics, Solution
from ots_gym.mdp import TabularMDP
from ots_gym.transitions import distribution

_WARM_UP = 50  # sweeps times actions before policy iteration: about the cost of one evaluation


@dataclass(frozen=True, eq=False)
class LinearProgramSolution(Solution):
    """A solution with the optimal policy's discounted occupancy [S, A], which sums to 1."""

    occupancy: np.ndarray


def backward_induction(
    transitions: Any, rewards: ArrayLike | None = None, horizon: int | None = None
) -> Solution:
    """Solve a `TabularMDP`, or arrays as it takes them: q [H, S, A], v [H+1, S], policy [H, S]."""
    if isinstance(transitions, TabularMDP):
        return transitions.solve()
    if rewards is None:
        raise ValueError("rewards must have shape [H, S, A] or [S, A]")
    return Dynamics(transitions, rewards, horizon, copy=False).solve()


def value_iteration(
    transitions: Any, rewards: ArrayLike, gamma: float, tolerance: float = 1e-8
) -> Solution:
    """Iterate the Bellman operator until v and q are within `tolerance` of the optimum.

    If one sweep changes the values by between lo and hi, the optimum lies between lo and hi times
    gamma / (1 - gamma) above the new values. Stopping on that span, and returning the middle,
    takes far fewer sweeps than waiting for the change itself to vanish.
    """
    model = DiscountedMDP.checked(transitions, rewards, gamma)
    tolerance = checks.number("tolerance", tolerance, 1e-300)
    q, v = np.empty_like(model.rewards), model.rewards.max(axis=1)
    for _ in range(model.most_sweeps(tolerance)):
        low, high, _ = model.back_up(q, v)
        if model.reach * (high - low) <= 2 * tolerance:
            break
    return model.solution(model.extrapolate(v, low, high))


def policy_iteration(transitions: Any, rewards: ArrayLike, gamma: float) -> Solution:
    """Evaluate and improve a policy until it is optimal. The values are exact up to rounding."""
    model = DiscountedMDP.checked(transitions, rewards, gamma)
    q, v = model.rewards.copy(), model.rewards.max(axis=1)
    for _ in range(min(4, _WARM_UP // model.n_actions)):
        model.back_up(q, v)
    states, policy = np.arange(model.n_states), q.argmax(axis=1)
    seen = set()  # rounding could otherwise make tied policies take turns for ever
    while policy.tobytes() not in seen:
        seen.add(policy.tobytes())
        greedy = model.solution(v := model.evaluate(policy, v))
        improves = greedy.v > greedy.q[states, policy] + ROUNDING * np.abs(v).max()
        policy = np.where(improves, greedy.policy, policy)
    return Solution(greedy.q, v, policy)


def linear_program(
    transitions: Any, rewards: ArrayLike, gamma: float, initial: ArrayLike | None = None
) -> LinearProgramSolution:
    """Minimise the mean of v subject to v >= r + gamma P v, with HiGHS, to about 1e-9.

    The dual gives the occupancy measure from `initial`, which is uniform by default.
    """
    from scipy import optimize, sparse

    model = DiscountedMDP.checked(transitions, rewards, gamma)
    uniform = np.full(model.n_states, 1 / model.n_states)
    own_state = sparse.kron(sparse.eye_array(model.n_states), np.ones((model.n_actions, 1)))
    constraints = model.gamma * sparse.csr_array(model.rows) - own_state
    unit = np.abs(model.rewards).max() or 1.0  # HiGHS's tolerances are absolute

    def occupancy(weights: np.ndarray) -> np.ndarray:
        limits = -model.rewards.ravel() / unit
        options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        result = optimize.linprog(
            weights, constraints, limits, bounds=(None, None), options=options
        )
        if not result.success:
            raise RuntimeError(f"HiGHS could not solve the program: {result.message}")
        return (1 - model.gamma) * np.abs(result.ineqlin.marginals).reshape(model.rewards.shape)

    # Only weight on every state makes the solution optimal in every state. HiGHS drops tiny
    # coefficients, so the values are taken from its policy rather than from its primal.
    measure = occupancy(uniform)
    policy = measure.argmax(axis=1)
    v = model.evaluate(policy, np.zeros(model.n_states))
    if initial is not None:
        measure = occupancy(distribution("initial", initial, model.n_states))
    return LinearProgramSolution(model.solution(v).q, v, policy, measure)

"""Planners against exact fractions, with rewards whose sizes are far apart."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from ots_gym import TabularEnv, TabularMDP
from ots_gym.planning import backward_induction, linear_program, policy_iteration, value_iteration

planners = pytest.mark.parametrize("planner", [value_iteration, policy_iteration, linear_program])
exact = np.vectorize(Fraction, otypes=[object])


@st.composite
def models(draw):
    """Probabilities are eighths, so that floats hold them exactly; many are zero."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    pairs = rng.integers(2, 7), rng.integers(1, 4)
    transitions = rng.multinomial(8, rng.dirichlet(np.full(pairs[0], 0.1), pairs)) / 8
    sizes = draw(
        st.lists(st.sampled_from([0, 1e-100, 1e-12, 1, 1e12, 1e100]), min_size=1, max_size=3)
    )
    return transitions, rng.normal(size=pairs) * rng.choice(sizes, pairs)


def exact_values(transitions, rewards, gamma):
    system = np.column_stack([exact(np.eye(len(rewards))) - gamma * transitions, rewards])
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1]


def exact_optimum(transitions, rewards, gamma):
    """Return q, and the size of the terms that each entry sums."""
    transitions, rewards, gamma = exact(transitions), exact(rewards), Fraction(gamma)
    states, policy = np.arange(len(rewards)), np.zeros(len(rewards), int)
    while True:
        moves, paid = transitions[states, policy], rewards[states, policy]
        q = rewards + gamma * transitions.dot(exact_values(moves, paid, gamma))
        if (q.max(axis=1) == q[states, policy]).all():
            sizes = abs(rewards) + gamma * transitions.dot(exact_values(moves, abs(paid), gamma))
            return q.astype(float), sizes.astype(float)
        policy = q.argmax(axis=1)


@planners
@settings(max_examples=100)
@given(models(), st.sampled_from([0, 0.5, 0.9, 0.99]), st.booleans())
def test_each_value_is_right_for_its_own_size(planner, model, gamma, as_sparse):
    transitions, rewards = model
    q, sizes = exact_optimum(transitions, rewards, gamma)
    given_as = sparse.csr_array(transitions.reshape(rewards.size, -1)) if as_sparse else transitions
    solution, allowed = planner(given_as, rewards, gamma), 1e-11 * sizes
    if planner is value_iteration:
        allowed += 1e-8 * np.maximum(sizes, abs(rewards).min(where=rewards != 0, initial=1))
    states, best = np.arange(len(q)), q.argmax(axis=1)
    assert (abs(solution.q - q) <= allowed).all()
    assert (abs(solution.v - q.max(axis=1)) <= allowed[states, best]).all()
    assert (q.max(axis=1) - q[states, solution.policy] <= 2 * allowed[states, best]).all()


@settings(max_examples=100)
@given(models())
def test_each_step_of_backward_induction_is_right_for_its_own_size(model):
    solution, (transitions, rewards) = backward_induction(*model, 12), map(exact, model)
    states = np.arange(len(rewards))
    v = size = exact(np.zeros(len(rewards)))
    for step in reversed(range(12)):
        q, sizes = rewards + transitions.dot(v), abs(rewards) + transitions.dot(size)
        assert (abs(exact(solution.q[step]) - q) <= 1e-12 * sizes).all()
        v, size = q.max(axis=1), sizes[states, q.argmax(axis=1)]


@planners
@pytest.mark.parametrize("scale", [1, 1e-12])
@pytest.mark.parametrize("penalty", [-1e12, np.finfo(float).min])
def test_a_forbidden_action(planner, scale, penalty):
    transitions = [[[0.7, 0.3], [1, 0], [1, 0]], [[0.5, 0.5], [0, 1], [1, 0]]]
    solution = planner(transitions, scale * np.array([[3, 1, penalty], [0, 1, 0]]), 0.9)
    # v0 = 3 + 0.9 (0.7 v0 + 0.3 v1) and v1 = 0.9 v0.
    assert solution.v / scale == pytest.approx([3 / 0.127, 2.7 / 0.127])
    assert solution.policy.tolist() == [0, 2]


@planners
@pytest.mark.parametrize("layout", [np.array, lambda p: sparse.csr_array(p.reshape(800, 400))])
def test_a_ruinous_state_that_nothing_reaches_changes_no_other(planner, layout):
    rng = np.random.default_rng(0)
    transitions, rewards = np.zeros((400, 2, 400)), rng.random((400, 2))
    transitions[..., 1:] = rng.multinomial(16, np.full(399, 1 / 399), (400, 2)) / 16
    rewards[0], v = -1e15, np.zeros(399)
    for _ in range(60):
        v = (rewards[1:] + 0.5 * transitions[1:, :, 1:] @ v).max(axis=1)
    assert planner(layout(transitions), rewards, 0.5).v[1:] == pytest.approx(v, abs=2e-8)


def test_regret_beside_a_ruinous_state():
    # From 0, stop in 1 for 0.002, or move to 2, which pays 0.001 a step. Nothing reaches 3.
    transitions = np.eye(4)[[[1, 2], [1, 1], [2, 2], [1, 1]]]
    rewards = [[0.002, 0], [0, 0], [0.001, 0.001], [-1e12, -1e12]]
    env = TabularEnv(TabularMDP(transitions, rewards, [1, 0, 0, 0], horizon=11))
    env.reset(seed=0)
    assert env.step(0)[4]["regret"] == pytest.approx(0.01 - 0.002)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "planner", [backward_induction, value_iteration, policy_iteration, linear_program]
)
def test_values_that_overflow_are_refused(planner):
    with pytest.raises(ValueError, match="overflows"):
        planner([[[1]]], [[1e308]], 10 if planner is backward_induction else 0.9)

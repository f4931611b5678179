import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quantecon.markov import DiscreteDP
from quantecon.markov import backward_induction as their_backward_induction
from scipy import sparse

from ots_gym import TabularMDP
from ots_gym.planning import backward_induction, linear_program, policy_iteration, value_iteration
from support import fork, random_mdp

planners = pytest.mark.parametrize("planner", [value_iteration, policy_iteration, linear_program])


@st.composite
def models(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    pairs = draw(st.integers(1, 15)), draw(st.integers(1, 4))
    transitions = rng.dirichlet(np.full(pairs[0], draw(st.sampled_from([0.02, 1]))), pairs)
    return transitions, rng.normal(size=pairs), draw(st.sampled_from([0, 0.5, 0.95, 0.999]))


@planners
@given(models(), st.booleans())
def test_planners_agree_with_quantecon(planner, model, as_sparse):
    transitions, rewards, gamma = model
    expected = DiscreteDP(rewards, transitions, gamma).solve("policy_iteration").v
    given_as = sparse.csr_array(transitions.reshape(rewards.size, -1)) if as_sparse else transitions
    solution = planner(given_as, rewards, gamma)
    assert solution.v == pytest.approx(expected, abs=1e-7)
    assert solution.q == pytest.approx(rewards + gamma * transitions @ expected, abs=1e-7)
    assert solution.q[range(len(rewards)), solution.policy] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("gamma", [0, 0.5, 0.999])
@pytest.mark.parametrize("staying", [0, 0.99], ids=["mixing fast", "mixing slowly"])
@pytest.mark.parametrize("layout", [np.array, lambda p: sparse.csr_array(p.reshape(300, 150))])
def test_policy_iteration_is_exact_on_many_states(gamma, staying, layout):
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(150), (150, 2)), rng.normal(size=(150, 2))
    transitions = (1 - staying) * moves + staying * np.eye(150)[:, None]
    expected = DiscreteDP(rewards, transitions, gamma).solve("policy_iteration")
    solution = policy_iteration(layout(transitions), rewards, gamma)
    assert solution.v == pytest.approx(expected.v, rel=1e-11)
    assert (solution.policy == expected.sigma).all()


@planners
@pytest.mark.parametrize("reward", [0, 2])
def test_ties(planner, reward):
    solution = planner(np.full((3, 2, 3), 1 / 3), np.full((3, 2), reward), 0.9)
    assert solution.v == pytest.approx(reward * 10)


@given(models())
def test_value_iteration_keeps_a_loose_tolerance(model):
    assert value_iteration(*model, tolerance=0.1).v == pytest.approx(
        policy_iteration(*model).v, abs=0.1
    )


@given(models())
def test_occupancy_is_that_of_the_policy(model):
    transitions, rewards, gamma = model
    states, initial = range(len(rewards)), np.eye(len(rewards))[0]
    solution = linear_program(*model, initial=initial)
    flow = np.eye(len(rewards)) - gamma * transitions[states, solution.policy].T
    expected = np.linalg.solve(flow, (1 - gamma) * initial)
    assert solution.occupancy[states, solution.policy] == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("ignore:infinite horizon")
@pytest.mark.parametrize("horizon", [1, 2, 70])
@given(model=models())
def test_backward_induction_agrees_with_quantecon(model, horizon):
    transitions, rewards, _ = model
    expected = their_backward_induction(DiscreteDP(rewards, transitions, 1.0), horizon)[0]
    assert backward_induction(transitions, rewards, horizon).v == pytest.approx(expected, abs=1e-10)


@planners
@pytest.mark.parametrize("gamma", [1, -0.1, np.nan])
def test_a_bad_discount_is_named(planner, gamma):
    with pytest.raises(ValueError, match="gamma must be"):
        planner([[[1]]], [[1]], gamma)


@planners
@pytest.mark.parametrize(
    "arguments",
    [
        lambda mdp: (mdp,),
        lambda mdp: (mdp.rows, mdp.rewards[0]),
        lambda mdp: (mdp.transitions[0], mdp.rewards[0]),
        lambda mdp: (mdp.transitions, mdp.rewards),
    ],
)
def test_planners_take_a_toy_text_model(planner, arguments):
    mdp = TabularMDP.from_gymnasium(gym.make("CliffWalking-v1"), horizon=5)
    thirteen_steps = -(1 - 0.9**13) / (1 - 0.9)
    assert planner(*arguments(mdp), 0.9).v[[36, 48]] == pytest.approx([thirteen_steps, 0], abs=1e-8)


@planners
@pytest.mark.parametrize("last_row", [[0, 0], [1, 0]])
def test_terminal_states_stay_worthless_under_a_discount(planner, last_row):
    mdp = TabularMDP([[[0.5, 0.5]], [last_row]], [[3], [7]], [1, 0], horizon=1, terminal=[1])
    assert planner(mdp, gamma=0.5).v == pytest.approx([4, 0], abs=1e-8)


def test_arguments_that_do_not_fit_a_tabular_mdp_are_refused():
    with pytest.raises(ValueError, match="pass it alone"):
        backward_induction(fork(), horizon=3)
    with pytest.raises(ValueError, match="pass only gamma"):
        policy_iteration(fork(), np.ones((3, 2)), 0.9)
    with pytest.raises(ValueError, match="the same at every step"):
        policy_iteration(random_mdp(0), 0.9)


def test_occupancy_starts_from_a_tabular_mdps_own_first_state():
    # The first step weighs 1 - gamma. The rest is spent where the better action leads.
    occupancy = linear_program(fork(), gamma=0.9).occupancy
    assert occupancy.sum(axis=1) == pytest.approx([0.1, 0.9 * 0.7, 0.9 * 0.3])


def test_backward_induction_gives_ties_to_the_first_action():
    assert backward_induction(np.ones((1, 3, 1)), [[0, 1, 1]], 2).policy.tolist() == [[1], [1]]

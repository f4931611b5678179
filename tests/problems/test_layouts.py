import numpy as np
import pytest
from scipy import sparse

from ots_gym import TabularEnv, TabularMDP
from ots_gym.planning import backward_induction, linear_program, policy_iteration, value_iteration


def arrays(*pairs):
    rng = np.random.default_rng(0)
    transitions = rng.dirichlet(np.ones(pairs[-2]), pairs)
    return transitions, rng.random(transitions.shape)


@pytest.mark.parametrize("pairs", [(3, 2), (3, 3), (4, 3, 2), (3, 3, 3)])
@pytest.mark.parametrize("by_next_state", [False, True])
@pytest.mark.parametrize(
    ("layout", "axes", "as_sparse"),
    [
        (None, "sat", False),
        (None, "sat", True),
        ("ASS", "ast", False),
        ("[a, s, s']", "ast", True),
        ("SSA", "sta", False),
    ],
)
def test_every_layout_gives_the_same_mdp(pairs, by_next_state, layout, axes, as_sparse):
    transitions, rewards = arrays(*pairs)
    means = np.einsum("...t,...t", transitions, rewards)
    moves, paid = (np.einsum(f"...sat->...{axes}", array) for array in (transitions, rewards))
    moves = sparse.coo_matrix(moves.reshape(-1, 3)) if as_sparse else moves
    horizon = 5 if len(pairs) == 2 else None
    mdp = TabularMDP(moves, paid if by_next_state else means, [1, 0, 0], horizon, layout=layout)
    assert np.allclose(mdp.transitions, transitions)
    assert np.allclose(mdp.rewards, means)


@pytest.mark.parametrize(
    "planner", [backward_induction, value_iteration, policy_iteration, linear_program]
)
def test_planners_take_a_layout(planner):
    # Action 0 stays and action 1 moves to state 1. Arriving there pays 1.
    transitions, rewards = [np.eye(2), [[0, 1], [0, 1]]], np.tile([0, 1], (2, 2, 1))
    finite = planner is backward_induction
    q = planner(transitions, rewards, 2 if finite else 0.5, layout="ASS").q
    assert (q[0] if finite else q) == pytest.approx(np.array([[1, 2], [2, 2]]))


def test_rewards_of_one_by_next_state_can_be_bernoulli():
    transitions, _ = arrays(50, 2)
    mdp = TabularMDP(transitions, np.ones_like(transitions), np.eye(50)[0], horizon=1)
    assert (TabularEnv(mdp, "bernoulli").mdp.rewards == 1).all()


@pytest.mark.parametrize(
    ("transitions", "rewards", "layout", "message"),
    [
        ((2, 3, 3), (3, 2), None, "pass layout='ASS'"),
        ((2, 3, 3), (2, 3, 3), None, "rewards by next state .* layout='ASS'"),
        ((3, 3, 3), (3, 3, 3), None, "by step or by next state"),
        ((3, 2, 3), (3, 2), "SAA", "layout must be one of"),
        ((3, 2, 3), (3, 2), "HSAS", "no step axis"),
    ],
)
def test_a_layout_is_never_guessed(transitions, rewards, layout, message):
    with pytest.raises(ValueError, match=message):
        TabularMDP(np.full(transitions, 1 / 3), np.ones(rewards), [1, 0, 0], 3, layout=layout)

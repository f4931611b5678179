import copy
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from ots_gym import TabularMDP
from support import fork, random_mdp

seeds = st.integers(0, 10**6)


def test_the_fork_has_the_values_worked_out_by_hand():
    solution = fork().solve()
    assert solution.q[0, 0] == pytest.approx([0.7 * 9, 0.5 * 9])
    assert solution.v[:, 1].tolist() == list(range(10, -1, -1))
    assert fork().evaluate([1, 0, 0])[0, 0] == pytest.approx(4.5)
    assert fork().evaluate(np.full((10, 3, 2), 0.5))[0, 0] == pytest.approx(5.4)


@given(seeds)
def test_solve_finds_the_best_of_all_policies(seed):
    mdp = random_mdp(seed, horizon=3, n_states=2)

    def forward_return(policy):
        occupancy, total = mdp.initial, 0.0
        for step, actions in enumerate(np.reshape(policy, (3, 2))):
            total += occupancy @ mdp.rewards[step, [0, 1], actions]
            occupancy = occupancy @ mdp.transitions[step, [0, 1], actions]
        return total

    best = max(map(forward_return, itertools.product([0, 1], repeat=6)))
    assert mdp.initial @ mdp.solve().v[0] == pytest.approx(best)
    assert mdp.initial @ mdp.evaluate(mdp.solve().policy)[0] == pytest.approx(best)


@given(seeds)
def test_sparse_and_dense_agree(seed):
    dense = random_mdp(seed)
    other = TabularMDP(
        sparse.coo_matrix(dense.transitions.reshape(-1, 4)), dense.rewards, dense.initial
    )
    assert other.solve().q == pytest.approx(dense.solve().q)
    assert other.transitions == pytest.approx(dense.transitions)


def test_terminal_states_are_worth_nothing():
    mdp = TabularMDP([[[0, 1]], [[0, 0]]], [[-2], [5]], [1, 0], horizon=4, terminal=[1])
    assert mdp.solve().v[0].tolist() == [-2, 0]


@pytest.mark.parametrize(
    "clone", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_arrays_are_private_read_only_and_stored_once(clone):
    transitions, rewards = np.full((2, 2, 2), 0.5), np.ones((2, 2))
    mdp = clone(TabularMDP(transitions, rewards, [1, 0], horizon=100_000))
    transitions[:], rewards[:] = 9, 9
    assert mdp.transitions.shape == (100_000, 2, 2, 2)
    assert (mdp.transitions[5].max(), mdp.rewards[5].max()) == (0.5, 1)
    assert len(pickle.dumps(mdp)) < 2000
    assert not any(x.flags.writeable for x in (mdp.transitions, mdp.rewards, mdp.initial, mdp.rows))


def test_float32_rounding_is_accepted():
    mdp = TabularMDP(np.full((3, 1, 3), 1 / 3, "f4"), np.ones((3, 1)), np.full(3, 1 / 3, "f4"), 50)
    assert mdp.solve().v[0] == pytest.approx(50, abs=1e-12)


@pytest.mark.parametrize("n_states", [1, 3, 5, 18])
@pytest.mark.parametrize("bad", [-1e-300, np.nan])
def test_a_bad_probability_is_found_wherever_it_is(n_states, bad):
    for state, after in itertools.product(range(n_states), repeat=2):
        transitions = np.eye(n_states)[:, None]
        transitions[state, 0, after] = bad
        with pytest.raises(ValueError, match=rf"transitions\[{state}, 0, {after}\] = {bad}"):
            TabularMDP(transitions, np.zeros((n_states, 1)), np.eye(n_states)[0], horizon=1)


def test_negative_zero_is_a_probability():
    mdp = TabularMDP([[[1, -0.0]], [[-0.0, 1]]], [[0], [1]], [1, 0], horizon=3)
    assert mdp.solve().v[0].tolist() == [0, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": [[[1, 0]], [[0.5, 0.4]]]}, r"transitions\[1, 0\] = 0.9"),
        ({"transitions": [[[1.5, -0.5]], [[0, 1]]]}, r"transitions\[0, 0, 1\] = -0.5"),
        ({"transitions": [[[np.nan, 1]], [[0, 1]]]}, r"transitions\[0, 0, 0\] = nan"),
        ({"transitions": sparse.csr_array([[1, 0], [2, -1]])}, r"transitions\[1, 0, 1\] = -1"),
        ({"transitions": np.eye(2)}, r"shape \(2, 1, 2\)"),
        ({"rewards": [[0], [np.inf]]}, r"rewards\[1, 0\] = inf"),
        ({"rewards": [["a"], [0]]}, "rewards must be an array of numbers"),
        ({"initial": [0.5, 0.4]}, "initial sums to 0.9"),
        ({"horizon": None}, "horizon is required"),
        ({"horizon": 2.5}, "horizon must be a whole number"),
        ({"horizon": 10**12}, "too large"),
        ({"terminal": [2]}, r"terminal\[0\] = 2 is not a state"),
        ({"terminal": [0]}, "starts in a terminal state"),
    ],
)
def test_errors_name_the_entry(change, message):
    good = {
        "transitions": np.eye(2)[:, None],
        "rewards": [[0], [1]],
        "initial": [1, 0],
        "horizon": 2,
    }
    with pytest.raises(ValueError, match=message):
        TabularMDP(**good | change)


def test_a_bad_policy_is_refused():
    with pytest.raises(ValueError, match=r"policy\[1\] = -1.0 is not an action"):
        fork().evaluate([0, -1, 0])


def test_npz_files(tmp_path):
    mdp, path = fork(), tmp_path / "fork.npz"
    np.savez(
        path,
        Transitions=mdp.transitions[0],
        rewards=mdp.rewards[0],
        initial=mdp.initial,
        horizon=10,
    )
    assert TabularMDP.load(path).solve().v[0, 0] == pytest.approx(6.3)
    np.savez(path, P=mdp.transitions)
    with pytest.raises(ValueError, match="no array named 'transitions'"):
        TabularMDP.load(path)
    path.write_text("not a zip")
    with pytest.raises(ValueError, match="cannot read an MDP"):
        TabularMDP.load(path)


def chain(n_states):
    return {
        "transitions": np.eye(n_states)[:, None],
        "rewards": np.ones((n_states, 1)),
        "initial": np.eye(n_states)[-1],
        "horizon": 2,
    }


@pytest.mark.parametrize(
    ("n_states", "terminal", "states"),
    [
        (5, [0, 0, 0, 1, 0], [3]),
        (5, np.array([[1.0], [0], [0], [1], [0]]), [0, 3]),
        (5, [0] * 5, []),
        (5, [0, 1], [0, 1]),
        (5, {0, 1}, [0, 1]),
        (5, np.nonzero([0, 0, 1, 1, 0]), [2, 3]),
        (5, 1, [1]),
        (5, [], []),
        (2, [1, 0], [0]),
        (2, [0], [0]),
        (1, [0], []),
    ],
)
def test_terminal_masks_and_state_numbers(n_states, terminal, states):
    mdp = TabularMDP(**chain(n_states), terminal=terminal)
    assert np.flatnonzero(mdp.terminal).tolist() == states


@pytest.mark.parametrize("terminal", [[0, 0, 0, 1], [False, True], [[0, 2], [1, 3]]])
def test_a_terminal_mask_of_the_wrong_shape_is_refused(terminal):
    with pytest.raises(ValueError, match="mask"):
        TabularMDP(**chain(5), terminal=terminal)


@pytest.mark.parametrize(
    "name", ["terminals", "termnal", "terminal_states", "done", "layuot", "Rewards"]
)
def test_a_misspelt_array_is_named(tmp_path, name):
    np.savez(tmp_path / "mdp.npz", **chain(3), **{name: [0]})
    with pytest.raises(ValueError, match=rf"mdp\.npz.*named '{name.lower()}'"):
        TabularMDP.load(tmp_path / "mdp.npz")


def test_a_file_may_hold_notes_and_a_layout(tmp_path):
    notes = {"gamma": 0.9, "version": 1, "description": "a chain", "rewards_std": [1, 1, 1]}
    arrays = chain(3) | {"transitions": np.eye(3)[None], "layout": "ASS", "terminal": [0, 1, 0]}
    np.savez(tmp_path / "mdp.npz", **arrays, **notes)
    assert TabularMDP.load(tmp_path / "mdp.npz").solve().v[0].tolist() == [2, 0, 2]

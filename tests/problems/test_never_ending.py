import math

import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize, sparse, stats

from ots_agents.experiments.regret import references
from ots_gym import TabularEnv, TabularMDP
from ots_gym.planning import backward_induction, relative_value_iteration


def endless(name, **arguments):
    return gym.make(f"OTS/{name}-v0", horizon=math.inf, **arguments)


def program_gains(transitions, rewards):
    """Solve Puterman's multichain program (section 9.3), whose unknowns are g and h."""
    n_states = len(rewards)
    allowed = rewards > -np.inf
    own = np.eye(n_states)[np.nonzero(allowed)[0]]
    drift = transitions[allowed] - own
    return optimize.linprog(
        np.repeat([1, 0], n_states),
        np.block([[drift, 0 * own], [-own, drift]]),
        np.append(np.zeros(len(own)), -rewards[allowed]),
        bounds=(None, None),
    ).x[:n_states]


def assert_solves_the_equation(best, transitions, rewards):
    assert best.q == pytest.approx(rewards - best.gain + transitions @ best.v, abs=1e-8)
    assert (best.v == best.q.max(axis=1)).all()


@pytest.mark.parametrize("branching", [1, 2])
def test_the_gain_agrees_with_a_linear_program_or_differs_between_states(branching):
    refused = 0
    for rng in map(np.random.default_rng, range(40)):
        transitions = rng.multinomial(branching, np.full(7, 1 / 7), (7, 2)) / branching
        rewards = rng.integers(-2, 3, (7, 2)).astype(float)
        rewards[rng.random(7) < 0.5, 0] = -np.inf
        gains = program_gains(transitions, rewards)
        if np.ptp(gains) > 1e-7:
            refused += 1
            with pytest.raises(ValueError, match="gain differs between states"):
                relative_value_iteration(transitions, rewards)
            continue
        for given in (transitions, sparse.csr_array(transitions.reshape(14, 7))):
            best = relative_value_iteration(given, rewards)
            assert best.gain == pytest.approx(gains[0], abs=1e-8)
            assert_solves_the_equation(best, transitions, rewards)
    assert 0 < refused < 40


@pytest.mark.parametrize("name", ["RiverSwim", "Garnet", "GridWorld", "Inventory"])
def test_each_family_has_the_gain_of_the_program(name):
    env = endless(name)
    mdp, best = env.mdp, env.mdp.solve()
    assert best.gain == pytest.approx(program_gains(mdp.transitions, mdp.rewards))
    assert mdp.evaluate(best.policy) == pytest.approx(best.gain)
    assert references(env)["optimal_return"] == best.gain
    assert (env.structure.horizon, env.observation_space.n) == (math.inf, mdp.n_states)


@pytest.mark.parametrize("length", [2, 3, 200])
def test_a_cycle_earns_its_mean(length):
    transitions, rewards = np.roll(np.eye(length), 1, axis=1)[:, None], np.eye(length, 1)
    best = relative_value_iteration(transitions, rewards)
    assert best.gain == pytest.approx(1 / length, rel=1e-12)
    assert_solves_the_equation(best, transitions, rewards)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize("n_states", [100, 400])
def test_a_long_river_is_solved_beside_a_huge_penalty(n_states, scale):
    # Detailed balance: going down from the far bank, the shares of time are 1, 8/7, 8/49, ...
    mdp = endless("RiverSwim", n_states=n_states).mdp
    rewards = scale * mdp.rewards
    rewards[n_states // 2, 0] = -1e15 * scale
    best = relative_value_iteration(mdp.rows, rewards)
    assert best.gain / scale == pytest.approx(3 / 7, rel=1e-11)
    assert best.policy.all()


def test_a_huge_reward_that_is_paid_once_leaves_the_rest_exact():
    transitions = np.eye(3)[[[1, 1], [1, 2], [1, 1]]]
    best = relative_value_iteration(transitions, [[1e18, 0], [0.3, 0.1], [0.7, 0]])
    assert best.gain == pytest.approx(0.4, rel=1e-14)
    assert best.v[1] - best.q[1] == pytest.approx([0.1, 0], abs=1e-14)


def test_a_rare_move_is_worth_waiting_for():
    transitions = [[[1, 0], [1 - 1e-11, 1e-11]], [[0, 1], [0, 1]]]
    best = relative_value_iteration(transitions, [[0.99, 0], [1, 1]])
    assert (best.gain, best.policy[0]) == (1, 1)


def test_regret_is_the_lost_reward_up_to_the_values_at_both_ends():
    env, rng = endless("GridWorld", map=["S.H", "..G"], slip=0), np.random.default_rng(0)
    best, (first, _) = env.mdp.solve(), env.reset(seed=0)
    assert best.gain == pytest.approx(1 / 4)  # three moves, and one back to the start
    for action in rng.integers(4, size=500):
        last, _, terminated, truncated, _ = env.step(action)
        assert not (terminated or truncated) and last == env.observation
    lost = 500 * best.gain - env.cumulative_reward
    assert env.cumulative_regret == pytest.approx(lost + best.v[first] - best.v[last])


def test_a_policy_has_a_gain_for_each_first_state():
    mdp = TabularMDP(np.eye(2)[[[0, 1], [0, 1]]], [[1, 0], [0, 3]], [1, 0], math.inf)
    assert mdp.evaluate([0, 1]).tolist() == [1, 3]
    assert mdp.evaluate(np.full((2, 2), 0.5)) == pytest.approx([1, 1])


def test_a_file_may_hold_a_masked_mdp_that_never_ends(tmp_path):
    arrays = {"transitions": [[[1], [0]]], "rewards": [[2, 5]], "allowed": [[True, False]]}
    np.savez(tmp_path / "m.npz", **arrays, initial=[1], horizon=np.inf)
    assert TabularEnv(tmp_path / "m.npz").mdp.solve().gain == 2


def test_what_cannot_be_endless_says_so():
    with pytest.raises(ValueError, match="no terminal states"):
        TabularMDP(np.eye(2)[:, None], [[0], [0]], [1, 0], math.inf, terminal=[1])
    with pytest.raises(ValueError, match="rewards have 3 steps"):
        TabularMDP(np.ones((3, 1, 1, 1)), np.ones((3, 1, 1)), [1], math.inf)
    with pytest.raises(ValueError, match="horizon must be finite"):
        endless("SparseMDP")
    with pytest.raises(ValueError, match="use relative_value_iteration"):
        backward_induction(endless("RiverSwim").mdp)


def test_inventory_follows_its_formula():
    mdp, demand = endless("Inventory").mdp, np.arange(100)
    chances, sold = stats.poisson.pmf(demand, 5), np.minimum(2 + 4, demand)
    assert mdp.rewards[2, 4] == pytest.approx(chances @ (10 * sold - (6 - sold)) - 4 * 4 - 15)
    assert mdp.transitions[2, 4] == pytest.approx(np.bincount(6 - sold, chances, 21))
    assert mdp.allowed.sum(axis=1).tolist() == list(range(21, 0, -1))


def test_inventory_cuts_an_order_that_does_not_fit():
    greedy, careful = endless("Inventory"), endless("Inventory")
    stock, _ = greedy.reset(seed=0)
    careful.reset(seed=0)
    for _ in range(5):
        expected = careful.step(20 - stock)
        np.testing.assert_equal(greedy.step(20), expected)
        stock = expected[0]

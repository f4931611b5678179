import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import ots_gym  # noqa: F401


def test_sparse_mdp_follows_the_thesis():
    mdp = gym.make("OTS/SparseMDP-v0", n_states=50, horizon=40).mdp
    assert np.mean(mdp.rewards == 0) == pytest.approx(0.85, abs=0.02)
    # Under Dirichlet(a) on S states, E[sum of squares] = (a + 1) / (S a + 1).
    assert (mdp.transitions**2).sum(axis=-1).mean() == pytest.approx(1.1 / 6, abs=0.005)


def test_garnet_has_its_branching():
    mdp = gym.make("OTS/Garnet-v0", n_states=30, branching=4).mdp
    assert ((mdp.transitions > 0).sum(axis=-1) == 4).all()


def test_river_swim_of_two_states():
    # Swim: arrive with 0.6 and earn 1, or else take 0.005. Or take 0.005 twice.
    q = gym.make("OTS/RiverSwim-v0", n_states=2, horizon=2).mdp.solve().q
    assert q[0, 0] == pytest.approx([0.01, 0.6 + 0.4 * 0.005])


def test_deep_sea_hides_one_path_in_two_to_the_size():
    mdp = gym.make("OTS/DeepSea-v0", size=8).mdp
    assert mdp.solve().v[0, 0] == pytest.approx(0.99)
    assert mdp.evaluate(np.full((8, 8, 2), 0.5))[0, 0] == pytest.approx(2**-8 - 0.005)


@pytest.mark.parametrize(
    "text", ["S#G\n...", ["S#G", "FFF"], "\ufeff\r\n  s # g \r\n  . . .\r\n\r\n"]
)
def test_grid_world_walks_round_a_wall(text):
    env = gym.make("OTS/GridWorld-v0", map=text, slip=0, horizon=10, render_mode="ansi")
    assert env.mdp.solve().v[0, 0] == 10 - 4
    env.reset()
    env.step(1)
    assert env.render().replace("F", ".") == "S#G\n@..\nstep 1 of 10"


def test_grid_world_slips_and_holes():
    env = gym.make("OTS/GridWorld-v0", map="HSG", slip=0.3, horizon=2, render_mode="rgb_array")
    assert env.mdp.transitions[0, 1, 2] == pytest.approx([0.1, 0.2, 0.7])
    assert env.mdp.solve().v[0].tolist() == pytest.approx([0, 0.7, 2])
    env.reset(seed=0)
    assert env.render().shape == (32, 96, 3)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_grid_has_a_shortest_path(seed):
    mdp = gym.make("OTS/GridWorld-v0", size=9, slip=0, instance_seed=seed).mdp
    assert mdp.solve().v[0, 0] == 36 - 16


def test_river_swim_has_its_current():
    swim = gym.make("OTS/RiverSwim-v0", n_states=3).mdp.transitions[0, :, 1]
    np.testing.assert_allclose(swim, [[0.4, 0.6, 0], [0.05, 0.6, 0.35], [0, 0.4, 0.6]])


def test_garnet_is_uniform_on_the_simplex():
    mdp = gym.make("OTS/Garnet-v0", n_states=200, n_actions=10, horizon=1).mdp
    assert (mdp.transitions**2).sum(axis=-1).mean() == pytest.approx(2 / (3 + 1), abs=0.01)


def test_a_random_grid_has_holes_in_a_tenth_of_the_cells_off_its_path():
    mdp = gym.make("OTS/GridWorld-v0", size=60, horizon=1).mdp
    assert mdp.terminal.sum() == pytest.approx((60**2 - 119) / 10, abs=55)  # 3 deviations


def test_a_grid_starts_at_each_of_its_starts_alike():
    assert gym.make("OTS/GridWorld-v0", map="S.SG").mdp.initial.tolist() == [0.5, 0, 0.5, 0]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("SparseMDP", {"n_actions": 40, "zero_rewards": 0}),
        ("Garnet", {"n_actions": 100, "horizon": 1}),
        ("BernoulliBandit", {"n_arms": 2000}),
    ],
)
def test_mean_rewards_are_drawn_uniformly(name, arguments):
    rewards = gym.make(f"OTS/{name}-v0", **arguments).mdp.rewards
    assert stats.kstest(rewards.ravel(), "uniform").pvalue > 0.001

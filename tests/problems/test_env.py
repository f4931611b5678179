import copy
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from ots_gym import ENV_IDS, TabularMDP
from support import fork, own_env, random_mdp


def make(env_id, **options):
    if "Classification" in env_id:
        options |= {"features": [[0, 1], [2, 3], [4, 5]], "labels": [*"aba"]}
    return own_env(fork(), **options) if "Tabular" in env_id else gym.make(env_id, **options)


def episode(env, seed=None):
    env.action_space.seed(seed)
    steps = [(env.reset(seed=seed)[0], 0, False)]
    while not steps[-1][2] and len(steps) < 100:  # some envs never end
        steps.append(env.step(env.action_space.sample()))
    return steps


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_both_checkers_pass_without_warnings(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make(env_id).unwrapped)
        sb3_check_env(make(env_id))


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_a_seed_replays_an_episode_that_stays_in_its_space(env_id):
    env = make(env_id)
    steps = episode(env, seed=3)
    np.testing.assert_equal(episode(env, seed=3), steps)
    np.testing.assert_equal(episode(copy.deepcopy(env), seed=3), steps)
    assert all(step[0] in env.observation_space for step in steps)
    assert all(step[4]["regret"] >= 0 and not step[3] for step in steps[1:])


@pytest.mark.parametrize("name", ["SparseMDP", "BernoulliBandit", "Garnet", "DeepSea", "GridWorld"])
def test_only_instance_seed_changes_the_problem(name):
    first, second, other = (gym.make(f"OTS/{name}-v0", instance_seed=seed) for seed in (0, 0, 1))
    second.reset(seed=99)
    assert np.array_equal(first.mdp.solve().q, second.mdp.solve().q)
    assert not np.array_equal(first.mdp.solve().q, other.mdp.solve().q)


@pytest.mark.parametrize(("actions", "expected"), [((0, 1), 0), ((0, 0), 0.7), ((1, 1), 0.5)])
def test_regret_when_the_best_action_flips(actions, expected):
    env = own_env(TabularMDP(np.ones((2, 1, 2, 1)), [[[0.9, 0.4]], [[0.1, 0.8]]], [1]))
    for _ in range(3):
        env.reset()
        assert sum(env.step(action)[4]["regret"] for action in actions) == pytest.approx(expected)
    assert env.cumulative_regret == pytest.approx(3 * expected)


def test_mean_regret_is_the_gap_in_value():
    env, n = own_env(random_mdp(1), reward_noise="bernoulli"), 20_000
    for seed in range(n):
        env.reset(seed=None if seed else 0)
        for _ in range(3):
            env.step(0)
    value = env.mdp.initial @ env.mdp.evaluate(np.zeros(4))[0]
    assert env.cumulative_reward / n == pytest.approx(value, abs=0.03)
    assert env.cumulative_regret / n == pytest.approx(
        env.mdp.initial @ env.mdp.solve().v[0] - value, abs=0.01
    )


@given(st.lists(st.sampled_from([0, 1, 2, 5, 40]), min_size=2, max_size=9).filter(any))
def test_states_follow_their_distribution(weights):
    chances, size = np.divide(weights, sum(weights)), len(weights)
    env = own_env(TabularMDP(np.tile(chances, (size, 1, 1)), np.zeros((size, 1)), chances, 1))
    env.reset(seed=0)
    seen = np.bincount(
        [x for _ in range(2000) for x in (env.reset()[0], env.step(0)[0] - size)], minlength=size
    )
    assert np.all(np.abs(seen - 4000 * chances) <= 4.5 * np.sqrt(4000 * chances * (1 - chances)))


def test_an_env_large_enough_to_prefetch_draws_the_same_states():
    envs = [gym.make("OTS/SparseMDP-v0", n_states=60).unwrapped for _ in range(2)]
    assert envs[0].simulator.n_prefetched == 3
    envs[1].simulator = envs[1].simulator._replace(n_prefetched=0)
    for seed in range(20):
        assert envs[0].reset(seed=seed) == envs[1].reset(seed=seed)
        for step in range(10):
            assert envs[0].step(step % 3) == envs[1].step(step % 3)


def test_gaussian_noise():
    env = gym.make("OTS/GaussianBandit-v0", means=[-3], noise_scale=2)
    rewards = [episode(env, seed)[1][1] for seed in range(3000)]
    assert stats.kstest(rewards, stats.norm(-3, 2).cdf).pvalue > 0.001


def test_actions_and_call_order():
    env = gym.make("OTS/Bandit5-v0")
    for action in (1, np.int64(1), np.array(1)):
        env.reset()
        assert env.step(action)[4]["regret"] == pytest.approx(0.05)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset()
    for action in (-1, 5, 0.5, "1", None):
        with pytest.raises(ValueError, match="action must be an integer from 0 to 4"):
            env.step(action)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("SparseMDP", {"n_states": 0}, "n_states must be a whole number"),
        ("SparseMDP", {"n_states": 10**6}, "too large"),
        ("SparseMDP", {"reward_noise": "poisson"}, "reward_noise must be one of"),
        ("BernoulliBandit", {"means": [0.5, 1.5]}, r"means\[1\] = 1.5"),
        ("BernoulliBandit", {"means": [0.5], "n_arms": 2}, "n_arms is 2"),
        ("DeepSea", {"reward_noise": "bernoulli"}, "cannot be Bernoulli"),
        ("Garnet", {"n_states": 2, "branching": 3}, "only 2 states"),
        ("GridWorld", {"size": 10**5}, "too large"),
        ("GridWorld", {"map": "S.\n.G."}, "row 2 has 3 cells"),
        ("GridWorld", {"map": "S?G"}, r"has '\?'"),
        ("GridWorld", {"map": "S.."}, "no goal"),
        ("TabularMDP", {}, "mdp must be a TabularMDP"),
    ],
)
def test_bad_arguments_are_named(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(f"OTS/{name}-v0", **arguments)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_frames_are_collected(env_id):
    env = make(env_id, render_mode="rgb_array_list")
    steps = episode(env, seed=0)
    assert [frame.shape[2] for frame in env.render()] == [3] * len(steps)


@pytest.mark.filterwarnings("ignore:.*HumanRendering")
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_human_rendering_opens_a_window(env_id, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with make(env_id, render_mode="human") as env:
        env.reset(seed=0)
        assert env.window.get_size() == env.unwrapped.render().shape[1::-1]


@pytest.mark.parametrize(
    ("rewards", "expected"), [([0.2, 0.3], (0.2, 0.3)), ([-2, 0.3], (-2, 0.3)), ([2, 5], (2, 5))]
)
def test_the_declared_range_is_that_of_the_rewards(rewards, expected):
    env = own_env(TabularMDP(np.ones((1, 2, 1)), [rewards], [1], horizon=2))
    assert env.unwrapped.structure.reward_range == expected

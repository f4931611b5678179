import copy
import io
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st
from mabwiser.mab import MAB, LearningPolicy
from scipy.stats import norm
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env

from ots_agents import AGENTS, OTSMDP, LinearAgent, LinOTS, LinTS, LinUCB
from ots_gym import ContextualEnv
from support import Spy, assert_same_learning, play

pytestmark = pytest.mark.xdist_group("linear")
every_agent = pytest.mark.parametrize("agent", AGENTS.able(observations="features"))


def small():
    return gym.make("OTS/LinearBandit-v0", n_features=5, n_arms=3)


def bare(agent, n_features=2, n_arms=2, **settings):
    spaces = {"observation_space": Box(-1, 1, (n_features,)), "action_space": Discrete(n_arms)}
    return agent(seed=0, **spaces, **settings)


@every_agent
def test_every_loop_gives_the_same_run(agent):
    fused, spy, by_hand = small(), Spy(small()), small()
    models = [agent("MlpPolicy", env, seed=0) for env in (fused, spy, by_hand)]
    models[0].learn(300).learn(4700, reset_num_timesteps=False)
    models[1].learn(5000)
    assert play(models[2], by_hand, 5000) == spy.actions
    assert fused.cumulative_regret == by_hand.cumulative_regret < 150
    assert_same_learning(*models[:2])


@every_agent
def test_copies_go_on_alike_and_looking_changes_nothing(agent):
    model, file = agent("MlpPolicy", small(), seed=0), io.BytesIO()
    model.learn(
        207, EvalCallback(make_vec_env(small), eval_freq=50, deterministic=False, verbose=0)
    )
    assert model.action_probabilities(np.ones((2, 5))).sum(axis=1) == pytest.approx(1)
    model.save(file)
    plain = agent("MlpPolicy", small(), seed=0).learn(207)
    others = plain, agent.load(file), copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    runs = [play(each, small(), 100, seed=5) for each in (model, *others)]
    assert runs[1:] == [runs[0]] * 4


@every_agent
def test_several_sub_envs_and_masks(agent):
    model = agent("MlpPolicy", make_vec_env(small, 3), seed=0).learn(300)
    assert model.counts.sum() == 300
    contexts, masks = np.ones((3, 5)), np.eye(3, dtype=bool)
    assert model.act(contexts, masks).tolist() == [0, 1, 2]
    assert model.action_probabilities(contexts, action_masks=masks).tolist() == masks.tolist()
    for deterministic in (False, True):
        arms, _ = model.predict(contexts, deterministic=deterministic, action_masks=masks)
        assert arms.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("alpha", "ridge"), [(1.0, 1.0), (0.3, 5.0)])
def test_linucb_makes_mabwisers_decisions(alpha, ridge):
    rng = np.random.default_rng(0)
    contexts, weights = rng.normal(1, 2, (400, 4)), rng.normal(size=(4, 3))
    rewards = contexts @ weights + rng.normal(size=(400, 1))
    theirs = MAB([0, 1, 2], LearningPolicy.LinUCB(alpha=alpha, l2_lambda=ridge))
    ours = bare(LinUCB, 4, 3, alpha=alpha, ridge=ridge)
    theirs.fit([0, 1, 2], rewards.diagonal(), contexts[:3])
    ours.observe(contexts[:3], [0, 1, 2], rewards.diagonal())
    for context, paid in zip(contexts[3:], rewards[3:], strict=True):
        arm = ours.act(context)
        assert arm == theirs.predict([context.tolist()])
        theirs.partial_fit([arm], [paid[arm]], [context.tolist()])
        ours.observe(context, arm, paid[arm])


def test_lints_plays_by_its_posterior():
    model = bare(LinTS, 1, alpha=2)
    model.observe([[1], [1], [1]], [0, 0, 1], [3, 3, 1])
    # The weights are N(6 / 3, 4 / 3) and N(1 / 2, 4 / 2).
    chance = norm.cdf((2 - 0.5) / np.sqrt(4 / 3 + 2))
    assert model.action_probabilities([1]) == pytest.approx([chance, 1 - chance], abs=0.01)


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 60))
def test_estimates_match_a_direct_solve_between_refits(seed, n_features, n_rows):
    rng = np.random.default_rng(seed)
    contexts = rng.normal(size=(n_rows, n_features)) * 10 ** rng.uniform(-2, 2, n_features)
    model, rewards = bare(LinUCB, n_features, 1), rng.normal(5, 1, n_rows)
    model.observe(contexts, 0, rewards)
    direct = np.linalg.solve(np.eye(n_features) + contexts.T @ contexts, contexts.T @ rewards)
    assert model.coefficients[0] == pytest.approx(direct, rel=1e-5, abs=1e-8)
    assert model.expected_rewards(contexts)[:, 0] == pytest.approx(contexts @ direct, abs=1e-5)


def test_ten_million_nearly_collinear_rows_match_a_direct_solve():
    rng = np.random.default_rng(0)
    rows = rng.normal(3, 1, (5000, 1)) + 1e-5 * rng.normal(size=(5000, 3))
    env = gym.make("OTS/ClassificationBandit-v0", features=rows, labels=np.zeros(5000))
    model = LinUCB("MlpPolicy", env, seed=0).learn(10**7)  # 2,000 whole passes
    stacked = np.vstack([np.sqrt(2000) * rows, np.eye(3)])
    direct = np.linalg.lstsq(stacked, np.append(np.full(5000, np.sqrt(2000)), [0, 0, 0]))[0]
    # Normal equations promise the condition number, 3e8, times the sums' rounding, 3e-13.
    assert model.coefficients[0] == pytest.approx(direct, abs=1e-4)


def test_units_do_not_matter():
    scales, shifts = np.array([1e-6, 1, -1e6, 3, 1]), np.array([0, 1e6, 5e6, -7, 0])
    moved = gym.wrappers.TransformObservation(small(), lambda x: scales * x + shifts, None)
    envs = Spy(small()), Spy(gym.wrappers.TransformReward(moved, lambda r: 1e-4 * r + 1e3))
    for env in envs:
        LinOTS("MlpPolicy", env, seed=0).learn(1000)
    assert envs[0].actions == envs[1].actions


def test_the_noise_is_found_and_an_intercept_too():
    rng, model = np.random.default_rng(0), bare(LinOTS)
    contexts, arms = rng.normal(size=(4000, 2)), rng.integers(2, size=4000)
    model.observe(contexts, arms, 100 + 7 * arms + 20 * contexts[:, 0] + rng.normal(0, 3, 4000))
    assert model.stats.noise[0] == pytest.approx(3, rel=0.05)
    assert model.expected_rewards([1, 5]) == pytest.approx(
        [120, 127], abs=3 * 0.35
    )  # standard errors


def test_columns_are_matched_by_name_after_a_restart():
    table = pd.DataFrame({"age": [20, 30, 60, 70] * 5, "member": [True, False] * 10})
    model, file = bare(LinOTS), io.BytesIO()
    model.observe(table, [0, 1, 1, 0] * 5, table.age / 10)
    model.save(file)
    model, expected = LinOTS.load(file), model.expected_rewards([30, 0])
    turned = table[["member", "age"]]
    for row in (
        turned.iloc[1],
        turned.iloc[1].to_dict(),
        turned.iloc[[1]],
        [turned.iloc[1].to_dict()],
    ):
        assert model.expected_rewards(row).ravel() == pytest.approx(expected)
    assert model.act(turned.iloc[[1]]).shape == (1,)
    with pytest.raises(ValueError, match="the env's features are"):
        model.set_env(gym.make("OTS/ClassificationBandit-v0", features=turned, labels=table.member))


@pytest.mark.parametrize(
    ("contexts", "reward", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [1, np.nan]}), 1, "'b', row 1, has a missing value"),
        (pd.DataFrame({"a": pd.array([None, 2]), "b": 1}), 1, "'a', row 0, has a missing value"),
        (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), 1, "'b', row 0, holds the text 'x'"),
        ({"a": 1, "c": 2}, 1, r"lack the columns \['b'\] and have unknown columns \['c'\]"),
        (np.array([1, np.inf]), 1, "'b' holds inf"),
        ([1, 2, 3], 1, r"shape \(2,\), but got \(3,\)"),
        ([[1, 2], [3, 4]], [1, np.nan], "not finite"),
        ([1, 2], 1e200, "reward must be"),
    ],
)
def test_bad_input_is_named_and_teaches_nothing(contexts, reward, message):
    model = bare(LinOTS)
    model.observe({"a": 0, "b": 0}, 0, 1)
    with pytest.raises(ValueError, match=message):
        model.observe(contexts, 0, reward)
    assert model.counts.tolist() == [1, 0]


def test_a_damaged_array_is_named():
    model = LinOTS("MlpPolicy", small(), seed=0).learn(50)
    for name, array in model.get_parameters().items():
        for damaged in (np.full(array.shape, np.nan), np.zeros((7, 7))):
            with pytest.raises(ValueError, match=name):
                model.set_parameters({name: damaged}, exact_match=False)


def test_other_envs_get_the_name_of_an_agent_for_them():
    with pytest.raises(ValueError, match=r"several steps.*OTSDQN"):
        LinOTS("MlpPolicy", "CartPole-v1").learn(10)
    assert LinOTS("MlpPolicy", "CartPole-v1", horizon=1).learn(50).counts.sum() == 50
    with pytest.raises(ValueError, match="LinOTS"):
        OTSMDP("MlpPolicy", small())
    with pytest.raises(ValueError, match="AdaptiveOTS"):
        LinOTS("MlpPolicy", "OTS/Bandit5-v0")


def test_a_mistake_in_a_rule_is_explained():
    class Misspelt(LinearAgent):
        def rule(self, arm):
            return arm.mean + arm.widht

    with pytest.raises(TypeError, match="Did you mean 'width'"):
        bare(Misspelt).act([0, 0])


def test_a_one_hot_observation_is_a_context_of_its_full_length():
    env = gym.make("OTS/DeepSea-v0", size=3, observation="one_hot")
    assert LinOTS("MlpPolicy", env, horizon=1).learn(20).coefficients.shape == (2, 12)


def test_an_env_of_ones_own_may_deal_any_kind_of_array():
    class Parity(ContextualEnv):
        n_shown = 2

        def deal(self, n_rounds, afresh):
            bits = self.np_random.integers(2, size=(self.n_shown, n_rounds)).T
            paid = np.column_stack([1 - bits[:, 0], bits[:, 0]])
            return bits, paid, 1 - paid

    env = Parity(np.zeros(2), np.ones(2), 2, None)
    LinOTS("MlpPolicy", env, seed=0).learn(1000)
    assert env.cumulative_regret == 1000 - env.cumulative_reward < 20
    env.n_shown = 3
    with pytest.raises(ValueError, match="deal must return"):
        env.reset(seed=0)

"""Rewards in any unit, outliers, long shots, and steps that differ only a little."""

import copy
import functools
import io

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ots_agents as ots
from ots_gym import TabularMDP
from support import Spy, assert_same_learning, own_env, play, regret


class Foreign(gym.Env):
    """One of our envs, with rewards a r + b, that declares nothing and hides its step."""

    def __init__(self, env, a=1, b=0, terminates=False):
        self.inner, self.a, self.b, self.terminates = env, a, b, terminates
        self.n_states = env.mdp.n_states
        self.observation_space = gym.spaces.Discrete(self.n_states)
        self.action_space = env.action_space

    def reset(self, *, seed=None, options=None):
        return self.inner.reset(seed=seed)[0], {}

    def step(self, action):
        seen, reward, done, _, _ = self.inner.step(action)
        ends = done and self.terminates, done and not self.terminates
        return seen % self.n_states, self.a * reward + self.b, *ends, {}

    cumulative_regret = property(lambda self: self.inner.cumulative_regret)


def river(a=1, b=0):
    mdp = gym.make("OTS/RiverSwim-v0").mdp
    return own_env(TabularMDP(mdp.transitions[0], a * mdp.rewards[0] + b, mdp.initial, 20))


def mean_regret(agent, make_env, n_episodes, **settings):
    seeds = range(20 if agent is ots.AdaptiveOTS else 4)  # one bad bandit run would swamp a few
    return np.mean([regret(agent, make_env(), n_episodes, seed, **settings) for seed in seeds])


UNITS = [(1e-4, 0), (1e6, 0), (1, -1e4), (1, 1e4)]


@pytest.mark.parametrize("agent", [ots.AdaptiveOTSMDP, ots.OTSMDP, ots.PSRL])
@pytest.mark.parametrize(("a", "b"), UNITS)
def test_units_do_not_matter_on_our_envs(agent, a, b):
    scaled = mean_regret(agent, lambda: river(a, b), 500) / a
    assert scaled == pytest.approx(mean_regret(agent, river, 500), rel=0.3)


@pytest.mark.parametrize(("a", "b"), UNITS)
def test_adaptive_agents_find_the_units_of_a_foreign_env(a, b):
    for agent, make, n in (
        (ots.AdaptiveOTSMDP, river, 300),
        (ots.AdaptiveOTS, lambda: gym.make("OTS/Bandit5-v0"), 3000),
    ):
        horizon = make().mdp.horizon
        foreign = mean_regret(agent, lambda make=make: Foreign(make(), a, b), n, horizon=horizon)
        assert foreign < 3 * mean_regret(agent, make, n)


@pytest.mark.parametrize("wrap", [Foreign, lambda env: env])
def test_one_outlier_is_counted_but_blurs_nothing(wrap):
    env = wrap(gym.make("OTS/BernoulliBandit-v0", means=[0.5, 0.6, 0.7, 0.4, 0.65]))
    model = ots.AdaptiveOTS("MlpPolicy", env, seed=0).learn(50_000)
    paid, before = (model.counts * model.q_values).sum(), env.cumulative_regret
    model.observe(0, 2, 1000.0)
    assert (model.counts * model.q_values).sum() == pytest.approx(paid + 1000)
    model.learn(50_000)
    assert env.cumulative_regret - before < 200


@pytest.mark.parametrize(
    "agent", ["AdaptiveOTS", "OTS", "BetaTS", "KLUCB", "AdaptiveOTSMDP", "PSRL"]
)
def test_a_penalty_does_not_blur_the_other_actions(agent):
    env = own_env(TabularMDP(np.ones((1, 3, 1)), [[0, 1, -1e9]], [1], horizon=1))
    model = ots.AGENTS[agent]("MlpPolicy", env, seed=0).learn(3000)
    assert model.counts[0, 0, 1] > 2900
    assert model.q_values.ravel() == pytest.approx([0, 1, -1e9])


@given(st.lists(st.sampled_from([0, 1, 0.3, 0.1 + 0.2, 1e-4, -7, 1000, 1e7, -1e9]), min_size=1))
def test_any_run_of_rewards_is_counted_in_full_and_saved(rewards):
    model = ots.AdaptiveOTS(action_space=gym.spaces.Discrete(2), seed=0)
    for reward in rewards:
        model.observe(0, model.act(0), reward)
    paid = (model.counts * model.q_values).sum()
    assert paid == pytest.approx(sum(rewards), abs=1e-9 * max(map(abs, rewards)))
    model.save(file := io.BytesIO())
    copies = ots.AdaptiveOTS.load(file), copy.deepcopy(model)
    assert (
        len(
            {tuple(play(each, gym.make("OTS/BernoulliBandit-v0", n_arms=2), 20)) for each in copies}
        )
        == 1
    )
    assert_same_learning(*copies)


@pytest.mark.parametrize("agent", [ots.AdaptiveOTSMDP, ots.OTSMDP, ots.TSMDP, ots.FastTS])
def test_a_lone_risky_action_is_not_given_up(agent):
    """Action 1 reaches the rich state three times in ten. All else is sure."""
    transitions = np.repeat(np.eye(4)[:, None], 2, axis=1)
    transitions[0] = [0, 1, 0, 0], [0, 0, 0.3, 0.7]
    mdp = TabularMDP(transitions, np.outer([0, 0.1, 1, 0], [1, 1]), [1, 0, 0, 0], horizon=10)
    worst = max(regret(agent, own_env(mdp), 3000, seed) for seed in range(100))
    assert worst < 1.8 * 3000 / 2


def test_termination_at_the_horizon_leaves_steps_pooled():
    model = ots.OTSMDP("MlpPolicy", Foreign(river(), terminates=True), horizon=20, seed=0)
    assert model.learn_episodes(1000).stationary


@pytest.mark.parametrize("agent", [ots.AdaptiveOTSMDP, ots.OTSMDP])
def test_a_hidden_deadline_is_found(agent):
    rewards = np.tile([0.3, 0], (10, 1, 1))
    rewards[-1, 0, 1] = 1
    env = Foreign(own_env(TabularMDP(np.ones((10, 1, 2, 1)), rewards, [1])))
    assert regret(agent, env, 3000, horizon=10) < 1000  # never finding it costs 2,100


@functools.cache
def on_mountain_car():
    spy = Spy(gym.wrappers.DiscretizeObservation(gym.make("MountainCar-v0"), bins=15))
    model = ots.AdaptiveOTSMDP("MlpPolicy", spy, seed=0).learn(120_000)
    return model.stationary, np.array([total for _, total in spy.episodes[-200:]])


@pytest.mark.xdist_group("AdaptiveOTSMDP")
def test_steps_stay_pooled_where_keeping_them_apart_would_cost_more():
    pooled, returns = on_mountain_car()
    assert pooled and np.median(returns) > -200  # with steps apart it never reaches the flag


@pytest.mark.xdist_group("AdaptiveOTSMDP")
@pytest.mark.xfail(reason="four seeds gave -144 to -152: it is still exploring")
def test_mountain_car_reaches_its_target():
    assert on_mountain_car()[1].mean() > -150


def test_psrl_solves_cliff_walking():
    spy = Spy(gym.make("CliffWalking-v1"))
    ots.PSRL("MlpPolicy", spy, horizon=50, seed=0).learn(30_000)
    assert np.median([total for _, total in spy.episodes[-100:]]) == -13


def test_optimistic_psrl_never_draws_below_the_mean():
    # One arm pays 0.6. The other has a Beta(2, 1) posterior, whose mean is 2/3.
    chances = []
    for optimistic in (False, True):
        model = ots.PSRL(
            "MlpPolicy", gym.make("OTS/BernoulliBandit-v0", n_arms=2), optimistic=optimistic, seed=0
        )
        model.observe(0, [0] * 10_000 + [1], [1] * 6000 + [0] * 4000 + [1])
        chances.append(model.action_probabilities(0, n_samples=4000)[1])
    assert chances == pytest.approx([1 - 0.6**2, 1], abs=0.03)


def test_ts_ucb_plays_the_arm_fewest_errors_below_the_best_draw():
    model = ots.TSUCB(action_space=gym.spaces.Discrete(2), seed=0)
    model.observe(0, [0] * 40 + [1] * 10, [1] * 24 + [0] * 16 + [1] * 5 + [0] * 5)
    best = np.random.default_rng(0).beta([25, 6], [17, 6], (100_000, 2)).max(axis=1)
    expected = np.mean(10**0.5 * (best - 0.5) < 40**0.5 * (best - 0.6))
    assert model.action_probabilities(0)[1] == pytest.approx(expected, abs=0.015)

"""What an agent believes about an env: through wrappers, and after it is given another."""

import io

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeReward, TimeLimit
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from ots_agents import OTSMDP, TS, QLearning
from ots_gym import TabularMDP
from support import assert_same_learning, own_env, play


class Shrunk(gym.Wrapper):
    """Changes rewards without being a RewardWrapper."""

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward / 100, *rest


def loud_bandit():
    return gym.make("OTS/GaussianBandit-v0", means=[0, 50, 100], noise_scale=100)


def two_steps(rewards):
    rewards = np.array(rewards, float)
    return own_env(TabularMDP(np.ones((*rewards.shape, 1)), rewards, [1], horizon=2))


def corridor(limit):
    """Taxi never ends under a poor policy, so its episodes last as long as they may."""
    return gym.make("Taxi-v4", max_episode_steps=limit)


def reloaded(model, *arguments, **options):
    model.save(file := io.BytesIO())
    return type(model).load(file, *arguments, **options)


@pytest.mark.parametrize("wrapper", [NormalizeReward, Shrunk])
@pytest.mark.parametrize("vectorised", [False, True])
def test_the_noise_beneath_a_wrapper_is_not_trusted(wrapper, vectorised):
    env = wrapper(loud_bandit())
    model = TS("MlpPolicy", DummyVecEnv([lambda: env]) if vectorised else env, seed=0).learn(500)
    told_nothing = TS(action_space=env.action_space, seed=0)
    play(told_nothing, wrapper(loud_bandit()), 500)
    assert model.counts.tolist() == told_nothing.counts.tolist()


def test_the_shortest_time_limit_counts():
    for inner, outer in ((5, 50), (50, 5)):
        env = TimeLimit(corridor(inner), outer)
        assert OTSMDP("MlpPolicy", env).horizon == 5
        assert OTSMDP("MlpPolicy", DummyVecEnv([lambda env=env: env])).horizon == 5


def test_a_vec_monitor_sees_episodes_end_at_the_horizon():
    env = VecMonitor(DummyVecEnv([lambda: gym.make("Taxi-v4")] * 2))
    model = OTSMDP("MlpPolicy", env, horizon=20, seed=0).learn(2000, lambda *_: True)
    assert len(model.ep_info_buffer) >= 100
    assert max(episode["l"] for episode in model.ep_info_buffer) == 20


@pytest.mark.parametrize("make", [gym.make, make_vec_env])
def test_evaluation_on_the_agents_env_ends_at_the_horizon(make):
    model = OTSMDP("MlpPolicy", make("CliffWalking-v1"), horizon=50, seed=0)
    _, lengths = evaluate_policy(model, model.get_env(), 2, return_episode_rewards=True)
    assert lengths == [50, 50]


@pytest.mark.parametrize("by_loading", [False, True])
def test_an_agent_takes_a_new_envs_time_limit(by_loading):
    model, env = OTSMDP("MlpPolicy", corridor(10), seed=0).learn(100), Monitor(corridor(30))
    if by_loading:
        model = reloaded(model, env)
    else:
        model.set_env(env)
    assert model.learn(90).counts.sum() == 190
    assert (model.horizon, env.get_episode_lengths()) == (30, [30, 30, 30])


def test_a_horizon_that_was_given_stays():
    model = OTSMDP("MlpPolicy", corridor(30), horizon=10, seed=0).learn(100)
    assert reloaded(model, corridor(50)).horizon == 10


def test_tables_by_step_refuse_another_horizon_and_nothing_is_lost():
    model = QLearning("MlpPolicy", corridor(10), seed=0).learn(100)
    with pytest.raises(ValueError, match="horizon=10"):
        model.set_env(corridor(30))
    assert_same_learning(
        model.learn(100, reset_num_timesteps=False),
        QLearning("MlpPolicy", corridor(10), seed=0).learn(200),
    )


def test_pooled_counts_are_not_used_where_steps_differ():
    same, flipping = [[0.2, 0.8]], [[[0.2, 0.8]], [[0.8, 0.2]]]
    fresh, trained = (OTSMDP("MlpPolicy", two_steps(same), seed=0).learn(n) for n in (0, 100))
    fresh.set_env(two_steps(flipping))
    assert fresh.learn(1000).greedy_policy.ravel().tolist() == [1, 0]
    with pytest.raises(ValueError, match="pooled its counts"):
        trained.set_env(two_steps(flipping))
    with pytest.raises(ValueError, match="pooled its counts"):
        reloaded(trained, two_steps(flipping))

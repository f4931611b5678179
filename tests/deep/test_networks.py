"""The agents with networks. Set OTS_TEST_DEVICE=cuda to run these on a GPU."""

import io
import os

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import FakeImageEnv, SimpleMultiObsEnv
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize

import ots_agents as ots
from ots_agents.deep import pseudo_counts
from ots_agents.deep.replay import StretchBuffer
from ots_agents.deep.returns import traced_returns
from ots_gym import TabularMDP
from support import Spy, own_env, run_python

pytestmark = pytest.mark.xdist_group("networks")
both = pytest.mark.parametrize("agent", [ots.OTSDQN, ots.BootstrappedDQN])
torch.set_num_threads(1)


def new(agent, env, policy="MlpPolicy", **options):
    small = {"n_members": 3} if agent is ots.BootstrappedDQN else {}
    device = os.environ.get("OTS_TEST_DEVICE", "cpu")
    return agent(
        policy, env, **{"seed": 0, "device": device, "buffer_size": 5000} | small | options
    )


def actions_of(agent, env, n_steps=300, callback=None, **options):
    new(agent, spy := Spy(env), **options).learn(n_steps, callback)
    return spy.actions


def test_it_finds_the_treasure_that_dithering_would_miss():
    env = gym.make("OTS/DeepSea-v0", size=12, observation="one_hot")
    model = new(ots.OTSDQN, env).learn(12 * 150)  # chance alone needs 4,096 episodes
    assert evaluate_policy(model, Monitor(env), 1, use_masking=False)[0] == pytest.approx(0.99)


@both
def test_values_are_those_of_the_geometric_series_despite_truncation(agent):
    endless = own_env(
        TabularMDP(np.ones((1, 2, 1)), [[0.5, 1]], [1], np.inf), observation="one_hot"
    )
    model = new(agent, gym.wrappers.TimeLimit(endless, 5), gamma=0.5, learning_starts=200).learn(
        700
    )
    values = model.policy.mean_values(model.policy.obs_to_tensor([1.0])[0])
    assert values.tolist()[0] == pytest.approx([0.5 + 1, 1 + 1], abs=0.05)


@both
def test_a_seed_fixes_the_run_and_looking_changes_nothing(agent):
    looking = EvalCallback(Monitor(gym.make("CartPole-v1")), None, None, 1, 90, deterministic=False)
    first = actions_of(agent, gym.make("CartPole-v1"))
    assert actions_of(agent, gym.make("CartPole-v1"), callback=looking) == first
    assert actions_of(agent, gym.make("CartPole-v1"), seed=1) != first


def test_units_do_not_matter():
    def in_units(factors, reward_factor):  # powers of two leave the rounding as it is
        space, env = spaces.Box(-np.inf, np.inf, (4,)), gym.make("CartPole-v1")
        env = gym.wrappers.TransformObservation(env, lambda x: x * np.float32(factors), space)
        return gym.wrappers.TransformReward(env, lambda reward: reward * reward_factor)

    plain = actions_of(ots.OTSDQN, in_units(1, 1))
    assert actions_of(ots.OTSDQN, in_units([2**-15, 1, 2**20, 4], 2**-20)) == plain


@both
@pytest.mark.parametrize(
    ("policy", "make"),
    [
        ("MlpPolicy", lambda: VecNormalize(make_vec_env("CartPole-v1", 3))),
        ("MlpPolicy", lambda: make_vec_env("FrozenLake-v1")),
        ("CnnPolicy", lambda: make_vec_env(lambda: FakeImageEnv(3, 36, 36))),
        ("MultiInputPolicy", lambda: make_vec_env(SimpleMultiObsEnv, 2)),
    ],
)
def test_every_policy_is_saved_and_goes_on(agent, policy, make):
    model = new(agent, make(), policy, learning_starts=40, batch_size=16, buffer_size=48).learn(64)
    model.save(file := io.BytesIO())
    loaded, shown = agent.load(file, make(), model.device), make().reset()
    for name in model.get_parameters().keys() - {"policy.optimizer"}:
        torch.testing.assert_close(loaded.get_parameters()[name], model.get_parameters()[name])
    assert np.array_equal(*(each.predict(shown, deterministic=True)[0] for each in (model, loaded)))
    assert loaded.learn(48, reset_num_timesteps=False).num_timesteps == model.num_timesteps + 48


@both
@pytest.mark.parametrize("by_method", [False, True])
def test_masked_actions_are_never_played(agent, by_method):
    def shop():
        env = gym.make("OTS/Inventory-v0", capacity=4, max_episode_steps=7, observation="one_hot")
        env.unwrapped._instead_of = None  # so that a forbidden order raises
        return ActionMasker(env, lambda _: env.unwrapped.action_masks()) if by_method else env

    model = new(agent, make_vec_env(shop, 2), exploration_final_eps=0.3).learn(300)
    for deterministic in (False, True):
        assert np.isfinite(evaluate_policy(model, Monitor(shop()), 2, deterministic)[0])


@both
def test_a_draw_lasts_an_episode(agent):
    model, shown = new(agent, "CartPole-v1"), np.zeros((200, 4))
    _, (first,) = model.predict(shown)
    _, (second,) = model.predict(shown, (first,), np.arange(200) < 100)
    assert np.array_equal(first[100:], second[100:]) and (first[:100] != second[:100]).any()


@given(st.integers(0, 10**6), st.integers(1, 20))
def test_targets_follow_watkins(seed, n_steps):
    rng, buffer = (
        np.random.default_rng(seed),
        StretchBuffer(8, spaces.Discrete(99), spaces.Discrete(2)),
    )
    q, (actions, ends) = rng.random((21, 2)), rng.integers([[2], [5]], size=(2, n_steps))
    for t in range(n_steps):  # an end of 0 terminates, and one of 1 truncates
        row = (np.array([each]) for each in (t, t + 1, actions[t], t, ends[t] < 2))
        buffer.add(*row, [{"TimeLimit.truncated": ends[t] == 1}])

    def target(t, steps_left):
        ahead = q[t + 1].max()
        if steps_left and t + 1 < n_steps and ends[t] > 1 and q[t + 1].argmax() == actions[t + 1]:
            ahead = 0.1 * ahead + 0.9 * target(t + 1, steps_left - 1)
        return t + 0.7 * ahead * (ends[t] != 0)

    batch = buffer.stretches(rng.integers(buffer.size(), size=1), np.zeros(1, int), 5, None)
    times = batch.observations.cpu().numpy().ravel()
    found = traced_returns(batch, batch.rewards, 0.7, q[times + 1][None, :, None])
    assert found.ravel() == pytest.approx([target(t, 4 - i) for i, t in enumerate(times)])


def test_pseudo_counts_are_counts_on_one_hot_observations():
    rng, rows = np.random.default_rng(0), np.eye(200, dtype=np.float32)
    counts, visits = pseudo_counts.new_counts(200, 2, rng), np.arange(200) % 4
    pseudo_counts.start_over(counts, rows, np.ones(200))
    pseudo_counts.add(counts, rows.repeat(visits, 0), np.ones(visits.sum(), np.int64))
    expected = np.stack([np.ones(200), 1 / (visits + 1)], 1)
    assert np.abs(pseudo_counts.novelty(counts, rows) - expected).mean() < 0.01


def test_compare_gives_networks_exact_regret():
    env = ("DeepSea", {"size": 3, "observation": "one_hot"})
    results = ots.compare(env, "OTSDQN", n_episodes=40, seeds=1, n_jobs=1, progress_bar=False)
    last = results.frame.iloc[-1]
    assert last.regret == pytest.approx(40 * (0.99 - last.mean_return))


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="use OTSDQN"):
        ots.OTSMDP("MlpPolicy", "CartPole-v1")
    with pytest.raises(ValueError, match="leave out optimize_memory_usage"):
        ots.OTSDQN("MlpPolicy", "CartPole-v1", optimize_memory_usage=True)
    with pytest.raises(ValueError, match="not finite"):
        new(
            ots.OTSDQN, gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda _: np.nan)
        ).learn(1)
    code = "import sys, ots_agents; sys.modules['stable_baselines3'] = None\n"
    code += "try: ots_agents.OTSDQN\nexcept ImportError as error: print(error)"
    assert 'pip install "ots-gym[sb3]"' in run_python(code)

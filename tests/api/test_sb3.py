import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
from stable_baselines3.common import callbacks
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ots_agents import OTS, OTSMDP
from ots_gym import TabularMDP
from support import Spy, assert_same_learning, own_env, run_python

SPARSE = "OTS/SparseMDP-v0"


def test_evaluate_policy_matches_the_exact_value():
    model = OTSMDP("MlpPolicy", SPARSE, seed=0).learn(100_000)
    mean, deviation = evaluate_policy(model, make_vec_env(SPARSE, 8, seed=0), 4000)
    mdp = model.env.mdp
    assert (
        abs(mean - mdp.initial @ mdp.evaluate(model.greedy_policy)[0]) < 4 * deviation / 4000**0.5
    )


def test_callbacks_see_every_step_with_the_usual_locals():
    seen = []

    def note(local, _):
        assert local["self"].counts.sum() == len(seen) + 1
        seen.append(
            {key: local[key][0] for key in ("actions", "new_obs", "rewards", "dones", "infos")}
        )
        return len(seen) < 25

    model = OTSMDP("MlpPolicy", SPARSE, seed=0).learn(100, note)
    assert model.num_timesteps == 25
    assert [step["dones"] for step in seen] == [i % 10 == 9 for i in range(25)]
    assert seen[9]["new_obs"] < 5 <= 50 <= seen[9]["infos"]["terminal_observation"]
    assert seen[9]["infos"]["episode"]["r"] == sum(step["rewards"] for step in seen[:10])
    assert sum(step["infos"]["regret"] for step in seen) == pytest.approx(
        model.env.cumulative_regret
    )


def test_monitor_and_patched_methods_see_every_step():
    monitor, env, calls = Monitor(gym.make(SPARSE)), gym.make(SPARSE), []
    OTSMDP("MlpPolicy", monitor).learn(200)
    assert monitor.get_episode_lengths() == [10] * 20
    step = env.step
    env.step = lambda action: calls.append(action) or step(action)
    OTSMDP("MlpPolicy", env).learn(200)
    assert len(calls) == 200


def test_a_reward_wrapper_changes_what_is_learned():
    env = gym.wrappers.TransformReward(
        gym.make("OTS/BernoulliBandit-v0", means=[0.9, 0.1]), lambda r: 1 - r
    )
    assert OTS("MlpPolicy", env, seed=0).learn(500).greedy_policy.item() == 1


@pytest.mark.parametrize("stop", ["threshold", "plateau"])
def test_stop_callbacks_and_the_best_model(stop, tmp_path):
    rule = {
        "threshold": {"callback_on_new_best": callbacks.StopTrainingOnRewardThreshold(1)},
        "plateau": {"callback_after_eval": callbacks.StopTrainingOnNoModelImprovement(1)},
    }[stop]
    watch = callbacks.EvalCallback(
        make_vec_env(SPARSE, seed=0),
        eval_freq=500,
        best_model_save_path=tmp_path,
        verbose=0,
        **rule,
    )
    assert OTSMDP("MlpPolicy", SPARSE, seed=0).learn(50_000, watch).num_timesteps < 50_000
    assert OTSMDP.load(tmp_path / "best_model").num_timesteps % 500 == 0


def test_the_log_the_bar_and_tensorboard(tmp_path, capsys):
    model = OTSMDP("MlpPolicy", SPARSE, verbose=1, tensorboard_log=tmp_path, device="cpu")
    model.learn(5e3, callbacks.LogEveryNTimesteps(3000), tb_log_name="run", progress_bar=True)
    printed = capsys.readouterr()
    assert printed.out.count("ep_rew_mean") == 4  # two rollouts, the callback, and the end
    assert "100%" in printed.err
    lengths = EventAccumulator(str(tmp_path / "run_1")).Reload().Scalars("rollout/ep_len_mean")
    assert [(each.step, each.value) for each in lengths] == [
        (n, 10) for n in (2048, 3000, 4096, 5000)
    ]


def test_a_users_logger(tmp_path):
    model = OTSMDP("MlpPolicy", SPARSE)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(100, callbacks.ProgressBarCallback())
    assert "time/total_timesteps" in (tmp_path / "progress.csv").read_text()


@pytest.mark.parametrize("make", [gym.make, make_vec_env])
def test_evaluating_on_the_training_env_corrupts_nothing(make):
    model = OTSMDP("MlpPolicy", make("FrozenLake-v1"), seed=0)
    with pytest.warns(UserWarning, match="used the training env"):
        model.learn(
            2000,
            callbacks.EvalCallback(model.get_env(), eval_freq=53, n_eval_episodes=1, verbose=0),
        )
    for _ in range(20):
        evaluate_policy(model, model.get_env(), 1)
        model.learn(13, reset_num_timesteps=False)
    truth = TabularMDP.from_gymnasium(gym.make("FrozenLake-v1")).transitions
    assert truth[tuple(model.transition_counts[:, :4].T)].all()


def test_a_time_limit_in_a_vec_env_is_not_a_termination():
    class Chain(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(1)

        def reset(self, *, seed=None, options=None):
            self.state = 0
            return 0, {}

        def step(self, action):
            self.state += 1
            return self.state, 0.1, False, False, {}

    limited = DummyVecEnv([lambda: gym.wrappers.TimeLimit(Chain(), 2)])
    for env, horizon in ((limited, None), (DummyVecEnv([Chain]), 2), (Chain(), 2)):
        model = OTSMDP("MlpPolicy", env, horizon=horizon, reward_range=(0, 0.1)).learn(10)
        assert model.transition_counts.tolist() == [[0, 0, 0, 1, 5], [0, 1, 0, 2, 5]]


def test_vec_normalize_is_seen_through():
    normalized = VecNormalize(make_vec_env(SPARSE), norm_obs=False)
    model = OTSMDP("MlpPolicy", normalized, seed=0).learn(500)
    assert model.get_vec_normalize_env() is normalized
    assert_same_learning(model, OTSMDP("MlpPolicy", SPARSE, seed=0).learn(500))


def test_subprocess_workers_need_no_import():
    code = """
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv
env = make_vec_env("ots_gym:OTS/SparseMDP-v0", 2, vec_env_cls=SubprocVecEnv)
from ots_agents import OTSMDP
print(OTSMDP("MlpPolicy", env, seed=0).learn(400).counts.sum(axis=(1, 2)).tolist())
env.close()
"""
    assert run_python(code) == str([40] * 10)


def test_gymnasium_vector_envs_are_refused():
    with pytest.raises(TypeError, match="make_vec_env"):
        OTSMDP("MlpPolicy", gym.make_vec(SPARSE, 2))


@pytest.mark.parametrize("algorithm", [sb3.PPO, sb3.A2C, sb3.DQN])
def test_sb3_agents_train_here_with_exact_regret(algorithm):
    spy = Spy(own_env(TabularMDP(np.ones((1, 2, 1)), [[0.25, 1]], [1], horizon=3)))
    algorithm("MlpPolicy", spy, seed=0).learn(300)
    assert spy.unwrapped.cumulative_regret == 0.75 * spy.actions.count(0) > 0

"""Every argument of SB3's interface is honoured or refused, and what SB3's tools use is there."""

import io

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import KVWriter, Logger

from ots_agents import OTS, OTSMDP, RLSVI, SSR, TSMDP, UBEV, UCBVI, LazyDPTS, OTSMDPPlus, QLearning
from ots_gym import TabularMDP
from support import assert_same_learning, own_env

SPARSE = "OTS/SparseMDP-v0"


def file_of(model):
    model.save(file := io.BytesIO())
    return file


def test_custom_objects_replace_settings():
    file = file_of(OTSMDP("MlpPolicy", SPARSE))
    assert OTSMDP.load(file, custom_objects={"scale": 2, "learning_rate": 0.0}).scale == 2
    with pytest.raises(TypeError, match="no setting 'sacle'"):
        OTSMDP.load(file, custom_objects={"sacle": 2})


@pytest.mark.parametrize("option", [{"include": ["env"]}, {"exclude": ["scale"]}])
def test_a_files_contents_are_fixed(option):
    with pytest.raises(ValueError, match=f"cannot {next(iter(option))}"):
        OTSMDP("MlpPolicy", SPARSE).save(io.BytesIO(), **option)


def test_some_parameters_can_be_set_alone():
    model = QLearning("MlpPolicy", SPARSE, seed=0).learn(100)
    some = {"tables/q": np.full_like(model.q, 3)}
    with pytest.raises(ValueError, match="is missing"):
        model.set_parameters(some)
    model.set_parameters(some, exact_match=False)
    assert (model.q.min(), model.counts.sum()) == (3, 100)


def test_spaces_cannot_change_on_loading():
    with pytest.raises(ValueError, match="action_space"):
        OTS.load(
            file_of(OTS(action_space=gym.spaces.Discrete(2))), action_space=gym.spaces.Discrete(3)
        )


@pytest.mark.parametrize(
    ("agent", "setting"),
    [(UCBVI, {"delta": 0.5}), (QLearning, {"scale": 2}), (RLSVI, {"threshold": 1})],
)
def test_a_setting_without_effect_is_refused(agent, setting):
    with pytest.raises(ValueError, match="has an effect only with"):
        agent("MlpPolicy", SPARSE, **setting)


@pytest.mark.parametrize("agent", [OTSMDP, OTSMDPPlus, TSMDP, SSR, RLSVI, UBEV])
def test_theory_counts_by_step(agent):
    model = agent("MlpPolicy", "OTS/RiverSwim-v0", constants="theory", n_episodes=10)
    assert model.counts.shape == (20, 6, 2)


def test_theory_draws_anew_for_each_step():
    env = own_env(TabularMDP(np.ones((1, 2, 1)), [[0.5, 0.5]], [1], horizon=2))
    model = TSMDP("MlpPolicy", env, constants="theory", n_episodes=10, seed=0)
    model.observe([0, 1, 0, 1], [0, 0, 1, 1], [0.5] * 4, [1, 2, 1, 2], [False, True] * 2)
    repeats = [model.predict(0)[0] == model.predict(1)[0] for _ in range(1000)]
    assert np.mean(repeats) == pytest.approx(0.5, abs=0.06)  # one draw for both would give 1


def test_a_private_agent_shows_only_what_it_has_released():
    # Blocks of 1, 2 and 4 rewards have been released. The other six are in the open block.
    models = [LazyDPTS(action_space=gym.spaces.Discrete(2), epsilon=50, seed=0) for _ in range(2)]
    for model, unreleased in zip(models, (0.0, 1.0), strict=True):
        model.observe(0, [0] * 13 + [1] * 7, [0.4] * 7 + [unreleased] * 6 + [0.6] * 7)
    for show in (
        lambda model: model.q_values,
        lambda model: model.greedy_policy,
        lambda model: model.predict(0, deterministic=True)[0],
        lambda model: model.action_probabilities(0, n_samples=50),
    ):
        np.testing.assert_array_equal(*map(show, models))
    assert models[0].q_values[0, 0, 1] != pytest.approx(0.6, abs=1e-6)


def test_a_private_agent_logs_no_rewards():
    assert not LazyDPTS("MlpPolicy", "OTS/Bandit5-v0").learn(50, lambda *_: True).ep_info_buffer


def test_the_policy_can_be_evaluated_by_itself():
    model = OTSMDP("MlpPolicy", "FrozenLake-v1", seed=0).learn(100)
    assert 0 <= evaluate_policy(model.policy, model.get_env(), 2)[0] <= 1
    assert model.device.type == "cpu"


def test_the_env_can_be_dropped_and_given_again():
    model = OTSMDP("MlpPolicy", SPARSE, seed=0)
    del model.env
    assert model.get_env() is None
    model.env = gym.make(SPARSE)
    assert_same_learning(model.learn(100), OTSMDP("MlpPolicy", SPARSE, seed=0).learn(100))


def test_an_env_given_by_id_renders():
    env = OTSMDP("MlpPolicy", SPARSE).get_env()
    env.reset()
    assert env.render().shape[2] == 3


def test_the_success_rate_is_logged():
    class EveryOther(gym.Wrapper):
        n_steps = 0

        def step(self, action):
            self.n_steps += 1
            return *self.env.step(action)[:4], {"is_success": self.n_steps % 4 == 0}

    class Notes(KVWriter):
        def write(self, values, *_):
            logged.update(values)

    model, logged = OTS("MlpPolicy", EveryOther(gym.make("OTS/Bandit5-v0"))), {}
    model.set_logger(Logger(None, [Notes()]))
    model.learn(100)
    assert logged["rollout/success_rate"] == 0.25

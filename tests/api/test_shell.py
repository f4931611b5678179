"""Arguments, files, limits and interruptions."""

import _thread
import json
import threading
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from ots_agents import OTS, OTSMDP, PSRL, RLSVI, UCBVI, EpsilonGreedy, UCBAdvantage
from support import HiddenClock, assert_same_learning, play, run_python

SPARSE = "OTS/SparseMDP-v0"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: OTSMDP("CnnPolicy", SPARSE), "policy must be one of"),
        (lambda: OTSMDP("MlpPolicy", 3), "env must be a Gymnasium env"),
        (lambda: OTSMDP("MlpPolicy", None), "observation_space="),
        (lambda: OTSMDP("MlpPolicy", "CartPole-v1"), "Encode or discretise"),
        (lambda: UCBAdvantage("MlpPolicy", "CliffWalking-v1"), "pass horizon="),
        (lambda: OTSMDP("MlpPolicy", "Taxi-v4", horizon=10**9), "too large"),
        (lambda: OTSMDP("MlpPolicy", SPARSE, horizon=11), "ends after 10 steps"),
        (lambda: OTSMDP("MlpPolicy", SPARSE, learning_rate=0.1), "no setting 'learning_rate'"),
        (lambda: OTSMDP("MlpPolicy", SPARSE, scal=2), "Did you mean 'scale'"),
        (lambda: OTSMDP("MlpPolicy", SPARSE, scale=-1), "scale must be a finite number"),
        (lambda: OTSMDP("MlpPolicy", SPARSE, seed=-1), "seed must be a whole number"),
        (lambda: OTSMDP("MlpPolicy", SPARSE, reward_range=(1, 0)), "low < high"),
        (lambda: OTSMDP("MlpPolicy", SPARSE, constants="theory"), "pass n_episodes="),
        (lambda: UCBVI("MlpPolicy", SPARSE, bonus="chernoff"), "bonus must be one of"),
        (lambda: RLSVI("MlpPolicy", SPARSE, clipped=True, constants="theory"), "no checked theory"),
        (lambda: EpsilonGreedy("MlpPolicy", "OTS/Bandit5-v0", epsilon=2), r"epsilon .* \[0, 1\]"),
        (lambda: OTSMDP("MlpPolicy", SPARSE).learn(-5), "total_timesteps"),
        (lambda: OTSMDP("MlpPolicy", SPARSE).predict(55), "observation 55 is not in"),
        (lambda: OTSMDP("MlpPolicy", SPARSE).act(50), "ends an episode"),
        (lambda: OTSMDP("MlpPolicy", SPARSE).observe(0, 3, 0.0, 5), "action 3 is not in"),
        (lambda: OTSMDP("MlpPolicy", SPARSE).observe([0, 1], 0, [0, 0, 0], 5), "differ in shape"),
        (lambda: OTSMDP("MlpPolicy", SPARSE).set_env("OTS/Garnet-v0"), "observation_space"),
        (lambda: OTS(action_space=gym.spaces.Discrete(2)).learn(5), "has no env"),
    ],
)
def test_errors_name_the_cause(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize(
    ("name", "file"),
    [("m", "m.zip"), ("m.zip", "m.zip"), ("m_0.5", "m_0.5"), (Path("a/b/m"), "a/b/m.zip")],
)
def test_files_are_named_as_sb3_names_them(name, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = OTSMDP("MlpPolicy", SPARSE, scale=2).learn(100)
    model.save(name)
    assert [path for path in Path().rglob("*") if path.is_file()] == [Path(file)]
    assert_same_learning(OTSMDP.load(name), model)
    assert (OTSMDP.load(name).scale, OTSMDP.load(name, scale=3).scale) == (2, 3)


def test_bad_files_are_explained(tmp_path):
    good, bad = tmp_path / "good.zip", tmp_path / "bad.zip"
    OTSMDP("MlpPolicy", SPARSE).learn(100).save(good)
    with pytest.raises(ValueError, match="holds a OTSMDP agent, not a PSRL"):
        PSRL.load(good)
    with pytest.raises(ValueError, match="made with horizon=10"):
        OTSMDP.load(good, horizon=5)
    with pytest.raises(FileNotFoundError, match="no saved agent"):
        OTSMDP.load(bad)
    bad.write_bytes(good.read_bytes()[:-200])
    with pytest.raises(ValueError, match="truncated"):
        OTSMDP.load(bad)
    for name, content, message in (
        ("data", {}, "not a saved ots-gym agent"),
        ("agent.json", {"format": "ots-gym agent", "version": 3}, "newer than this release"),
    ):
        with zipfile.ZipFile(bad, "w") as archive:
            archive.writestr(name, json.dumps(content))
        with pytest.raises(ValueError, match=message):
            OTSMDP.load(bad)


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    model = OTSMDP("MlpPolicy", SPARSE).learn(100)
    model.save(tmp_path / "m")
    monkeypatch.setattr(np.lib.format, "write_array", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.learn(500).save(tmp_path / "m")
    assert OTSMDP.load(tmp_path / "m").num_timesteps == 100
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "make", [lambda: gym.make("FrozenLake-v1"), HiddenClock, lambda: gym.make(SPARSE)]
)
@pytest.mark.parametrize("n_steps", [7, 2007])
def test_loading_can_go_on_in_mid_episode(make, n_steps, tmp_path):
    whole, half = (OTSMDP("MlpPolicy", make(), seed=0, horizon=4) for _ in range(2))
    half.learn(n_steps).save(tmp_path / "m")
    loaded = OTSMDP.load(tmp_path / "m", half.env, force_reset=False)
    loaded.learn(3000 - n_steps, reset_num_timesteps=False)
    assert_same_learning(loaded, whole.learn(3000))


def test_a_seed_gives_the_same_run_in_a_fresh_process():
    code = """
from ots_agents import OTSMDP
print([OTSMDP("MlpPolicy", env, seed=0).learn(500).counts.tolist() for env in {}])
"""
    envs = [SPARSE, "FrozenLake-v1"]
    here = [OTSMDP("MlpPolicy", env, seed=0).learn(500).counts.tolist() for env in envs]
    assert run_python(code.format(envs)) == str(here)


def test_agent_and_env_do_not_share_a_stream():
    env = gym.make("OTS/BernoulliBandit-v0", means=[0.5, 0.5])
    model = EpsilonGreedy("MlpPolicy", env, seed=0, epsilon=1).learn(40_000)
    assert model.q_values.ravel() == pytest.approx([0.5, 0.5], abs=0.02)


def test_only_a_change_that_compiled_code_can_see_renews_the_program():
    model = OTSMDP("MlpPolicy", SPARSE, seed=0).learn(10)
    program, model.verbose = model._learner.program, 0
    assert model.learn(10)._learner.program is program
    model.sigma = np.float32(2)
    assert model._learner.program.agent.sigma == 2


def test_counts_stay_exact_past_two_to_the_24():
    env, n = gym.make("OTS/SparseMDP-v0", n_states=1, n_actions=1, horizon=2), 2**24 + 11
    model = OTSMDP("MlpPolicy", env).learn(2 * n)
    assert model.counts.ravel().tolist() == model.transition_counts[:, 4].tolist() == [n, n]


def test_ctrl_c_leaves_a_usable_model():
    model = OTSMDP("MlpPolicy", SPARSE, seed=0).learn(10)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.learn(1e15, reset_num_timesteps=False)
    n_steps = model.num_timesteps
    assert model.counts.sum() == n_steps > 10
    assert model.learn(50, reset_num_timesteps=False).counts.sum() == n_steps + 50


def test_agents_never_look_at_the_truth():
    class Blind(gym.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:4], {}

    blind = gym.make(SPARSE)
    blind.spec = None
    model, by_hand = (
        OTSMDP("MlpPolicy", SPARSE, seed=0).learn(500),
        OTSMDP(
            observation_space=blind.observation_space,
            action_space=blind.action_space,
            horizon=10,
            clocked=True,
            stationary=False,
            reward_range=(0, 1),
            seed=0,
        ),
    )
    play(by_hand, Blind(blind), 500)
    assert_same_learning(model, by_hand)

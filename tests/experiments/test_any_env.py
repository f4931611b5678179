"""Budgets in steps, envs from functions, and returns where there is no regret."""

import functools
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from ots_agents import OTSMDP, Results, compare
from ots_agents.experiments import adapters
from ots_agents.experiments.budget import Budget
from ots_agents.experiments.entries import env_entries
from ots_agents.experiments.recorder import Recorder, Signal
from ots_gym import TabularEnv, TabularMDP
from support import fork

SAMPLES = Path(__file__).parents[1] / "project/samples"
run = functools.partial(compare, n_steps=10, seeds=2, n_jobs=1, progress_bar=False)


class Fixed:
    def __init__(self, env, seed, action=0):
        self.action = action

    def act(self, observation):
        return self.action

    def observe(self, *transition):
        pass


class Counter(gym.Env):
    """Step t of an episode pays t (1 + action). Action 1 ends the episode at step `length`."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, length=None):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        ends = action == 1 and self.t == self.length
        return np.zeros(1, np.float32), self.t * (1 + action), ends, False, {}


BOTH = {"zero": Fixed, "one": (Fixed, {"action": 1})}


def test_returns_count_whole_episodes_and_rank_the_agents():
    results = run((Counter, {"horizon": 3}), BOTH, checkpoints=[2, 4])
    rows = results.frame.query("agent == 'zero' and seed == 0")
    assert rows[["step", "episode", "mean_return"]].values.tolist() == [
        [2, 0, 3],
        [4, 1, 6],
        [10, 3, 6],
    ]
    assert results.frame.regret.isna().all()
    table = results.summary()[["agent", "mean_return", "low", "high", "vs_best"]]
    assert table.values.tolist() == [["one", 12, 12, 12, 0], ["zero", 6, 6, 6, 6]]
    assert "regret" not in repr(results) + results._repr_html_()


def test_an_episode_budget_counts_steps_and_needs_no_time_limit():
    frame = run((Counter, {"length": 4}), BOTH["one"], n_steps=None, n_episodes=3, seeds=1).frame
    assert (frame.step.tolist(), frame.mean_return.tolist()) == ([4, 8, 12], [20] * 3)


def test_an_env_that_never_ends_is_judged_per_step(tmp_path):
    results = run(Counter, BOTH, out=tmp_path)
    assert results.summary().mean_return.tolist() == [11, 5.5]
    assert "per step" in results.plot().get_ylabel()
    pd.testing.assert_frame_equal(Results.load(tmp_path).frame, results.frame)


def test_an_agent_that_ends_no_episode_is_judged_in_the_units_of_the_others():
    assert run((Counter, {"length": 2}), BOTH).summary().mean_return.tolist() == [55, 6]


@pytest.mark.parametrize("env", ["SparseMDP", "Bandit5", "terminal"])
def test_the_fused_loop_under_a_step_budget_equals_the_plain_one(env, monkeypatch):
    if env == "terminal":
        env = TabularMDP(np.full((2, 2, 2), 0.5), [[0.25, 1], [0, 0]], [1, 0], 5, terminal=[1])
    measure = functools.partial(run, env, n_steps=503, checkpoints=[1, 7, 20, 255])
    plain = measure({"a": lambda env, seed: OTSMDP("MlpPolicy", gym.Wrapper(env), seed=seed)})
    monkeypatch.delattr(TabularEnv, "step")
    pd.testing.assert_frame_equal(measure({"a": OTSMDP}).frame, plain.frame)
    assert plain.frame.step.tolist() == [1, 7, 20, 255, 503] * 2


def test_a_function_gives_each_seed_its_problem(tmp_path):
    def family(seed, horizon):
        return TabularMDP(np.ones((1, 2, 1)), [[0, seed]], [1], horizon)

    for _ in range(2):
        results = run((family, {"horizon": 2}), Fixed, seeds=[3, 5], checkpoints=1, out=tmp_path)
    assert results.frame.regret.tolist() == [30, 50]
    assert len(list(tmp_path.glob("runs/*"))) == 2


def test_regret_is_reported_only_where_it_is_exact():
    def doubled(env):
        return gym.wrappers.TransformReward(env, lambda reward: 2 * reward)

    exact = {
        "lake": lambda seed: gym.make("FrozenLake-v1"),
        "flat": lambda seed: gym.wrappers.FlattenObservation(TabularEnv(fork())),
        "limited": ("CliffWalking", {"horizon": 5}),
    }
    inexact = {
        "doubled lake": lambda seed: doubled(gym.make("FrozenLake-v1")),
        "doubled fork": lambda seed: doubled(TabularEnv(fork())),
        "cut": lambda seed: gym.wrappers.TimeLimit(TabularEnv(fork()), 1),
        "unlimited": "CliffWalking",
    }
    results = run(exact | inexact, Fixed, seeds=1)
    assert results.summary().regret.notna().tolist() == [True] * 3 + [False] * 4
    assert ["regret" in ax.get_ylabel() for ax in results.plot()] == [True] * 3 + [False] * 4


def test_sb3_on_cartpole_gives_returns_and_resumes(tmp_path, monkeypatch):
    agents = [("PPO", {"n_steps": 64}), "DQN"]
    first = run("CartPole-v1", agents, n_steps=150, out=tmp_path)
    assert first.summary().mean_return.between(8, 150).tolist() == [True, True]
    assert first.plot().get_xlabel() == "Step"
    monkeypatch.delattr(adapters, "play")
    assert run("CartPole-v1", agents, n_steps=150, out=tmp_path).frame.equals(first.frame)


@pytest.mark.parametrize(("env", "gamma"), [("FrozenLake-v1", 1), ("CartPole-v1", 0.99)])
def test_sb3_discounts_unless_regret_is_measured(env, gamma):
    from stable_baselines3 import A2C

    recorder = Recorder(env_entries(env)[0].build(0), Budget("step", (1,)), Signal())
    assert adapters.make(A2C, {}, recorder, 0).gamma == gamma


def test_the_two_budgets_are_stored_apart(tmp_path):
    run(fork(), Fixed, out=tmp_path)
    with pytest.warns(UserWarning, match="run again"):
        results = run(fork(), Fixed, n_steps=None, n_episodes=10, out=tmp_path)
    assert results.frame.episode.max() == 10
    assert [ax.get_xlabel() for ax in Results.load(tmp_path).plot()] == ["Episode", "Step"]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/results/runs/*")), ids=lambda p: p.stem)
def test_stored_measurements_open_whole(path):
    results, stored = Results.load(path.parents[1]), json.loads(path.read_text())
    (loaded,) = (each for each in results.runs if each["key"] == path.stem)
    assert (stored["run"] | stored["measurements"]).items() <= loaded.items()
    assert results.frame.step.isna().all() == (stored["version"] == 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_episodes": 5}, "exactly one"),
        ({"n_steps": None}, "exactly one"),
        ({"n_steps": 0}, "n_steps"),
        ({"checkpoints": [11]}, "past n_steps"),
        ({"envs": Counter()}, r"function f\(seed\)"),
        ({"envs": lambda: Counter()}, r"called as f\(seed\)"),
        ({"envs": lambda seed: None}, "must return an env"),
        ({"envs": (Counter, {"horizon": -1})}, "horizon"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(**{"envs": Counter, "agents": Fixed} | change)

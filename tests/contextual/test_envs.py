import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

from ots_agents import LinUCB, compare
from ots_agents.cli import main

TABLE = pd.DataFrame(
    {"size": [1.0, 2, 3, 4, 5], "red": [True, False] * 2 + [True], "kind": [*"bacab"]}
)


def classes(**arguments):
    return gym.make(
        "OTS/ClassificationBandit-v0", **{"features": TABLE, "labels": "kind"} | arguments
    )


@pytest.mark.parametrize("make", [lambda: gym.make("OTS/LinearBandit-v0"), classes])
def test_gymnasium_accepts_it(make):
    check_env(env := make())
    env.reset()
    with pytest.raises(ValueError, match="action must be an integer"):
        env.step(99)
    env.step(0)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


def test_linear_rewards_and_regret_follow_the_weights():
    env, noise, squares = gym.make("OTS/LinearBandit-v0", n_features=4, n_arms=3), [], []
    context = env.reset(seed=0)[0]
    for t in range(6000):  # more than one block
        means = env.weights @ context
        _, reward, terminated, _, info = env.step(t % 3)
        assert terminated and info["regret"] == pytest.approx(means.max() - means[t % 3])
        noise.append(reward - means[t % 3])
        squares.append(context @ context)
        context = env.reset()[0]
    assert (np.mean(noise), np.std(noise), np.mean(squares)) == pytest.approx((0, 0.5, 1), abs=0.03)


def test_each_pass_shows_every_row_once_and_pays_for_its_label():
    def passes(seed):
        env, sizes = classes(), []
        for t in range(10):
            size = env.reset(seed=None if t else seed)[0][0]
            assert env.step(1)[1] == (size in (1, 5))  # arm 1 is "b"
            sizes.append(size)
        assert sorted(sizes[:5]) == sorted(sizes[5:]) == [1, 2, 3, 4, 5]
        assert env.cumulative_regret == 6
        return sizes

    assert passes(0) == passes(0) != passes(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 1, 0, 1, 0]}, "column 'kind', row 0, holds the text 'b'"),
        ({"features": TABLE.assign(size=[1, 2, None, 4, 5])}, "'size', row 2, has a missing value"),
        ({"features": TABLE.assign(kind=["a", None, "a", "b", "b"])}, "missing value in row 1"),
        ({"features": np.eye(3), "labels": [0, 1]}, "3 rows"),
        ({"labels": "colour"}, "no column"),
        ({"labels": None}, "needs features= and labels="),
    ],
)
def test_bad_data_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        classes(**arguments)


def test_a_huge_problem_is_refused():
    with pytest.raises(ValueError, match="too large"):
        gym.make("OTS/LinearBandit-v0", n_features=10**6, n_arms=10**6)


@pytest.mark.xdist_group("linear")
def test_compare_reports_the_regret_of_the_plain_run():
    env = gym.make("OTS/LinearBandit-v0", instance_seed=3)
    LinUCB("MlpPolicy", env, seed=3).learn(500)
    for budget in ("n_episodes", "n_steps"):
        results = compare("LinearBandit", "LinUCB", seeds=[3], progress_bar=False, **{budget: 500})
        assert results.summary().regret.item() == env.cumulative_regret


@pytest.mark.xdist_group("linear")
def test_the_command_line_follows_a_csv_file(tmp_path, monkeypatch):
    def regrets(table):
        table.to_csv("data.csv", index=False)
        env = "ClassificationBandit:features=data.csv,labels=kind"
        assert main(["compare", "--env", env, "--episodes", "50", "--seeds", "2"]) == 0
        return pd.read_csv("runs/compare/results.csv").groupby("agent").regret.max()

    monkeypatch.chdir(tmp_path)
    assert regrets(TABLE).min() > 0
    assert regrets(TABLE.assign(kind="a")).to_dict() == {"LinOTS": 0, "LinTS": 0, "LinUCB": 0}

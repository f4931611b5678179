"""The manual's agents with tables, lane state and random numbers of their own."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from support import assert_same_learning

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
MANUAL = {"__name__": "__main__"}
CODE = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S))
exec(re.sub(r"(?m)^compare\(.*", "", CODE), MANUAL)  # test_docs.py runs the comparisons


def make_env():
    return gym.make("OTS/SparseMDP-v0", n_states=5, n_actions=2, horizon=4)


@pytest.mark.parametrize("name", ["Recency", "Ensemble"])
def test_the_run_depends_only_on_the_seed(name, tmp_path):
    agent = MANUAL[name]
    fused = agent("MlpPolicy", make_env(), seed=0).learn(400)
    assert_same_learning(fused, agent("MlpPolicy", gym.Wrapper(make_env()), seed=0).learn(400))
    other = agent("MlpPolicy", make_env(), seed=1).learn(400)
    assert not np.array_equal(fused.counts, other.counts)

    model = agent("MlpPolicy", env := make_env(), seed=0).learn(1)
    for _ in range(21):  # looking, and a file, in mid-episode
        model.predict(0)
        model.action_probabilities(0, n_samples=3)
        model.save(tmp_path / "model")
        model = agent.load(tmp_path / "model", env, force_reset=False)
        model.learn(19, reset_num_timesteps=False)
    assert_same_learning(fused, model)


def test_each_episode_draws_a_member_and_keeps_it():
    model, members = MANUAL["Ensemble"]("MlpPolicy", make_env(), seed=0, n_members=3).learn(0), []
    for _ in range(120):
        model.learn(1, reset_num_timesteps=False)
        members.append(model._learner.progress()["lanes/0/own/member"].item())
        model.predict(0)
    by_episode = np.reshape(members, (30, 4))
    assert (by_episode == by_episode[:, :1]).all()
    assert set(members) == {0, 1, 2}

"""Every agent meets the same problem for a seed, and each seed its own."""

import functools
import itertools
import os
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from ots_agents import Results, compare
from ots_gym import TabularEnv, TabularMDP

run = functools.partial(compare, n_episodes=2, seeds=3, n_jobs=1, progress_bar=False)


class First:
    def __init__(self, env, seed):
        pass

    def act(self, observation):
        return 0

    def observe(self, *transition):
        pass


def paying(reward, horizon=1):
    return TabularEnv(TabularMDP(np.ones((1, 2, 1)), [[reward, 0]], [1], horizon))


def family(instance_seed=0, horizon=1):
    return paying(instance_seed, horizon)


def optima(results):
    """Return each agent's optimal returns, in order of seed."""
    (agents,) = results.by_env_and_agent().values()
    return [[each["optimal_return"] for each in runs] for runs in agents.values()]


@pytest.fixture
def register(monkeypatch):
    def add(creator, **kwargs):
        monkeypatch.setitem(gym.registry, "Own-v0", EnvSpec("Own-v0", creator, kwargs=kwargs))
        return "Own-v0"

    return add


@pytest.mark.parametrize(
    "creator", [family, functools.partial(family, horizon=1), lambda **options: family(**options)]
)
def test_a_users_family_gets_the_seed_unless_it_is_pinned(creator, register):
    assert optima(run(register(creator), First, seeds=[2, 5])) == [[2, 5]]
    assert optima(run((register(creator), {"instance_seed": 7}), First)) == [[7, 7, 7]]


def test_a_family_gets_its_own_horizon(register):
    assert optima(run((register(family), {"horizon": 4}), First)) == [[0, 4, 8]]


def test_an_env_that_takes_no_seed_is_given_none(register):
    assert optima(run(register(lambda **options: paying(3, **options)), First)) == [[3, 3, 3]]
    own = register("ots_gym.tabular.env:TabularEnv", mdp=paying(3).mdp)
    assert optima(run(own, First)) == [[3, 3, 3]]


@pytest.mark.parametrize(
    "draw",
    [
        random.random,
        np.random.rand,
        lambda: np.random.default_rng().random(),
        lambda: np.random.RandomState().rand(),
    ],
)
def test_an_env_that_draws_itself_follows_the_seed(draw, register):
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    first, second = optima(run(register(lambda: paying(draw())), [First, First]))
    assert first == second
    assert len(set(first)) == 3
    np.testing.assert_equal((random.getstate(), np.random.get_state()), states)  # noqa: NPY002
    assert np.random.SeedSequence().entropy != np.random.SeedSequence().entropy


def test_random_lakes_are_shared_across_workers_and_extensions(tmp_path):
    lake = "FrozenLake-v1", {"map_name": None}
    run(lake, {"a": First}, out=tmp_path)
    run(lake, {"b": lambda env, seed: First(env, seed)}, n_jobs=2, out=tmp_path)
    first, second = optima(Results.load(tmp_path))
    assert first == pytest.approx(second)
    assert len(set(first)) == 3


def test_an_env_that_no_seed_can_fix_is_refused(register):
    counter = itertools.count()
    with pytest.raises(ValueError, match=r"Own-v0 is another problem.*instance_seed"):
        run(register(lambda: paying(next(counter))), First)
    with pytest.raises(ValueError, match="another problem"):
        run(register(lambda: paying(os.getpid())), First, n_jobs=2)

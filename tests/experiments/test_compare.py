import functools

import gymnasium as gym
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from ots_agents import OTSMDP, compare
from support import fork, regret

SPARSE = "OTS/SparseMDP-v0"
run = functools.partial(compare, n_episodes=50, seeds=3, n_jobs=1, progress_bar=False)


class Fixed:
    """A user's agent with `act` and `observe`."""

    def __init__(self, env, seed, action=0):
        self.action = action

    def act(self, observation):
        return self.action

    def observe(self, *transition):
        pass


class Greedy:
    """A user's agent whose `learn` ignores its budget and every error."""

    def __init__(self, env, seed):
        self.env = env

    def learn(self, total_timesteps):
        while True:
            try:
                self.env.step(1)
            except Exception:
                self.env.reset()


def finals(results):
    return results.frame.groupby(["agent", "seed"]).last()


def test_a_run_is_the_run_of_bare_learn_on_that_seeds_instance():
    agents = {
        "class": OTSMDP,
        "name": "o-ts-mdp",
        "function": lambda env, seed: OTSMDP(env=env, seed=seed),
    }
    agents["wrapped"] = lambda env, seed: OTSMDP("MlpPolicy", gym.Wrapper(env), seed=seed)
    table = finals(run(SPARSE, agents, seeds=[4, 9]))
    for seed in (4, 9):
        expected = regret(OTSMDP, gym.make(SPARSE, instance_seed=seed), 50, seed)
        assert table.regret[:, seed].tolist() == [expected] * 4
    pinned = finals(run((SPARSE, {"instance_seed": 1}), OTSMDP, seeds=[4]))
    assert pinned.regret.item() == regret(OTSMDP, gym.make(SPARSE, instance_seed=1), 50, 4)


def test_users_agents_get_exactly_the_episodes_asked_for():
    frame = run(fork(), [(Fixed, {"action": 1}), Greedy], checkpoints=[1, 20]).frame
    assert frame.episode.tolist() == [1, 20, 50] * 6
    assert frame.regret.tolist() == pytest.approx((1.8 * frame.episode).tolist())
    assert set(frame.mean_return[frame.episode == 1]) <= {0, 9}


def test_sb3_agents_run_beside_ours_on_a_toy_text_env():
    results = run(
        "FrozenLake-v1", ["OTSMDP", ("PPO", {"n_steps": 64}), "DQN"], n_episodes=20, seeds=1
    )
    assert not results.failures
    assert finals(results).episode.tolist() == [20] * 3
    assert finals(results).regret.between(1, 20).all()


def test_arm_order_favours_nobody():
    table = finals(
        run(("OTS/BernoulliBandit-v0", {"means": [1, 0]}), Fixed, n_episodes=1, seeds=200)
    )
    assert table.regret.mean() == pytest.approx(0.5, abs=0.12)


def test_varying_arguments_become_columns_and_theory_is_labelled():
    envs = [(SPARSE, {"n_states": size, "horizon": 3}) for size in (2, 3)]
    frame = run(envs, [OTSMDP, (OTSMDP, {"constants": "theory"})]).frame
    assert list(frame) == [
        "env",
        "agent",
        "seed",
        "episode",
        "step",
        "regret",
        "mean_return",
        "n_states",
        "constants",
    ]
    assert set(zip(frame.agent, frame.constants, strict=True)) == {
        ("OTSMDP", "practical"),
        ("OTSMDP(constants=theory)", "theory"),
    }


def test_one_failure_loses_nothing_else():
    with pytest.warns(UserWarning, match="3 of 6 runs failed.*bandit agent"):
        results = run(SPARSE, ["OTS", "OTSMDP"])
    assert set(results.frame.agent) == {"OTSMDP"}
    assert [failure["seed"] for failure in results.failures] == [0, 1, 2]
    assert "failed: OTS" in repr(results)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"agents": "OTSMPD"}, "Did you mean OTSMDP"),
        ({"envs": "SparseMPD"}, "Did you mean OTS/SparseMDP-v0"),
        ({"agents": (OTSMDP, {"scales": 1})}, "no setting 'scales'"),
        ({"agents": []}, "at least one agent"),
        ({"agents": "OTS"}, "3 of 3 runs failed"),
        ({"envs": (SPARSE, {"n_states": -1})}, "n_states"),
        ({"seeds": [1, 1]}, "distinct seeds"),
        ({"seeds": 1e12}, "over the limit"),
        ({"n_episodes": 0}, "n_episodes"),
        ({"checkpoints": [51]}, "past n_episodes"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(**{"envs": SPARSE, "agents": OTSMDP} | change)


def test_results_do_not_depend_on_workers_or_backend():
    def coin(env, seed):
        return OTSMDP("MlpPolicy", env, seed=seed, scale=np.random.default_rng(seed).random())

    expected = run(SPARSE, [OTSMDP, coin]).frame
    ours = expected[expected.agent == "OTSMDP"]
    pd.testing.assert_frame_equal(run(SPARSE, OTSMDP, n_jobs=2).frame, ours)
    pd.testing.assert_frame_equal(run(SPARSE, [OTSMDP, coin], n_jobs=2).frame, expected)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(run(SPARSE, OTSMDP, n_jobs=-1).frame, ours)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
        pd.testing.assert_frame_equal(run(SPARSE, [OTSMDP, coin], n_jobs=-1).frame, expected)

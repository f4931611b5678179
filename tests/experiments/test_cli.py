import sys

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from ots_agents import AGENTS
from ots_agents.cli import main
from ots_agents.cli.values import count, entries
from ots_agents.experiments.names import find_agent, find_env
from ots_gym import ENV_IDS
from support import fork


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def test_compare_writes_a_table_and_a_plot(capsys, tmp_path):
    mdp = fork()
    np.savez("my fork.npz", transitions=mdp.transitions, rewards=mdp.rewards, initial=mdp.initial)
    arguments = [
        "--env",
        "sparse-mdp:n_states=3",
        "my fork.npz",
        "--agents",
        "o-ts-mdp+",
        "SSR:scale=2",
    ]
    assert main(["compare", *arguments, "--episodes", "1e2", "--seeds", "2", "--out", "a"]) == 0
    frame = pd.read_csv("a/results.csv")
    assert frame.env.unique().tolist() == ["OTS/SparseMDP-v0(n_states=3)", "my fork.npz"]
    assert frame.agent.unique().tolist() == ["OTSMDPPlus", "SSR(scale=2)"]
    assert frame.episode.max() == 100
    assert (tmp_path / "a/regret.png").read_bytes().startswith(b"\x89PNG")
    assert "vs_best" in capsys.readouterr().out


def test_a_scheduler_address():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        arguments = ["compare", "--agents", "OTSMDP", "--episodes", "50"]
        assert main([*arguments, "--scheduler", cluster.scheduler_address, "--out", "a"]) == 0
        assert cluster.scheduler.n_tasks > 0
    assert main([*arguments, "--out", "b"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("a/results.csv"), pd.read_csv("b/results.csv"))


def test_reproduce_quick(tmp_path):
    assert main(["reproduce", "--quick"]) == 0
    names = {path.stem for path in tmp_path.glob("runs/thesis/*.png")}
    assert names == {"figure-3.4"} | {
        f"figure-5.{n}-{c}" for n in "12" for c in ("theory", "practical")
    }
    assert (
        pd.read_csv("runs/thesis/figure-5.2-theory.csv").groupby(["n_states", "agent"]).ngroups
        == 15
    )


def test_list_shows_everything(capsys):
    assert main(["list"]) == 0
    assert {*AGENTS, *ENV_IDS} <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare --agents PRSL", "Did you mean PSRL"),
        ("compare --env-arg states=3", "states"),
        ("compare --env-arg n_states", "name=value"),
        ("compare --agents OTS --episodes 5", "is a bandit agent"),
        ("compare --env missing.npz", "missing.npz"),
        ("compare --env CliffWalking", "no time limit"),
        ("compare --agents missing:Rule", "No module named 'missing'"),
        ("compare --agents math:Rule", "math has no agent 'Rule'"),
        ("compare --env math:make", "math neither defines nor registers"),
        ("reproduce 9.9", "figure must be one of"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, capsys):
    assert main(arguments.split()) == 2
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("ots: error:")
    assert message in last


def test_input_as_people_type_it():
    assert {count(text) for text in ("1e6", "1000000", "1_000_000", "0.1e7")} == {10**6}
    assert {find_agent(name).__name__ for name in ("O-TS-MDP⁺", "otsmdpplus", "ots_mdp+")} == {
        "OTSMDPPlus"
    }
    assert {find_env(name) for name in ("bandit10", "ots_gym:OTS/Bandit10-v0", "OTS/Bandit10")} == {
        "OTS/Bandit10-v0"
    }
    assert entries(
        ["A:means=[0.1, 0.2],x=true", "B", "m:C:z=a:b", "D:n-states=1e2"], ["y=theory"]
    ) == [
        ("A", {"y": "theory", "means": [0.1, 0.2], "x": True}),
        ("B", {"y": "theory"}),
        ("m:C", {"y": "theory", "z": "a:b"}),
        ("D", {"y": "theory", "n_states": 100}),
    ]


OWN_MODULE = """
import gymnasium as gym

def make(seed, limit):
    return gym.make("MountainCar-v0", max_episode_steps=limit)

class Fixed:
    def __init__(self, env, seed, action): self.action = action
    def act(self, observation): return self.action
    def observe(self, *transition): pass
"""


def test_a_users_module_in_the_current_directory(tmp_path, capsys):
    (tmp_path / "own_parts.py").write_text(OWN_MODULE)
    command = "compare --env own_parts:make:limit=7 --agents own_parts:Fixed:action=1 --steps 1e2"
    assert main([*command.split(), "--seeds", "2", "--jobs", "2"]) == 0
    last = pd.read_csv("runs/compare/results.csv").iloc[-1]
    assert (last.env, last.agent) == ("make(limit=7)", "Fixed(action=1)")
    assert (last.step, last.episode, last.mean_return) == (100, 14, -7)
    assert "mean_return" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main([*command.split(), "--episodes", "1e4"])

import functools
import json
import signal
import subprocess
import sys

import pandas as pd
import pytest

from ots_agents import OTSMDP, Results, compare
from support import random_mdp

SPARSE = "OTS/SparseMDP-v0"
run = functools.partial(compare, n_episodes=30, seeds=2, n_jobs=1, progress_bar=False)


def stored(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("runs/*.json")}


def test_more_seeds_and_agents_reuse_what_is_there(tmp_path):
    run(SPARSE, OTSMDP, out=tmp_path)
    before = stored(tmp_path)
    results = run(SPARSE, ["TSMDP", "otsmdp"], seeds=3, out=tmp_path)
    assert before.items() < stored(tmp_path).items()
    assert len(stored(tmp_path)) == 6
    pd.testing.assert_frame_equal(results.frame, run(SPARSE, ["TSMDP", OTSMDP], seeds=3).frame)
    pd.testing.assert_frame_equal(results.summary(), Results.load(tmp_path).summary())
    assert "numba" in json.loads((tmp_path / "runs" / min(before)).read_text())["versions"]


def scaled(scale):
    return lambda env, seed: OTSMDP("MlpPolicy", env, seed=seed, scale=scale)


@pytest.mark.parametrize(
    "change",
    [
        {"envs": random_mdp(1)},
        {"n_episodes": 31},
        {"agents": {"a": scaled(9)}},
        {"agents": {"a": (OTSMDP, {"scale": 9})}},
    ],
)
def test_a_change_is_run_again_and_the_old_runs_stay(change, tmp_path):
    arguments = {"envs": random_mdp(0), "agents": {"a": scaled(1)}}
    old = run(**arguments, out=tmp_path)
    with pytest.warns(UserWarning, match="run again"):
        new = run(**arguments | change, out=tmp_path)
    pd.testing.assert_frame_equal(new.frame, run(**arguments | change).frame)
    both = Results.load(tmp_path).frame
    assert both.regret.tolist() == new.frame.regret.tolist() + old.frame.regret.tolist()
    assert (both.env + both.agent).str.contains("earlier").sum() == len(old.frame)


def test_damaged_runs_are_made_again_and_newer_ones_refused(tmp_path):
    expected = run(SPARSE, OTSMDP, out=tmp_path).frame
    path = tmp_path / "runs" / min(stored(tmp_path))
    path.write_text("{")
    with pytest.warns(UserWarning, match="damaged"):
        pd.testing.assert_frame_equal(run(SPARSE, OTSMDP, out=tmp_path).frame, expected)
    path.write_text('{"version": 3}')
    with pytest.raises(ValueError, match="upgrade ots-gym"):
        Results.load(tmp_path)
    with pytest.raises(FileNotFoundError, match="no finished run"):
        Results.load(tmp_path / "elsewhere")


KILLED_AFTER_TWO_RUNS = """
import os, signal
from ots_agents.cli import main
from ots_agents.experiments.store import Store

def save_then_die(store, *run, save=Store.save):
    save(store, *run)
    if len(list(store.folder.glob("runs/*.json"))) == 2:
        os.kill(os.getpid(), signal.SIGKILL)

Store.save = save_then_die
main()
"""


def test_a_killed_comparison_resumes_to_the_same_table(tmp_path):
    command = ["compare", "--agents", "OTSMDP", "--episodes", "30", "--seeds", "5", "--jobs", "1"]
    command += ["--out", tmp_path]
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_TWO_RUNS, *command])
    before = stored(tmp_path)
    assert (killed.returncode, len(before)) == (-signal.SIGKILL, 2)
    subprocess.run([sys.executable, "-m", "ots_agents.cli", *command], check=True)
    assert before.items() < stored(tmp_path).items()
    pd.testing.assert_frame_equal(Results.load(tmp_path).frame, run(SPARSE, OTSMDP, seeds=5).frame)

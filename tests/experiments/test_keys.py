"""A stored run is used again exactly when its code and settings are those asked for."""

import functools
import importlib
import inspect
import signal
import sys
import threading
import time
from traceback import walk_stack

import gymnasium as gym
import joblib
import numpy as np
import pytest

from ots_agents import OTSMDP, Results, compare
from ots_agents.experiments import comparison, plots, workers
from ots_agents.fingerprint import fingerprint
from ots_gym import TabularMDP
from support import copy_of_the_packages, run_python

pytestmark = pytest.mark.filterwarnings("ignore:.*run again")

# Ten episodes of action k cost k in regret.
ARMS = TabularMDP(np.ones((1, 4, 1)), [[0.5, 0.45, 0.4, 0.35]], [1], 2)
run = functools.partial(compare, n_episodes=10, seeds=2, n_jobs=1, progress_bar=False)

FIXED = """
import functools, threading
ARM = {arm}

class Fixed:
    def __init__(self, env, seed): pass
    def act(self, observation): return arm()
    def observe(self, *transition): pass

def arm():
    return ARM
"""

RULE = """
import numba
from numba.extending import register_jitable
from ots_agents import MDPAgent
A = B = C = 0

@numba.njit
def b(): return B

@register_jitable
def c(): return C

class Fixed(MDPAgent):
    extra: int = 0
    def rule(self, pair): return pair.mean
    def choose(self, lane, step, state): return A + b() + c() + self.extra
"""


def arm_played(agent, envs=ARMS, **options):
    frame = run(envs, {"a": agent}, **options).frame
    (arm,) = set(frame[frame.episode == 10].regret.round(6))
    return arm


def stored(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("runs/*.json")}


def cell(source):
    exec(source, variables := {"__name__": "__main__"})
    return variables


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(name, source):
        names.add(name)
        (tmp_path / f"{name}.py").write_text(source)
        importlib.invalidate_caches()
        return importlib.reload(importlib.import_module(name))

    yield write
    for name in names:
        del sys.modules[name]


def test_a_compiled_rule_follows_its_globals_and_its_helpers_globals(tmp_path):
    notebook = cell(RULE)
    assert arm_played(notebook["Fixed"], out=tmp_path) == 0
    notebook.update(A=1, B=1, C=1)
    assert arm_played(notebook["Fixed"], out=tmp_path) == 3
    assert Results.load(tmp_path).frame.regret.max() == pytest.approx(3)
    notebook.update(A=0, B=0, C=0)
    notebook["Fixed"].extra = 2
    assert arm_played(notebook["Fixed"], out=tmp_path) == 2


def test_a_helper_that_python_calls_follows_its_globals_too(tmp_path):
    notebook = cell(FIXED.format(arm=1).replace("def arm", "import numba\n@numba.njit\ndef arm"))
    assert arm_played(notebook["Fixed"], out=tmp_path) == 1
    notebook["ARM"] = 2
    assert arm_played(notebook["Fixed"], out=tmp_path) == 2


def test_equal_code_is_compiled_once():
    first, second = (cell(RULE)["Fixed"]("MlpPolicy", "OTS/Bandit5-v0") for _ in range(2))
    assert type(first._learner.program.agent) is type(second._learner.program.agent)


@pytest.mark.parametrize(
    "change",
    [
        lambda source: source,
        lambda source: source.replace("def arm", "@functools.cache\ndef arm"),
        lambda source: source.replace("return ARM", "import mine; return mine.ARM"),
        lambda source: source.replace(
            "return ARM", "with LOCK: return ARM\nLOCK = threading.Lock()"
        ),
    ],
    ids=["plain", "cached", "inner import", "unpicklable"],
)
def test_workers_run_the_module_as_the_caller_has_it(change, write_module, tmp_path):
    for arm in (1, 2):
        mine = write_module("mine", change(FIXED).format(arm=arm))
        assert arm_played(mine.Fixed, n_jobs=2, out=tmp_path) == arm
    mine.ARM = 3
    assert arm_played(mine.Fixed, n_jobs=2, out=tmp_path) == 3


def test_a_copied_module_shares_its_globals_with_its_functions(write_module):
    mine = write_module("mine", FIXED.format(arm=0))

    def make(env, seed):
        mine.ARM = 2
        return mine.Fixed(env, seed)

    assert arm_played(make, n_jobs=2) == 2
    assert mine.ARM == 0  # so it ran in a worker


def test_workers_run_an_env_as_the_caller_has_it(write_module, monkeypatch, tmp_path):
    source = """
from ots_gym import TabularEnv, TabularMDP
def make(): return TabularEnv(TabularMDP([[[1], [1]]], [[1, {}]], [1], 2))
"""
    spec = gym.envs.registration.EnvSpec("Mine-v0", "my_env:make")
    monkeypatch.setitem(gym.registry, spec.id, spec)
    agent = cell(FIXED.format(arm=1))["Fixed"]
    for reward, regret in (0.9, 2), (0.5, 10):
        write_module("my_env", source.format(reward))
        assert arm_played(agent, spec.id, n_jobs=2, out=tmp_path) == regret


def test_the_multiprocessing_backend_works():
    with joblib.parallel_config(backend="multiprocessing"):
        assert arm_played(cell(FIXED.format(arm=2))["Fixed"], n_jobs=2, seeds=9) == 2


def test_a_change_to_the_library_outdates_a_run(tmp_path, monkeypatch):
    run(ARMS, OTSMDP, out=tmp_path)
    monkeypatch.setattr(comparison, "library_fingerprint", lambda: "another")
    run(ARMS, OTSMDP, out=tmp_path)
    assert len(stored(tmp_path)) == 4


def test_a_worker_with_another_library_is_refused(monkeypatch):
    monkeypatch.setattr(workers, "library_fingerprint", lambda: "another")
    with pytest.raises(RuntimeError, match="another version of ots-gym"):
        run(ARMS, cell(FIXED.format(arm=0))["Fixed"], n_jobs=2)


def test_the_librarys_key_follows_behaviour_and_not_words_or_plots(tmp_path):
    variables = copy_of_the_packages(tmp_path)
    code = "import ots_agents.fingerprint as f; print(f.library_fingerprint())"

    def key_after(name, edit):
        path = tmp_path / "ots_agents" / name
        path.write_text(edit(path.read_text()))
        return run_python(code, cwd=tmp_path, env=variables)

    before = key_after("tabular/episodic/thompson.py", str)
    (tmp_path / "ots_agents/experiments/plots.py").write_text(
        inspect.getsource(plots) + "RED = 'r'\n"
    )
    reworded = key_after(
        "tabular/episodic/thompson.py", lambda text: '# Note\n\n"""More. ' + text[3:]
    )
    assert (
        before
        == reworded
        != key_after("tabular/episodic/thompson.py", lambda text: text + "TSMDP.x = 2\n")
    )


def test_keys_are_the_same_in_every_process():
    code = f"""
import sys, numpy as np, gymnasium as gym
from ots_agents.fingerprint import fingerprint
box = gym.spaces.Box(0, 1, (2,))
{RULE}
def make(env, seed): return Fixed, np.sqrt(2), "a" in {{"a", "b", "c"}}, gym
before = fingerprint([make, box])
repr(box), b()
import numpy.polynomial
print(before, fingerprint([make, box]))
"""
    assert len({*run_python(code).split(), *run_python("\n" + code).split()}) == 1


def test_keywords_that_hold_objects_resume(tmp_path):
    from stable_baselines3.common import utils
    from torch import nn

    schedule = getattr(utils, "LinearSchedule", None) or utils.get_linear_fn
    make = cell(FIXED.format(arm=1).replace("seed)", "seed, option)"))["Fixed"]
    options = [
        lambda size: gym.spaces.Box(0, size, (2,)),
        lambda size: schedule(size, 0.1, 0.5),
        lambda size: {"net_arch": [size], "activation_fn": nn.ReLU},
    ]
    for number, option in enumerate(options):
        for size, n_stored in (1, 2), (1, 2), (2, 4):
            run(ARMS, (make, {"option": option(size)}), out=tmp_path / str(number))
            assert len(stored(tmp_path / str(number))) == n_stored


@pytest.mark.parametrize("n_episodes", [1e30, 2**63, 10**400])
def test_too_many_episodes_are_refused(n_episodes):
    with pytest.raises(ValueError, match="episodes is over the limit"):
        run(ARMS, OTSMDP, n_episodes=n_episodes)


def test_ctrl_c_stops_every_thread():
    def running():
        frames = sys._current_frames().values()
        return any(f.f_code.co_name == "_measure" for top in frames for f, _ in walk_stack(top))

    def interrupt():
        while not running():
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    run(ARMS, OTSMDP)  # compiles
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run(ARMS, OTSMDP, n_episodes=1e14, checkpoints=1, n_jobs=2)
    deadline = time.monotonic() + 60
    while running():
        assert time.monotonic() < deadline
        time.sleep(0.01)


SOURCE = """
import numpy as np
from numba import njit
from ots_agents import MDPAgent
WIDTH = np.array([1.0])
@njit
def helper(x): return x + 1
class Base(MDPAgent):
    c: float = 2.0
class Own(Base):
    def rule(self, pair, power=3): return helper(WIDTH[0]) * max(pair.z, 4)
"""


def hash_of(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return fingerprint(namespace["Own"])


@pytest.mark.parametrize(
    ("old", "new"), [("1.0", "1.5"), ("+ 1", "- 1"), ("2.0", "2.5"), ("3", "5"), ("max", "min")]
)
def test_every_edit_to_users_code_changes_its_fingerprint(old, new):
    assert hash_of(SOURCE) == hash_of("\n# moved\n" + SOURCE) != hash_of(SOURCE.replace(old, new))


def test_what_cannot_be_fingerprinted_never_matches():
    generator = np.random.default_rng(0)
    for value in (lambda: generator.random(), lambda: np.load("weights.npy")):
        assert fingerprint(value) != fingerprint(value)


def test_a_patched_library_class_runs_as_patched_and_leaves_nothing_behind(tmp_path, monkeypatch):
    before = run(ARMS, OTSMDP, out=tmp_path).frame
    with monkeypatch.context() as patch:
        patch.setattr(OTSMDP, "choose", lambda self, lane, step, state: 3)
        assert arm_played(OTSMDP, out=tmp_path) == 3
    assert run(ARMS, OTSMDP, out=tmp_path).frame.equals(before)

"""Compiled code belongs to today's source and to the agent's seed, whatever is in the cache."""

import random

import numba
import numpy as np
import pytest

from ots_agents import BanditAgent
from ots_gym.jit import compiled
from support import copy_of_the_packages, run_python

SUBCLASS = """
from ots_agents.tabular.episodic.thompson import OTSMDP
class Elsewhere(OTSMDP): pass
"""
OVERRIDE = "\nOTSMDP.choose = lambda self, lane, step, state: 1\n"


def test_compiled_code_is_reused_until_any_of_its_files_changes(tmp_path):
    variables = copy_of_the_packages(tmp_path) | {"NUMBA_DEBUG_CACHE": "1"}
    (tmp_path / "ots_agents/tabular/bandits/elsewhere.py").write_text(SUBCLASS)
    code = """
from ots_agents.tabular.bandits.elsewhere import Elsewhere
model = Elsewhere('MlpPolicy', 'OTS/Bandit5-v0', seed=0).learn(100)
print(model.counts.ravel().astype(int).tolist())
"""
    assert "data saved" in run_python(code, cwd=tmp_path, env=variables)
    assert "data saved" not in run_python(code, cwd=tmp_path, env=variables)
    parent = tmp_path / "ots_agents/tabular/episodic/thompson.py"
    parent.write_text(parent.read_text() + OVERRIDE)
    assert run_python(code, cwd=tmp_path, env=variables).endswith("[0, 100, 0, 0, 0]")


def triple(x):
    return 3 * x


@pytest.fixture
def compile_again(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return lambda: compiled._compile.__wrapped__(triple, (numba.int64,), (), False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[: len(data) // 4] + bytes(64) + data[len(data) // 4 + 64 :],
    ],
    ids=["empty", "truncated", "overwritten"],
)
def test_a_damaged_cache_file_is_replaced(suffix, damage, compile_again, tmp_path):
    compile_again()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert compile_again()(5) == 15
    assert path.read_bytes() != damaged


def test_a_full_disk_costs_only_time(compile_again, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "_open_for_write", fail)
    assert compile_again()(5) == 15


@numba.njit
def jitter():
    return random.random()


class FromNumPy(BanditAgent):
    def rule(self, pair):
        return pair.mean + np.random.normal()  # noqa: NPY002


class FromAHelper(BanditAgent):
    def rule(self, pair):
        return pair.mean + jitter()


@pytest.mark.parametrize("agent", [FromNumPy, FromAHelper])
def test_a_rule_may_not_draw_from_a_global_generator(agent):
    with pytest.raises(ValueError, match=r"ignore the agent's seed.*pair\.z"):
        agent("MlpPolicy", "OTS/Bandit5-v0", seed=0).learn(10)

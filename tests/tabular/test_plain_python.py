import os
import subprocess
import sys

EVERYTHING = """
import io, math, sys
import gymnasium as gym
import numpy as np
from ots_agents import AGENTS, MDPAgent, compare
from ots_agents.tabular.bandits import gittins

gittins._N_PRICES = 2  # its whole table takes 3e8 steps

def small(agent):
    if agent.capabilities.observations == "none":
        return gym.make("OTS/Bandit5-v0")
    return gym.make("OTS/SparseMDP-v0", n_states=5, n_actions=2, horizon=3)

for agent in AGENTS.able():
    envs = small(agent), gym.Wrapper(small(agent))
    few = {"n_models": 2} if hasattr(agent, "n_models") else {}
    fused, stepped = (agent("MlpPolicy", env, seed=0, **few).learn(45) for env in envs)
    assert fused.counts.sum() == 45 and np.array_equal(fused.counts, stepped.counts), agent
    fused.save(file := io.BytesIO())
    file.seek(0)
    loaded = agent.load(file)
    assert loaded.predict(0, deterministic=True) == fused.predict(0, deterministic=True)
    assert loaded.predict(0)[0] in fused.action_space

class Watched(MDPAgent):
    def rule(self, pair):
        sys.stderr.write(sys._getframe().f_code.co_name)  # as no compiled code could
        return pair.mean + math.log(pair.visits) / pair.visits

Watched("MlpPolicy", "FrozenLake-v1", seed=0, horizon=3).learn(20)
large = gym.make("OTS/SparseMDP-v0", n_states=40, n_actions=2, horizon=3).unwrapped
large.simulator = large.simulator._replace(n_prefetched=2)
for name in ("OTSMDP", "FastTS", "PSRL"):
    AGENTS[name]("MlpPolicy", large, seed=0).learn(30)
compare("OTS/Bandit5-v0", ["OTS", "UCB1"], n_episodes=20, seeds=2)
"""


def test_everything_runs_in_plain_python_without_a_warning(tmp_path):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", EVERYTHING]
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=150
    )
    assert done.returncode == 0, done.stderr[-1500:]
    assert "rule" in done.stderr
    assert "Warning" not in done.stderr

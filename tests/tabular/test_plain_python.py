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
    if agent.capabilities.observations == "features":
        return gym.make("OTS/LinearBandit-v0", n_features=5, n_arms=2)
    return gym.make("OTS/SparseMDP-v0", n_states=5, n_actions=2, horizon=3)

for agent in AGENTS.able():
    envs = small(agent), gym.Wrapper(small(agent))
    few = {"n_models": 2} if hasattr(agent, "n_models") else {}
    if hasattr(agent, "released"):  # so little noise that it rounds away
        few = {"epsilon": 1e6, "reward_range": (0, 1), "stationary": False}
    fused, stepped = (agent("MlpPolicy", env, seed=0, **few).learn(45) for env in envs)
    assert fused.num_timesteps == 45 and fused.counts.any()
    assert np.array_equal(fused.counts, stepped.counts), agent
    fused.save(file := io.BytesIO())
    file.seek(0)
    loaded = agent.load(file)
    shown = envs[0].reset()[0]
    assert loaded.predict(shown, deterministic=True) == fused.predict(shown, deterministic=True)
    assert loaded.predict(shown)[0] in fused.action_space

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

"""Small problems and loops that several test files use."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import rel_entr

import ots_agents
import ots_gym
from ots_agents import AGENTS
from ots_gym import TabularMDP
from ots_gym.jit.compiled import entry_point

BANDIT_AGENTS, MDP_AGENTS = (
    AGENTS.able(observations="none"),
    AGENTS.able(observations="discrete", finite_horizon=True, private=False),
)


def each(agents):
    """Keep an agent's tests on one worker, which then compiles it once."""
    cases = [
        pytest.param(a, id=a.__name__, marks=pytest.mark.xdist_group(a.__name__)) for a in agents
    ]
    return pytest.mark.parametrize("agent", cases)


def own_env(mdp, **options):
    return gym.make("OTS/TabularMDP-v0", mdp=mdp, **options)


def fork():
    """Two actions reach a state that pays 1 a step with chances 0.7 and 0.5: a gap of 1.8."""
    transitions = np.zeros((3, 2, 3))
    transitions[0] = [0, 0.7, 0.3], [0, 0.5, 0.5]
    transitions[1, :, 1] = transitions[2, :, 2] = 1
    return TabularMDP(transitions, [[0, 0], [1, 1], [0, 0]], [1, 0, 0], horizon=10)


def random_mdp(seed, horizon=3, n_states=4, n_actions=2):
    rng, pairs = np.random.default_rng(seed), (horizon, n_states, n_actions)
    transitions = rng.dirichlet(np.full(n_states, 0.5), pairs)
    return TabularMDP(transitions, rng.random(pairs), rng.dirichlet(np.ones(n_states)))


def regret(agent, env, n_episodes, seed=0, **settings):
    agent("MlpPolicy", env, seed=seed, **settings).learn_episodes(n_episodes)
    return env.unwrapped.cumulative_regret


def play(model, env, n_steps, seed=0):
    """Run a hand-written loop, and return its actions."""
    observation, actions = env.reset(seed=seed)[0], []
    for _ in range(n_steps):
        mask = env.action_masks() if hasattr(env, "action_masks") else None
        actions.append(model.act(observation, mask))
        after, reward, terminated, truncated, _ = env.step(actions[-1])
        model.observe(observation, actions[-1], reward, after, terminated, truncated)
        observation = env.reset()[0] if terminated or truncated else after
    return actions


def assert_same_learning(first, second):
    np.testing.assert_equal(first.get_parameters(), second.get_parameters())


def call(kernel, *arguments):
    """Run a kernel compiled."""
    return entry_point(kernel, *arguments, sources=None)(*arguments)


def run_python(code, **options):
    """Run code in a fresh process, and return what it printed."""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def copy_of_the_packages(folder):
    for package in (ots_gym, ots_agents):
        source = Path(package.__file__).parent
        shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    return {name: value for name, value in os.environ.items() if "CACHE" not in name}


class Spy(gym.Wrapper):
    """Notes every step, and the return of every episode however it ends."""

    passes_everything_on = True

    def __init__(self, env):
        super().__init__(env)
        self.actions, self.episodes, self.total = [], [], 0.0

    def reset(self, **arguments):
        self.episodes.append((len(self.actions), self.total))
        self.total = 0.0
        return self.env.reset(**arguments)

    def step(self, action):
        result = self.env.step(action)
        self.actions.append(action)
        self.total += result[1]
        return result


class HiddenClock(gym.Env):
    """One state and four steps. The action that pays flips at each step, which is not shown."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = 0
        return 0, {}

    def step(self, action):
        chance = 0.8 if action == self.clock % 2 else 0.2
        self.clock += 1
        return 0, float(self.np_random.random() < chance), False, self.clock == 4, {}


def kl(p, q):
    """Return the divergence between two coins."""
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)

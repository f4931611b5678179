"""Measures the agents with networks, and prints the tables of docs/networks.md.

Usage: python scripts/judge_networks.py [SECTION ...]
All of them take about an hour. Two need `pip install scikit-image six termcolor` and
`pip install --no-deps minatar bsuite dm_env immutabledict absl-py`.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from tables import Row, print_sections

from ots_agents import OTSDQN, BootstrappedDQN

SEEDS = range(5)  # the defaults were set on seeds from 100
ZOO_NAMES = (
    *("learning_rate", "batch_size", "buffer_size", "learning_starts", "gamma"),
    *("target_update_interval", "train_freq", "gradient_steps"),
    *("exploration_fraction", "exploration_final_eps"),
)
ZOO = {  # rl-zoo's steps and settings for DQN
    "CartPole-v1": (50_000, (2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04)),
    "MountainCar-v0": (120_000, (4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07)),
    "Acrobot-v1": (100_000, (6.3e-4, 128, 50_000, 0, 0.99, 250, 4, 4, 0.12, 0.1)),
}


def solved_at(model: Any, size: int, limit: int, share: float = 0.1) -> float:
    """Return the first episode by which over `share` of all episodes have found the treasure."""
    found: list[bool] = []

    def go_on(variables: dict[str, Any], _: Any) -> bool:
        if variables["dones"][0]:
            found.append(variables["rewards"][0] > 0.5)
        return sum(found) <= share * len(found)

    model.learn(size * limit, go_on)
    return len(found) if sum(found) > share * len(found) else math.inf


def dives(
    agent: Any, size: int, limit: int, seeds: range, stochastic: bool = False, **settings: Any
) -> Row:
    episodes, start = [], time.process_time()
    for seed in seeds:
        options = {"instance_seed": seed, "stochastic": stochastic, "observation": "one_hot"}
        env = gym.make("OTS/DeepSea-v0", size=size, **options)
        model = agent("MlpPolicy", env, seed=seed, **settings)
        episodes.append(solved_at(model, size, limit, 0.2 if stochastic else 0.1))
    seconds = (time.process_time() - start) / len(seeds)
    each = ", ".join(f"{n:,}" if n < math.inf else f"over {limit:,}" for n in sorted(episodes))
    return [each, f"{seconds:.0f} s"]


def deep_sea() -> Iterator[Row]:
    yield ["Agent", "Size", "Episodes to solve, by seed", "CPU time a seed"]
    yield ["`OTSDQN`", "20", *dives(OTSDQN, 20, 500, SEEDS)]
    yield ["`OTSDQN`", "30", *dives(OTSDQN, 30, 800, SEEDS)]
    yield ["`OTSDQN`", "20, stochastic", *dives(OTSDQN, 20, 3000, SEEDS, stochastic=True)]
    yield ["`BootstrappedDQN`", "20", *dives(BootstrappedDQN, 20, 800, SEEDS[:3])]


def large_sea() -> Iterator[Row]:
    yield ["Agent", "Size", "Episodes to solve, by seed", "CPU time a seed"]
    yield ["`OTSDQN`", "50", *dives(OTSDQN, 50, 1500, SEEDS)]


def ablation() -> Iterator[Row]:
    yield ["Change", "Episodes to solve, by seed"]
    for name, value in (
        ("floor", 0),
        ("floor", -10),
        ("floor", 10),
        ("curiosity", 0),
        ("n_steps", 1),
    ):
        yield [f"`{name}={value}`", dives(OTSDQN, 20, 400, SEEDS[:3], **{name: value})[0]]


def bsuite() -> Iterator[Row]:
    from bsuite.environments.deep_sea import DeepSea

    class Adapter(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 1, (20, 20)), gym.spaces.Discrete(2)
        sea = DeepSea(20, mapping_seed=42)

        def reset(self, **_: Any) -> Any:
            return self.sea.reset().observation, {}

        def step(self, action: Any) -> Any:
            result = self.sea.step(action)
            return result.observation, result.reward, result.last(), False, {}

    yield ["Env", "Episodes to solve"]
    yield [
        "bsuite's DeepSea, size 20",
        str(solved_at(OTSDQN("MlpPolicy", Adapter(), seed=0), 20, 500)),
    ]


def greedy_returns(agent: Any, env: Any, n_steps: int, seeds: range) -> str:
    models = (agent("MlpPolicy", make_vec_env(env), seed=seed).learn(n_steps) for seed in seeds)
    returns = [evaluate_policy(model, make_vec_env(env, 20, seed=999), 20)[0] for model in models]
    return ", ".join(f"{each:.3g}" for each in sorted(returns))


def control() -> Iterator[Row]:
    yield ["Env", "Steps", "Greedy return, by seed"]
    for name, (n_steps, _) in ZOO.items():
        yield [name, f"{n_steps // 2:,}", greedy_returns(OTSDQN, name, n_steps // 2, SEEDS)]


def speed() -> Iterator[Row]:
    def seconds_a_step(model: Any) -> float:
        model.learn(1280)
        start = time.process_time()
        model.learn(2560, reset_num_timesteps=False)
        return (time.process_time() - start) / 2560

    yield ["Env", "`OTSDQN`, ms a step", "rl-zoo's DQN"]
    for name, (_, values) in ZOO.items():
        settings = dict(zip(ZOO_NAMES, values, strict=True), policy_kwargs={"net_arch": [256, 256]})
        models = OTSDQN("MlpPolicy", name), DQN("MlpPolicy", name, **settings)
        yield [name, *(1000 * seconds_a_step(model) for model in models)]


def minatar() -> Iterator[Row]:
    from minatar.gym import BaseEnv

    def breakout() -> gym.Env:
        return gym.wrappers.TimeLimit(BaseEnv("breakout", use_minimal_action_set=True), 2000)

    yield ["Agent", "Greedy return, by seed"]
    for agent in (OTSDQN, DQN):
        yield [f"`{agent.__name__}`", greedy_returns(agent, breakout, 50_000, SEEDS[:2])]


if __name__ == "__main__":
    torch.set_num_threads(1)
    print_sections(deep_sea, large_sea, ablation, bsuite, control, speed, minatar)

"""Runs the adaptive rules against their rivals on the held-out families, and prints the tables.

Usage: python scripts/judge_adaptive.py [mdps] [bandits] [batches] [endless]
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from held_out_problems import BANDITS, MDPS
from tables import Row, print_sections

import ots_agents as ots
from ots_gym import TabularEnv, TabularMDP


def regrets(agent: Any, make: Callable[[Any], Any], seeds: dict[int, int]) -> list[list[float]]:
    """Return the regrets at each length of run, given how many seeds to take that far."""
    found: dict[int, list[float]] = {length: [] for length in seeds}
    for seed in range(max(seeds.values())):
        env, done = make(np.random.default_rng([3, seed])), 0
        model = agent("MlpPolicy", env, seed=seed)
        for length in (length for length in seeds if seed < seeds[length]):
            model.learn_episodes(length - done)
            found[done := length].append(env.cumulative_regret)
    return list(found.values())


def duel(agents: Any, families: dict[str, Any], seeds: dict[int, int]) -> Iterator[Row]:
    yield ["Family", *(f"{length:,}" for length in seeds), "99th percentile at 10,000"]
    ratios = []
    for name, make in families.items():
        ours, theirs = (regrets(agent, make, seeds) for agent in agents)
        tail = np.quantile(ours[1], 0.99) / np.quantile(theirs[1], 0.99)
        ratios.append([*(np.mean(a) / np.mean(b) for a, b in zip(ours, theirs, strict=True)), tail])
        yield [name, *ratios[-1]]
    yield ["**Geometric mean**", *np.exp(np.log(ratios).mean(axis=0))]


def mdps() -> Iterator[Row]:
    families = {
        family.__name__.replace("_", " "): lambda rng, f=family: TabularEnv(f(rng), "bernoulli")
        for family in MDPS
    }
    return duel((ots.AdaptiveOTSMDP, ots.PSRL), families, {1000: 100, 10_000: 100, 100_000: 10})


def bandits() -> Iterator[Row]:
    families = {
        name: lambda rng, f=family: gym.make("OTS/BernoulliBandit-v0", means=f(rng))
        for name, family in BANDITS.items()
    }
    seeds = {1000: 300, 10_000: 300, 100_000: 150, 1_000_000: 20}
    return duel((ots.AdaptiveOTS, ots.BetaTS), families, seeds)


def batched_regret(agent: Any, family: Any, seed: int, size: int, n_late: int) -> float:
    """Make 10,000 decisions in batches, whose outcomes come `n_late` batches late."""
    rng = np.random.default_rng([3, seed])
    means, batches = family(rng), []
    model = agent(action_space=gym.spaces.Discrete(len(means)), seed=seed)
    for number in range(10_000 // size):
        batches.append(model.predict(np.zeros(size, int))[0])
        if number >= n_late:
            arms = batches[number - n_late]
            model.observe(0, arms, rng.random(size) < means[arms])
    return float(np.sum(means.max() - means[np.concatenate(batches)]))


def batches() -> Iterator[Row]:
    yield ["Decisions", "Geometric mean", "Worst family"]
    cases = {"100 at once": (100, 0), "2,000 at once": (2000, 0), "Outcomes 500 late": (50, 10)}
    for name, case in cases.items():
        ours, theirs = (
            [sum(batched_regret(agent, f, s, *case) for s in range(10)) for f in BANDITS.values()]
            for agent in (ots.AdaptiveOTS, ots.BetaTS)
        )
        ratios = np.divide(ours, theirs)
        yield [name, np.exp(np.log(ratios).mean()), ratios.max()]


def slow_river(n_states: int) -> TabularMDP:
    """The RiverSwim of statisticalrl-learners."""
    states, moves = np.arange(n_states), np.zeros((n_states, 2, n_states))
    for action, shift, chance in ((0, -1, 1), (1, -1, 0.05), (1, 0, 0.55), (1, 1, 0.4)):
        moves[states, action, (states + shift).clip(0, n_states - 1)] += chance
    rewards = np.zeros((n_states, 2))
    rewards[0, 0], rewards[-1, 1] = 0.005, 1 if n_states == 6 else 0.99
    return TabularMDP(moves, rewards, states == 0, math.inf)


def endless() -> Iterator[Row]:
    """Regret after 20,000 steps: the mean of 100 seeds, and the worst."""
    envs: dict[str, Any] = {
        f"slow river, {n} states": lambda _, n=n: TabularEnv(slow_river(n), "bernoulli")
        for n in (6, 25)
    }
    envs |= {name: (name, {"horizon": math.inf}) for name in ("Garnet", "GridWorld", "Inventory")}
    for family in MDPS:
        if family.__name__ in ("repairs", "queue", "fishery"):
            envs[family.__name__] = lambda seed, f=family: without_end(
                f(np.random.default_rng(seed))
            )
    agents = ["AdaptiveOTSMDP", "OTSMDP", "PSRL", "IMEDRL"]
    yield ["Family", *(f"`{agent}`" for agent in agents)]
    results = ots.compare(
        envs, agents, n_steps=20_000, seeds=100, checkpoints=1, n_jobs=1, progress_bar=False
    )
    for name, runs in results.frame.groupby("env", sort=False):
        regret = runs.groupby("agent", sort=False).regret
        yield [name, *(f"{each.mean():,.0f} ({each.max():,.0f})" for _, each in regret)]


def without_end(mdp: TabularMDP) -> TabularEnv:
    endless = TabularMDP(mdp.transitions[0], mdp.rewards[0], mdp.initial, math.inf)
    return TabularEnv(endless, "bernoulli")


if __name__ == "__main__":
    print_sections(mdps, bandits, batches, endless)

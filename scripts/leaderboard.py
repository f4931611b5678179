"""Runs every agent with its defaults and tuned, and rewrites docs/leaderboard.md.

Usage: python scripts/leaderboard.py
It takes about 40 minutes, and needs the `dev` extra. It resumes from runs/leaderboard.
"""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import load_digits, load_wine

import ots_agents as ots
from ots_agents import AGENTS

ROOT = Path(__file__).parents[1]
PAGE, FOLDER = ROOT / "docs/leaderboard.md", ROOT / "runs/leaderboard"
FIRST_SEED = 200_000  # no constant was fitted on these, and `tune` searches on seeds from 0
STUCK = 0.9
VARIANTS = {"SOSOPSRL", "UCBAdvantage", "IMEDRL", "PrivateUCBVI", "LinTS", "UCBVI", "SSR", "RLSVI"}
VARIANTS |= {"NARL", "UBEV", "UCRL2", "OTSMDP", "OTSMDPPlus", "TSMDP", "FastTS", "QLearning"}
INTRODUCTION = f"""# Leaderboard

`python scripts/leaderboard.py` writes this page. A cell is mean cumulative regret with the agent's
**defaults / tuned**. A share in brackets counts the seeds that were *stuck*: those whose second
half cost at least {STUCK:.0%} of their first. The lowest of each kind in a column is bold, and rows
go by the geometric mean of their better figure.

Every agent, ours too, gets the same `tune` over its default space: one setting for all the envs of
a table, found on other seeds. One figure means that there was nothing to tune, or that the defaults
won. Most of these families were used in fitting our defaults, so see
[held-out families](held_out.md) too. `Results.load("runs/leaderboard").summary()` gives intervals.

† is our variant of the published rule, in its constants or its form: see [Agents](agents.md).
‡ cannot pool steps, which costs most on RiverSwim, GridWorld and Garnet.
"""


class Section(NamedTuple):
    title: str
    envs: dict[str, Any]
    agents: Iterable[Any]
    budget: dict[str, int]
    n_seeds: int
    n_search_seeds: int
    n_trials: int


def sections() -> Iterator[Section]:
    bandits = {
        "Bandit10": "Bandit10",
        "Uniform means": "BernoulliBandit",
        "0.5 and nine of 0.48": ("BernoulliBandit", {"means": [0.5] + [0.48] * 9}),
        "0.9 to 0.99": ("BernoulliBandit", {"means": [0.99, 0.98, 0.97, 0.95, 0.9]}),
    }
    agents = AGENTS.able(observations="none", private=False)
    yield Section("Bandits", bandits, agents, {"n_episodes": 30_000}, 100, 20, 20)

    mdps = {name: name for name in ("SparseMDP", "RiverSwim", "DeepSea", "GridWorld", "Garnet")}
    agents = AGENTS.able(observations="discrete", finite_horizon=True, private=False)
    agents = [agent for agent in agents if agent not in (ots.UCBVI, ots.BayesUCBVI)]
    agents += [(ots.BayesUCBVI, {"n_models": 16})]  # its default of 64 would double the time
    agents += [(ots.UCBVI, {"bonus": bonus}) for bonus in ("hoeffding", "bernstein")]
    yield Section("Episodic MDPs", mdps, agents, {"n_episodes": 2000}, 20, 4, 16)

    endless = {name: (name, {"horizon": math.inf}) for name in ("RiverSwim", "Garnet", "GridWorld")}
    agents = ["AdaptiveOTSMDP", "OTSMDP", "PSRL", "IMEDRL", "UCRL2", "QLearning"]
    yield Section("Never-ending MDPs", endless, agents, {"n_steps": 20_000}, 20, 4, 16)

    contexts: dict[str, Any] = {"LinearBandit": "LinearBandit"}
    for name, load in (("Digits", load_digits), ("Wine", load_wine)):
        features, labels = load(return_X_y=True)
        contexts[name] = "ClassificationBandit", {"features": features, "labels": labels}
    agents = AGENTS.able(observations="features")
    yield Section("Contextual bandits", contexts, agents, {"n_episodes": 1797}, 20, 4, 20)

    small = {"Garnet, 5 states": ("Garnet", {"n_states": 5, "horizon": 5}), "Bandit10": "Bandit10"}
    agents = ["PrivateOTSMDP", "PrivateUCBVI"]
    yield Section("Private, with epsilon = 1", small, agents, {"n_episodes": 300_000}, 10, 2, 8)

    sea = {"DeepSea 8, one-hot": ("DeepSea", {"size": 8, "observation": "one_hot"})}
    agents = ["OTSDQN", "BootstrappedDQN", "DQN"]
    yield Section("Networks", sea, agents, {"n_episodes": 150}, 5, 2, 6)


def measure(section: Section, agent: Any) -> list[dict[str, tuple[float, float]]]:
    """Return each env's mean regret and share of stuck seeds, with the defaults and tuned."""
    maker, fixed = agent if isinstance(agent, tuple) else (agent, {})
    [total], shared = section.budget.values(), {**section.budget, "progress_bar": False}
    search = {"seeds": section.n_search_seeds, "n_trials": section.n_trials}
    found = ots.tune(section.envs, agent, **search, **shared, out=FOLDER / "searches")
    figures = []
    for settings in ({}, found.best_params):
        seeds = range(FIRST_SEED, FIRST_SEED + section.n_seeds)
        options = {"seeds": seeds, "checkpoints": [total // 2], "out": FOLDER}
        results = ots.compare(section.envs, (maker, fixed | settings), **options, **shared)
        figures.append({})
        for env, agents in results.by_env_and_agent().items():
            half, whole = np.transpose([run["regret"] for runs in agents.values() for run in runs])
            figures[-1][env] = (
                whole.mean(),
                np.mean((whole > half) & (whole - half >= STUCK * half)),
            )
    return figures


def label(agent: Any, section: Section) -> str:
    maker, fixed = agent if isinstance(agent, tuple) else (agent, {})
    name = getattr(maker, "__name__", maker)
    apart = section.title == "Episodic MDPs" and name in ("QLearning", "UCBAdvantage")
    return " ".join(
        [
            f"`{name}`",
            *(f"`{k}={v}`" for k, v in fixed.items()),
            *"†" * (name in VARIANTS),
            *"‡" * apart,
        ]
    )


def table(section: Section) -> str:
    rows = {label(agent, section): measure(section, agent) for agent in section.agents}

    def cell(figures: list[Any], env: str) -> str:
        texts = []
        for kind, each in enumerate(figures[: 1 + (figures[0] != figures[1])]):
            (mean, stuck), best = each[env], min(row[kind][env][0] for row in rows.values())
            text = f"**{mean:,.0f}**" if mean == best else f"{mean:,.0f}"
            texts.append(f"{text} ({stuck:.0%})" if stuck else text)
        return " / ".join(texts)

    def rank(name: str) -> float:
        return min(np.log([mean + 1 for mean, _ in each.values()]).mean() for each in rows[name])

    lines = [["Agent", *section.envs], ["---"] * (1 + len(section.envs))]
    lines += [
        [name, *(cell(rows[name], env) for env in section.envs)] for name in sorted(rows, key=rank)
    ]
    [(unit, total)] = section.budget.items()
    method = (
        f"{total:,} {unit[2:]}, {section.n_seeds} seeds. "
        f"Tuned in {section.n_trials} trials on {section.n_search_seeds} seeds."
    )
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    print(text := f"## {section.title}\n\n{method}\n\n{body}", flush=True)
    return text


if __name__ == "__main__":
    PAGE.write_text("\n".join([INTRODUCTION, *map(table, sections())]))

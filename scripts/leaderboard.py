"""Runs every agent on every family, and rewrites docs/leaderboard.md. A few minutes.

No constant was tuned on these seeds, or on the instances that they draw.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ots_agents as ots
from ots_agents import AGENTS

FIRST_SEED = 200_000
PAGE = Path(__file__).parents[1] / "docs" / "leaderboard.md"
BANDIT_AGENTS, MDP_AGENTS = (
    AGENTS.able(observations="none"),
    AGENTS.able(observations="discrete", finite_horizon=True),
)
BANDITS = {
    "Bandit5": "Bandit5",
    "Bandit10": "Bandit10",
    "Uniform": "BernoulliBandit",
    "Close": ("BernoulliBandit", {"means": [0.5] + [0.48] * 9}),
    "Near 1": ("BernoulliBandit", {"means": [0.99, 0.98, 0.97, 0.95, 0.9]}),
    "100 arms": ("BernoulliBandit", {"n_arms": 100}),
}
MDPS = {f"Sparse {size}": ("SparseMDP", {"n_states": size}) for size in (5, 20, 50)} | {
    name: name for name in ("RiverSwim", "DeepSea", "GridWorld", "Garnet")
}
INTRODUCTION = """# Leaderboard

`python scripts/leaderboard.py` writes this page. Each cell is mean cumulative regret under default
settings, with a 95% bootstrap interval over seeds; the lowest in a column is bold. In a random
family each seed draws its own instance. Neither those nor the seeds were used for tuning, but
problems with a single instance, such as Bandit10 and RiverSwim, were.

Uniform has 10 means from Uniform(0, 1), and 100 arms has 100. Close is 0.5 against nine of 0.48.
Near 1 is 0.99, 0.98, 0.97, 0.95 and 0.9. Gaussian has 10 uniform means and noise of variance 1.
Sparse n is SparseMDP with n states. Other envs have their default sizes.
[Held-out families](held_out.md) judge the adaptive rules on problems that nothing was tuned on.
"""


def run(envs: dict[str, Any], agents: Any, n_episodes: int, n_seeds: int) -> ots.Results:
    seeds = range(FIRST_SEED, FIRST_SEED + n_seeds)
    return ots.compare(envs, agents, n_episodes=n_episodes, seeds=seeds, checkpoints=1)


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    header = list(header)
    lines = (f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
    return f"## {title}\n\n" + "\n".join(lines) + "\n"


def ranking(title: str, *results: ots.Results) -> str:
    summary = pd.concat(each.summary() for each in results)
    best = summary.groupby("env").regret.min()
    summary["ratio"] = np.log(summary.regret / summary.env.map(best))
    summary["cell"] = [
        ("**{:,.0f}**" if row.ratio == 0 else "{:,.0f}").format(row.regret)
        + f" ({row.low:,.0f} to {row.high:,.0f})"
        for row in summary.itertuples()
    ]
    cells = summary.pivot(index="agent", columns="env", values="cell")[summary.env.unique()]
    order = summary.groupby("agent").ratio.mean().sort_values().index
    return table(title, ["Agent", *cells], cells.loc[order].fillna("refused").itertuples())


def main() -> None:
    unbounded = [agent for agent in BANDIT_AGENTS if not agent.capabilities.bounded_rewards]
    sections = [
        INTRODUCTION,
        ranking(
            "Bandits: 100,000 rounds, 30 seeds",
            run(BANDITS, BANDIT_AGENTS, 100_000, 30),
            run({"Gaussian": "GaussianBandit"}, unbounded, 100_000, 30),
        ),
        ranking("MDPs: 10,000 episodes, 5 seeds", run(MDPS, MDP_AGENTS, 10_000, 5)),
    ]
    PAGE.write_text("\n".join(sections))


if __name__ == "__main__":
    main()

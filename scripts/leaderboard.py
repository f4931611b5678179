"""Runs every agent on every family, and rewrites docs/leaderboard.md. About half an hour.

No constant was tuned on these seeds, or on the instances that they draw.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ots_agents as ots
from ots_agents import AGENTS
from ots_gym import TabularMDP

FIRST_SEED = 200_000
PAGE = Path(__file__).parents[1] / "docs" / "leaderboard.md"
BANDIT_AGENTS, MDP_AGENTS = AGENTS.able(observations="none"), AGENTS.able(observations="discrete")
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
MORE_BANDITS = {
    "Close 5": ("BernoulliBandit", {"means": [0.5] + [0.45] * 4}),
    "Rare": ("BernoulliBandit", {"means": [hundredths / 100 for hundredths in range(1, 11)]}),
}
DENSE = "SparseMDP", {"n_states": 3, "concentration": 1.0, "zero_rewards": 0.0}
# Bad runs are a few in a thousand, so it takes many seeds to compare how often they come.
DUEL_SEEDS = {"Uniform": 20_000, "Close": 10_000, "100 arms": 1000}
DUEL_SEEDS |= {"Sparse 5": 1000, "Fork": 1000, "Gamble": 1000, "Dense 3": 200}
INTRODUCTION = """# Leaderboard

`python scripts/leaderboard.py` writes this page. Each cell is mean cumulative regret under default
settings, with a 95% bootstrap interval over seeds; the lowest in a column is bold. In a random
family each seed draws its own instance. Neither those nor the seeds were used for tuning, but
problems with a single instance, such as Bandit10 and RiverSwim, were.

Uniform has 10 means from Uniform(0, 1), and 100 arms has 100. Close is 0.5 against nine of 0.48.
Near 1 is 0.99, 0.98, 0.97, 0.95 and 0.9. Gaussian has 10 uniform means and noise of variance 1.
Sparse n is SparseMDP with n states. Other envs have their default sizes.
"""
DUEL_NOTES = """\
Ratios are of mean regret. Tails are at 100,000. A seed is still linear if its regret is above the
rival's mean and over 40% of it came in the second half.

Close 5 is 0.5 against four of 0.45, and Rare is 0.01, 0.02, ..., 0.1. Dense 3 is SparseMDP with 3
states, concentration 1 and no zero rewards. [agents.md](agents.md#constants) describes the fork and
the gamble.
"""


def run(envs: dict[str, Any], agents: Any, n_episodes: int, n_seeds: int) -> ots.Results:
    seeds, checkpoints = range(FIRST_SEED, FIRST_SEED + n_seeds), [10_000, n_episodes // 2]
    return ots.compare(envs, agents, n_episodes=n_episodes, seeds=seeds, checkpoints=checkpoints)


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


def duel(agent: str, rival: str, envs: dict[str, Any], n_seeds: int) -> str:
    """Tabulate an adaptive agent's regret against its rival's: means, tails and stuck seeds."""
    rows = []
    for env in envs:
        results = run({env: envs[env]}, [agent, rival], 100_000, DUEL_SEEDS.get(env, n_seeds))
        agents = results.by_env_and_agent()[env]
        ours, theirs = (np.array([run["regret"] for run in runs]) for runs in agents.values())
        episodes = agents[rival][0]["episode"]
        early, half = episodes.index(10_000), episodes.index(episodes[-1] // 2)
        ratios = ours.mean(axis=0) / theirs.mean(axis=0)
        tails = [f"{np.quantile(x[:, -1], 0.99):,.0f}" for x in (ours, theirs)]
        stuck = [
            str(np.sum((x[:, half] < 0.6 * x[:, -1]) & (x[:, -1] > theirs[:, -1].mean())))
            for x in (ours, theirs)
        ]
        risks = [" / ".join(pair) if len(ours) >= 100 else "" for pair in (tails, stuck)]
        rows.append((env, len(ours), f"{ratios[early]:.2f}", f"{ratios[-1]:.2f}", *risks))
    header = "Env", "Seeds", "Ratio at 10,000", "Ratio at 100,000"
    risk_columns = [f"99th percentile, ours / {rival}", f"Still linear, ours / {rival}"]
    return table(f"{agent} against {rival}", [*header, *risk_columns], rows)


def fork() -> TabularMDP:
    transitions = np.zeros((3, 2, 3))
    transitions[0] = [0, 0.7, 0.3], [0, 0.5, 0.5]
    transitions[1, :, 1] = transitions[2, :, 2] = 1
    return TabularMDP(transitions, [[0, 0], [1, 1], [0, 0]], [1, 0, 0], horizon=10)


def gamble() -> tuple[str, dict[str, Any]]:
    transitions = np.repeat(np.eye(4)[:, None], 2, axis=1)
    transitions[0] = [0, 0, 0, 1], [0, 0.6, 0.4, 0]
    mdp = TabularMDP(transitions, np.outer([0, 0.9, 0, 0.4], [1, 1]), [1, 0, 0, 0], horizon=10)
    return "TabularMDP", {"mdp": mdp, "reward_noise": "bernoulli"}


def main() -> None:
    unbounded = [agent for agent in BANDIT_AGENTS if not agent.capabilities.bounded_rewards]
    small = {"Fork": fork(), "Gamble": gamble(), "Dense 3": DENSE}
    sections = [
        INTRODUCTION,
        ranking(
            "Bandits: 100,000 rounds, 30 seeds",
            run(BANDITS, BANDIT_AGENTS, 100_000, 30),
            run({"Gaussian": "GaussianBandit"}, unbounded, 100_000, 30),
        ),
        ranking("MDPs: 10,000 episodes, 5 seeds", run(MDPS, MDP_AGENTS, 10_000, 5)),
        duel("AdaptiveOTS", "BetaTS", BANDITS | MORE_BANDITS, 3000),
        duel("AdaptiveOTSMDP", "PSRL", MDPS | small, 10),
        DUEL_NOTES,
    ]
    PAGE.write_text("\n".join(sections))


if __name__ == "__main__":
    main()

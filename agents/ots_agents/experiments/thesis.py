"""The experiments of Zhang (2023), as data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

FIGURES = ("3.4", "5.1", "5.2")
BANDIT_ALGORITHMS = ("OTS", "OTSPlus", "TS", "UCB1", "EpsilonGreedy")
MDP_ALGORITHMS = ("OTSMDP", "OTSMDPPlus", "TSMDP", "FastTS", "UCBVI", "SSR")
_MDP_AGENTS = ("OTSMDP", "OTSMDPPlus", "TSMDP", "SSR")


@dataclass(frozen=True)
class Figure:
    """A figure's name, what it plots, and the arguments of its `compare`."""

    name: str
    metric: str
    arguments: dict[str, Any]


def figures(
    numbers: Sequence[str], constants: Sequence[str], quick: bool, seeds: int | None
) -> Iterator[Figure]:
    """Yield each figure under each choice of constants, of which a bandit figure has one."""
    for number in numbers:
        if number == "3.4":
            bandits = {
                "envs": ["OTS/Bandit5-v0", "OTS/Bandit10-v0"],
                "agents": ["OTS", "OTSPlus", "TS", "UCB1"],
                "n_episodes": 10_000 if quick else 100_000,
                "seeds": seeds or (10 if quick else 100),
            }
            yield Figure("figure-3.4", "regret", bandits)
            continue
        names = (*_MDP_AGENTS, "UCBVI") if number == "5.2" else _MDP_AGENTS
        for choice in constants:
            mdps = {
                "envs": [("OTS/SparseMDP-v0", {"n_states": size}) for size in (5, 20, 50)],
                "agents": {f"{name} ({choice})": (name, {"constants": choice}) for name in names},
                "n_episodes": 10_000 if quick else 10_000_000,
                "seeds": seeds or (3 if quick else 1),
            }
            yield Figure(f"figure-{number}-{choice}", "mean_return", mdps)

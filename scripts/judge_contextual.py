"""Measures `LinOTS` against a `LinUCB` that is tuned for each problem: docs/contexts.md.

Usage: python scripts/judge_contextual.py [held_out] [tuning]
"""

from collections.abc import Iterator
from typing import Any

import contextual_problems as problems
import numpy as np
from tables import Row, print_sections

from ots_agents import LinOTS, LinUCB

ALPHAS, RIDGES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 1, 2, 4, 10), (1, 0.1, 10)
SEARCH_SEEDS, SEEDS = range(500, 508), range(1000, 1030)


def regret(problem: problems.Problem, seeds: range, agent: Any, **settings: float) -> float:
    make, n_rounds = problem
    models = (agent("MlpPolicy", make(seed), seed=seed, **settings) for seed in seeds)
    return np.mean([model.learn(n_rounds).env.cumulative_regret for model in models])


def judged(named: dict[str, problems.Problem]) -> Iterator[Row]:
    yield ["Problem", "Regret", "Over default `LinUCB`'s", "With `alpha` tuned", "And `ridge`"]
    ratios = []
    for name, problem in named.items():
        grid = [{"alpha": alpha, "ridge": ridge} for ridge in RIDGES for alpha in ALPHAS]
        searched = [regret(problem, SEARCH_SEEDS, LinUCB, **each) for each in grid]
        rivals = {}, grid[np.argmin(searched[: len(ALPHAS)])], grid[np.argmin(searched)]
        ours = regret(problem, SEEDS, LinOTS)
        ratios.append([ours / regret(problem, SEEDS, LinUCB, **each) for each in rivals])
        yield [name, f"{ours:,.0f}", *ratios[-1]]
    yield ["**Geometric mean**", "", *np.exp(np.log(ratios).mean(axis=0))]


def held_out() -> Iterator[Row]:
    return judged(problems.held_out())


def tuning() -> Iterator[Row]:
    return judged(problems.tuning())


if __name__ == "__main__":
    print_sections(held_out, tuning)

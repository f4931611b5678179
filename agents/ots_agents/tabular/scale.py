"""The scale on which rewards are stored, and how it widens to take in new ones."""

import math
from typing import NamedTuple

from ots_agents.api.problem import Problem
from ots_agents.tabular.counts import STEPS, Counts


class Scale(NamedTuple):
    """A reward r is stored as (r - low) / width, which lies within `slack` of [0, 1]."""

    low: float
    width: float
    slack: float
    guessed: bool = False  # whether it only spans the rewards seen so far


def first_scale(problem: Problem, noise_as_unit: bool) -> Scale:
    """Return the scale to start with. Bandit formulas are published for noise of variance 1."""
    (low, high), noise = problem.reward_range or (0.0, 1.0), problem.noise_scale
    if noise is None:
        return Scale(low, high - low, 0.0)
    if noise_as_unit:
        return Scale(0.0, noise, 100.0)
    width = max(high - low, 2 * noise)
    return Scale(low, width, 2 * noise / width)


def widened_scale(stats: Counts, reward: float, noise_as_unit: bool) -> Scale:
    """Return a scale that covers that of `stats`, and `reward`."""
    if noise_as_unit and stats.slack:  # keep the unit, and move to where float32 is precise
        return Scale(reward if stats.totals[STEPS] == 0 else stats.low, stats.width, math.inf)
    margin = stats.slack * stats.width
    low, high = min(stats.low, reward + margin), max(stats.low + stats.width, reward - margin)
    return Scale(low, checked_width(low, high, reward), margin / (high - low))


def checked_width(low: float, high: float, reward: float) -> float:
    """Return the width of a range that has widened to take in `reward`."""
    if not math.isfinite(high - low):
        raise ValueError(f"reward {reward} is too far from the others for floating point")
    return high - low

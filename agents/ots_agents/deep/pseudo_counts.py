"""Visit counts for observations that never repeat."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ots_gym.jit.compiled import entry_point, kernel

_N_GRIDS, _N_CUTS, _N_SLOTS = 4, 16, 2**20
_STRIPE = 1.5
_SOURCES = (Path(__file__),)


class PseudoCounts(NamedTuple):
    """Counts of the pairs in the cells of a few random grids, in a table of fixed size.

    A grid cuts the observations into stripes along 16 random directions. A stripe is a little
    wider than the typical distance of an observation from their centre, so near observations
    share cells, and distinct one-hot observations almost never do.
    """

    directions: np.ndarray  # [feature, cut]
    phases: np.ndarray  # [cut]
    offsets: np.ndarray  # [grid, action]: where a grid's cells start in the table
    gains: np.ndarray  # [feature]: stripes for each unit of it
    table: np.ndarray
    positions: np.ndarray  # [cut], scratch


def new_counts(n_features: int, n_actions: int, rng: np.random.Generator) -> PseudoCounts:
    """Return empty counts."""
    n_cuts = _N_GRIDS * _N_CUTS
    return PseudoCounts(
        rng.standard_normal((n_features, n_cuts), np.float32),
        rng.uniform(0, 2, n_cuts),
        rng.integers(_N_SLOTS, size=(_N_GRIDS, n_actions)),
        np.ones(n_features),
        np.zeros(_N_SLOTS, np.float32),
        np.zeros(n_cuts),
    )


def start_over(counts: PseudoCounts, sample: np.ndarray, units: np.ndarray) -> None:
    """Forget all counts, and fit the stripes to a sample of observations [row, feature]."""
    radius = np.sqrt(np.var(sample / units, axis=0, dtype=np.float64).sum())
    counts.gains[:] = 1 / (units * _STRIPE * (radius or 1))
    counts.table.fill(0)


def add(counts: PseudoCounts, rows: np.ndarray, actions: np.ndarray) -> None:
    """Count pairs."""
    entry_point(_add, counts, rows, actions, sources=_SOURCES)(counts, rows, actions)


def novelty(counts: PseudoCounts, rows: np.ndarray) -> np.ndarray:
    """Return [row, action]: 1 / (n + 1), averaged over the grids."""
    out = np.zeros((len(rows), counts.offsets.shape[1]), np.float32)
    entry_point(_add_novelty, counts, rows, out, sources=_SOURCES)(counts, rows, out)
    return out


def _add(counts: PseudoCounts, rows: np.ndarray, actions: np.ndarray) -> None:
    for i in range(len(rows)):
        _project(counts, rows[i])
        for grid in range(_N_GRIDS):
            counts.table[(_cell(counts, grid) + counts.offsets[grid, actions[i]]) % _N_SLOTS] += 1


def _add_novelty(counts: PseudoCounts, rows: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        _project(counts, rows[i])
        for grid in range(_N_GRIDS):
            cell = _cell(counts, grid)
            for action in range(out.shape[1]):
                visits = counts.table[(cell + counts.offsets[grid, action]) % _N_SLOTS]
                out[i, action] += 1 / (_N_GRIDS * (visits + 1))


@kernel
def _project(counts: PseudoCounts, row: np.ndarray) -> None:
    for cut in range(_N_GRIDS * _N_CUTS):
        counts.positions[cut] = counts.phases[cut]
    for feature in range(len(row)):
        if row[feature]:
            length = row[feature] * counts.gains[feature]
            for cut in range(_N_GRIDS * _N_CUTS):
                counts.positions[cut] += length * counts.directions[feature, cut]


@kernel
def _cell(counts: PseudoCounts, grid: int) -> int:
    cell = 0
    for cut in range(grid * _N_CUTS, (grid + 1) * _N_CUTS):
        cell = 2 * cell + (math.floor(counts.positions[cut]) & 1)
    return cell

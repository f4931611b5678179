"""Counts as plain arrays that do not depend on the layout in memory, and back."""

from pathlib import Path

import numpy as np
from numpy import uint64

from ots_agents.tabular import counts
from ots_agents.tabular.counts import (
    REWARD_SQUARES,
    REWARD_SUM,
    VISITS,
    Counts,
    by_state,
    count_edge,
    estimate,
    layer_of,
    pair_of,
    with_room,
)
from ots_gym.jit.compiled import entry_point

SOURCES = (Path(counts.__file__),)
_NO_TRANSITIONS = np.zeros((0, 5), np.int64)
_SUMS = {"visits": VISITS, "reward_sums": REWARD_SUM, "reward_squares": REWARD_SQUARES}


def transitions(stats: Counts) -> np.ndarray:
    """Return a row (layer, state, action, next state, count) for each transition seen."""
    layers, positions = np.nonzero(np.arange(stats.edges.shape[1]) < stats.n_edges[:, None])
    edges = stats.edges[layers, positions]
    actions, states = np.divmod(edges["pair"], stats.n_states)
    return np.column_stack([layers, states, actions, edges["state"], edges["count"]]).astype("i8")


def mean_rewards(stats: Counts) -> np.ndarray:
    """Return the mean reward of each pair that has been tried, in the env's units."""
    visits, sums = stats.sums[:, VISITS], stats.sums[:, REWARD_SUM]
    return stats.low + stats.width * sums[visits > 0] / visits[visits > 0]


def mean_with(stats: Counts, reward: float, step: int, state: int, action: int) -> float:
    """Return a pair's mean reward in the env's units, as it will be after one more."""
    layer, pair = layer_of(stats, step), pair_of(stats, state, action)
    visits, total = stats.sums[layer, [VISITS, REWARD_SUM], pair].tolist()
    return (visits * stats.low + stats.width * total + reward) / (visits + 1)


def export(stats: Counts) -> dict[str, np.ndarray]:
    """Return everything that `stats` has counted."""
    arrays = {name: by_state(stats, stats.sums[:, row]) for name, row in _SUMS.items()}
    return arrays | {
        "totals": stats.totals,
        "arrivals": stats.arrivals,
        "transitions": transitions(stats),
    }


def restored(empty: Counts, arrays: dict[str, np.ndarray]) -> Counts:
    """Fill empty counts with valid arrays, as `export` returns them."""
    for name, row in _SUMS.items():
        by_state(empty, empty.sums[:, row])[...] = arrays[name]
    empty.totals[...], empty.arrivals[...] = arrays["totals"], arrays["arrivals"]
    empty.state_visits[...] = arrays["visits"].sum(axis=2)
    seen = np.array(arrays["transitions"], np.int64, order="C")
    return _refreshed(with_room(empty, int(np.bincount(seen[:, 0], minlength=1).max())), seen)


def rescaled(stats: Counts, low: float, width: float, slack: float, guessed: bool) -> Counts:
    """Move the stored rewards to a new scale, in place."""
    factor, shift = stats.width / width, (stats.low - low) / width
    layers, pairs = np.nonzero(stats.sums[:, VISITS])
    visits, sums, squares = (stats.sums[layers, :, pairs] * [1, factor, factor**2]).T
    stats.sums[layers, REWARD_SQUARES, pairs] = squares + 2 * shift * sums + shift**2 * visits
    stats.sums[layers, REWARD_SUM, pairs] = sums + shift * visits
    return _refreshed(stats._replace(low=low, width=width, slack=slack, guessed=guessed))


def _refreshed(stats: Counts, seen: np.ndarray = _NO_TRANSITIONS) -> Counts:
    """Add the transitions `seen`, and work out again all that follows from the sums."""
    entry_point(_refresh, stats, seen, sources=SOURCES)(stats, seen)
    return stats


def _refresh(stats: Counts, seen: np.ndarray) -> None:
    for row in seen:
        pair = pair_of(stats, row[1], row[2])
        count_edge(stats, uint64(row[0]), pair, uint64(row[3]), float(row[4]))
    for layer in range(len(stats.sums)):
        for index in range(stats.sums.shape[2]):
            if stats.sums[layer, VISITS, index] > 0:
                estimate(stats, uint64(layer), uint64(index))

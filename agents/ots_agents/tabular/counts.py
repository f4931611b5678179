"""What an agent has seen: visits, rewards and transitions, in a layer for each step or in one.

Rewards are stored on a scale where the reward range is [0, 1]. The pair (s, a) has the number
`a * S + s`, so that a loop over states or over pairs runs along memory. Transitions are a list
of edges that grows with those seen. Small problems keep a dense copy too, which is faster to
read once it fills up; rules never see the difference.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.api.problem import Problem
from ots_gym import checks
from ots_gym.jit.compiled import kernel

VECTOR = 16  # rows of pairs are padded to a multiple of this
_SHORT_VECTOR = 4  # or of this, if they are very short
BLOCK = 6  # next states in one pass of a dense sweep
_DENSE_LIMIT = 2**23

# How a layer has reached a state. The extra state S stands for "the episode ended".
UNSEEN, ARRIVED, ENDED = 0, 1, 2
STEPS, EPISODES = 0, 1
VISITS, REWARD_SUM, REWARD_SQUARES = 0, 1, 2
SHRINK, REWARD_MEAN, REWARD_VARIANCE, BRANCHED = 0, 1, 2, 3
N_EDGES, N_UNSEEN, MASKED = 0, 1, 2

# The edges of a pair form a chain, newest first.
# A link is an edge's position plus 1, so zeros mean "none".
_EDGE = np.dtype([("count", "f8"), ("pair", "u4"), ("state", "u4"), ("link", "u8")])


class Counts(NamedTuple):
    """The sufficient statistics of a tabular model. Counts are exact up to 2^53."""

    horizon: int
    n_states: int
    n_actions: int
    pooled: bool
    endless: bool  # if so, every step is step 0 of a `horizon` of 2
    gamma: float
    low: float  # the reward that is stored as 0
    width: float  # the difference in reward that is stored as 1
    slack: float  # how far outside [0, 1] noise may take a stored reward
    guessed: bool  # whether the scale only spans the rewards seen so far
    totals: np.ndarray  # STEPS, EPISODES
    sums: np.ndarray  # [layer, VISITS | REWARD_SUM | REWARD_SQUARES, pair]
    estimates: (
        np.ndarray
    )  # float32 [layer, SHRINK | REWARD_MEAN | REWARD_VARIANCE | BRANCHED, pair]
    state_visits: np.ndarray  # [layer, state]
    edges: np.ndarray  # [layer, capacity]
    n_edges: np.ndarray  # [layer]
    links: np.ndarray  # [layer, 1 + dense states, pair]: a pair's first edge, then each by state
    dense: np.ndarray  # float32 [layer, next state, pair], with no states if that is too large
    dense_rows: np.ndarray  # or float32 [layer, s * A + a, next state], to read a state at a time
    arrivals: np.ndarray  # [layer, next state]
    unseen: np.ndarray  # [state]: whether no transition has begun or ended there, at any step
    found: np.ndarray  # N_EDGES in all layers, N_UNSEEN states, whether ever MASKED
    forbidden: np.ndarray  # [layer, pair], by the last mask seen in its state


def check_size(horizon: int, n_states: int, n_actions: int, by_step: bool) -> None:
    """Refuse a problem whose counts and plans would not fit in memory."""
    counts, plans = 52 * (horizon if by_step else 1), 12 * horizon  # bytes for each pair
    what = f"an agent for {horizon:,} steps, {n_states:,} states and {n_actions:,} actions"
    checks.memory(what, n_states * n_actions * (counts + plans))


def n_steps_stored(problem: Problem) -> int:
    """Return the `horizon` of a problem's counts."""
    return 2 if problem.endless else problem.horizon


def new_counts(
    problem: Problem,
    pooled: bool,
    scale: tuple[float, float, float, bool],
    by_pair: bool = False,
) -> Counts:
    """Return empty counts. `by_pair` lays the dense copy out for `sum_one`, not for `sweep`."""
    horizon, n_states, n_actions = n_steps_stored(problem), problem.n_states, problem.n_actions
    n_layers, n_pairs = 1 if pooled else horizon, n_states * n_actions
    n_pairs = padded(n_pairs, VECTOR if n_pairs > 2 * _SHORT_VECTOR else _SHORT_VECTOR)
    n_dense = padded(n_states + 1, BLOCK)
    if horizon == 1 or n_layers * n_dense * n_pairs > _DENSE_LIMIT:
        n_dense = 0
    return Counts(
        horizon,
        n_states,
        n_actions,
        pooled,
        problem.endless,
        problem.gamma,
        *scale,
        totals=np.zeros(2, np.int64),
        sums=np.zeros((n_layers, 3, n_pairs)),
        estimates=vectors(n_layers, 4, n_pairs),
        state_visits=np.zeros((n_layers, n_states)),
        edges=np.zeros((n_layers, 64), _EDGE),
        n_edges=np.zeros(n_layers, np.int64),
        links=np.zeros((n_layers, 1 + n_dense, n_pairs), np.uint32),
        dense=vectors(n_layers, 0 if by_pair else n_dense, n_pairs),
        dense_rows=vectors(n_layers, n_pairs, padded(n_dense, VECTOR) if by_pair else 0),
        arrivals=np.zeros((n_layers, n_states + 1), np.uint8),
        unseen=np.arange(n_states + 1) < n_states,
        found=np.array([0, n_states, 0]),
        forbidden=np.zeros((n_layers, n_pairs), bool),
    )


@kernel
def padded(size: int, multiple: int) -> int:
    """Round `size` up to a multiple."""
    return -(-size // multiple) * multiple


def vectors(*shape: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line, where vector loads are fastest."""
    memory = np.zeros(math.prod(shape) + VECTOR, float32)
    start = -(memory.ctypes.data // 4) % VECTOR
    return memory[start : start + math.prod(shape)].reshape(shape)


def by_state(stats: Counts, table: np.ndarray) -> np.ndarray:
    """View a table [layer, pair] as [layer, S, A]."""
    used = table[:, : stats.n_states * stats.n_actions]
    return used.reshape(-1, stats.n_actions, stats.n_states).swapaxes(1, 2)


def count_all_as_reached(stats: Counts) -> None:
    """Make the best and worst next value range over every state, reached or not."""
    np.maximum(stats.arrivals[:, :-1], ARRIVED, out=stats.arrivals[:, :-1])


def with_room(stats: Counts, n_edges: int = 0) -> Counts:
    """Return counts in which every layer can hold more than it does, and more than `n_edges`."""
    capacity, n_edges = stats.edges.shape[1], max(n_edges, *stats.n_edges.tolist())
    if n_edges < capacity:
        return stats
    edges = np.zeros((len(stats.edges), 2 * n_edges), _EDGE)
    edges[:, :capacity] = stats.edges
    return stats._replace(edges=edges)


@kernel
def layer_of(stats: Counts, step: int) -> uint64:
    """Return the layer that holds a step's counts. Unsigned indices need no wrap-around test."""
    return uint64(0 if stats.pooled else step)


@kernel
def pair_of(stats: Counts, state: int, action: int) -> uint64:
    """Return the number of a pair."""
    return uint64(action * stats.n_states + state)


@kernel
def row_of(stats: Counts, pair: uint64) -> uint64:
    """Return a pair's place in `dense_rows`. A state's rows are adjacent, to spare the cache."""
    action, state = divmod(uint64(pair), uint64(stats.n_states))
    return state * uint64(stats.n_actions) + action


@kernel
def stored_reward(stats: Counts, reward: float) -> float:
    """Return `reward` on the stored scale."""
    return (reward - stats.low) * (1 / stats.width)  # so that the division can leave the loop


@kernel
def value_after_the_end(stats: Counts, steps_left: Any) -> float:
    """Return the stored value of an episode that has ended: a reward of 0 for each step left."""
    return steps_left * stored_reward(stats, 0.0)


@kernel
def successes_of(stats: Counts, layer: uint64, pair: int) -> float:
    """Return a pair's stored rewards in all, as coins would pay: from 0 to its visits."""
    return min(max(stats.sums[layer, REWARD_SUM, pair], 0.0), stats.sums[layer, VISITS, pair])


@kernel
def fits(stats: Counts, reward: float) -> bool:
    """Return whether the stored scale covers `reward`."""
    return abs(stored_reward(stats, reward) - 0.5) < 0.5 + stats.slack + 1e-12


@kernel
def has_room(stats: Counts, step: int) -> bool:
    """Return whether a step's layer can take another edge."""
    return stats.horizon == 1 or stats.n_edges[layer_of(stats, step)] < stats.edges.shape[1]


@kernel
def record(
    stats: Counts, step: int, state: int, action: int, reward: float, next_state: int, ended: bool
) -> bool:
    """Count a transition. `ended` says that `next_state` is terminal.

    Return False, with nothing changed, if the counts first need more room or a wider scale.
    """
    layer, pair = layer_of(stats, step), pair_of(stats, state, action)
    if not fits(stats, reward) or not has_room(stats, step):
        return False
    if ended and step + 1 < stats.horizon and not fits(stats, 0.0):  # steps not taken pay 0
        return False
    stored = stored_reward(stats, reward)
    stats.totals[STEPS] += 1
    stats.sums[layer, VISITS, pair] += 1
    stats.state_visits[layer, uint64(state)] += 1
    stats.sums[layer, REWARD_SUM, pair] += stored
    stats.sums[layer, REWARD_SQUARES, pair] += stored * stored
    estimate(stats, layer, pair)
    if stats.horizon > 1:
        count_edge(stats, layer, pair, uint64(next_state), 1.0)
        arrival = max(stats.arrivals[layer, uint64(next_state)], ENDED if ended else ARRIVED)
        stats.arrivals[layer, uint64(next_state)] = arrival
    return True


@kernel
def estimate(stats: Counts, layer: uint64, pair: uint64) -> None:
    """Bring a visited pair's estimates up to date with its sums."""
    share = 1 / stats.sums[layer, VISITS, pair]
    mean = stats.sums[layer, REWARD_SUM, pair] * share
    variance = stats.sums[layer, REWARD_SQUARES, pair] * share - mean * mean
    stats.estimates[layer, SHRINK, pair] = np.sqrt(float32(share))
    stats.estimates[layer, REWARD_MEAN, pair] = mean
    stats.estimates[layer, REWARD_VARIANCE, pair] = max(variance, 0.0)


@kernel
def count_edge(stats: Counts, layer: uint64, pair: uint64, state: uint64, count: float) -> None:
    """Add `count` transitions from `pair` to `state`."""
    edges, one = stats.edges[layer], uint64(1)
    link = _find(stats, layer, pair, state)
    if not link:
        _note_new_edge(stats, layer, pair, state)
        link = uint64(stats.n_edges[layer])
        edge = edges[link - one]
        edge.pair, edge.state, edge.link = pair, state, stats.links[layer, 0, pair]
        stats.links[layer, 0, pair] = link
        if stats.links.shape[1] > 1:
            stats.links[layer, one + state, pair] = link
    edges[link - one].count += count
    if stats.dense.shape[1]:
        stats.dense[layer, state, pair] = edges[link - one].count
    elif stats.dense_rows.shape[2]:
        stats.dense_rows[layer, row_of(stats, pair), state] = edges[link - one].count


@kernel
def _note_new_edge(stats: Counts, layer: uint64, pair: uint64, state: uint64) -> None:
    stats.n_edges[layer] += 1
    stats.found[N_EDGES] += 1
    stats.estimates[layer, BRANCHED, pair] = stats.links[layer, 0, pair] > 0
    for end in (pair % uint64(stats.n_states), state):
        stats.found[N_UNSEEN] -= stats.unseen[end]
        stats.unseen[end] = False


@kernel
def _find(stats: Counts, layer: uint64, pair: uint64, state: uint64) -> uint64:
    if stats.dense_rows.shape[2] and not stats.dense_rows[layer, row_of(stats, pair), state]:
        return uint64(0)  # that row has just been read, whereas `links` would miss the cache
    if stats.links.shape[1] > 1:
        return uint64(stats.links[layer, uint64(1) + state, pair])
    link = uint64(stats.links[layer, 0, pair])
    while link and stats.edges[layer, link - uint64(1)].state != state:
        link = stats.edges[layer, link - uint64(1)].link
    return link

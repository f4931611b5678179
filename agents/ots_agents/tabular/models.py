"""Draws from the posterior over one layer's models, in time that grows with the edges seen.

Dirichlet(prior + counts) is a normalised sum of Gamma(count) on each edge seen and Gamma(prior
mass) on a draw from the prior. A sparse prior puts nearly all of such a draw on a few states, so it
is made by breaking a stick: each piece goes to a uniformly random state, and the last piece is
what remains, 2^-16 of the stick on average.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.tabular.counts import (
    REWARD_MEAN,
    REWARD_SQUARES,
    REWARD_VARIANCE,
    VECTOR,
    VISITS,
    Counts,
    padded,
    successes_of,
    vectors,
)
from ots_agents.tabular.gamma import PADDING, fill_gamma, unit_float
from ots_gym import checks
from ots_gym.jit.compiled import kernel
from ots_gym.jit.sampling import bits_at, reserve

_REMAINDER = 2.0**-16
_SUCCESS, _FAILURE, _PRIOR, _EDGES = range(4)  # sections of a model's Gamma draws


class Models(NamedTuple):
    """Scratch space for several draws of one layer."""

    prior_mass: float
    shapes: np.ndarray
    gammas: np.ndarray  # [model, section]: one for each pair in three sections, then for each edge
    masses: np.ndarray  # [model, pair]: the sum that normalises its transitions
    pieces: np.ndarray  # [model, piece, pair] of the prior's draw; none for an imaginary state
    targets: np.ndarray  # the state that each piece goes to
    values: np.ndarray  # [model, pair]


def new_models(stats: Counts, n_models: int, prior_mass: float, spread: bool) -> Models:
    """Make room for draws whose prior is `spread` over the states, or else on an imaginary one."""
    n_pairs, n_pieces = stats.sums.shape[2], 0
    if spread and prior_mass >= stats.n_states:
        n_pieces = stats.n_states  # a dense prior: a Gamma for each state is cheaper
    elif spread:
        n_pieces = math.ceil(math.log(_REMAINDER, prior_mass / (1 + prior_mass)))
    n_gammas = padded(_EDGES * n_pairs + stats.edges.shape[1], 2 * VECTOR)
    checks.table_size("models x their entries", n_models, n_gammas + n_pieces * n_pairs)
    pieces = n_models, n_pieces, n_pairs
    return Models(
        prior_mass,
        vectors(n_gammas),
        vectors(n_models, n_gammas),
        vectors(n_models, n_pairs),
        vectors(*pieces),
        np.zeros(pieces, np.uint32),
        vectors(n_models, n_pairs),
    )


@kernel
def reward_posterior(
    stats: Counts, layer: uint64, pair: int, weight: float, prior_failures: float
) -> tuple[float, float]:
    """Return the two shapes of a reward's Beta.

    A reward r counts as r successes and 1 - r failures. Rewards that are steadier than a coin's
    count for more, up to n times at n visits. For rewards of 0 and 1 it is the usual posterior.
    """
    visits, successes = stats.sums[layer, VISITS, pair], successes_of(stats, layer, pair)
    failures = visits - successes
    of_a_coin = successes * failures
    scatter = visits * stats.sums[layer, REWARD_SQUARES, pair] - successes * successes
    if scatter < of_a_coin:
        weight *= of_a_coin / max(scatter, of_a_coin / visits)
    return 1 + weight * successes, prior_failures + weight * failures


@kernel
def penalty_of(stats: Counts, layer: uint64, pair: int) -> float32:
    """Return how far a pair's mean reward lies below 0, where no Beta can follow it."""
    return min(stats.estimates[layer, REWARD_MEAN, pair], float32(0))


@kernel
def failures_expected(stats: Counts, layer: uint64) -> float:
    """Return the prior's second shape: 1, or less, so that its mean reaches any steady reward.

    Where most steps pay nearly the top reward, a uniform prior would keep new actions untried.
    """
    steady = float32(0.5)
    for pair in range(stats.sums.shape[2]):
        mean = stats.estimates[layer, REWARD_MEAN, pair]
        if steady < mean < 1 and stats.estimates[layer, REWARD_VARIANCE, pair] < 1e-9:
            steady = mean
    return float((1 - steady) / steady)


@kernel
def draw_models(
    models: Models, stats: Counts, layer: uint64, weight: float, moves: bool, rng: np.ndarray
) -> None:
    """Draw rewards and, if `moves`, transitions. Each observation counts `weight` times."""
    n_pairs, n_edges = stats.sums.shape[2], stats.n_edges[layer] * moves
    size = padded(_EDGES * n_pairs + n_edges, 2 * VECTOR)
    shapes, edges = models.shapes[:size], stats.edges[layer]
    prior_failures = failures_expected(stats, layer)
    for model in range(len(models.gammas)):
        shapes[_EDGES * n_pairs + n_edges :] = PADDING
        for pair in range(n_pairs):
            successes, failures = reward_posterior(stats, layer, pair, weight, prior_failures)
            shapes[uint64(_SUCCESS * n_pairs + pair)] = successes
            shapes[uint64(_FAILURE * n_pairs + pair)] = failures
            shapes[uint64(_PRIOR * n_pairs + pair)] = models.prior_mass
        for edge in range(n_edges):
            shapes[uint64(_EDGES * n_pairs + edge)] = weight * edges[edge].count
        gammas, masses = models.gammas[model], models.masses[model]
        fill_gamma(rng, shapes, gammas[:size])
        prior = gammas[_PRIOR * n_pairs : _EDGES * n_pairs]
        for pair in range(n_pairs):
            prior[pair] = masses[pair] = max(prior[pair], float32(1e-20))  # tiny shapes underflow
        if moves and models.pieces.shape[1]:
            _spread_prior(models, model, stats.n_states, rng)
        for edge in range(n_edges):
            masses[edges[edge].pair] += gammas[uint64(_EDGES * n_pairs + edge)]


@kernel
def _spread_prior(models: Models, model: int, n_states: int, rng: np.ndarray) -> None:
    pieces, targets, masses = models.pieces[model], models.targets[model], models.masses[model]
    n_pieces, n_pairs = pieces.shape
    if models.prior_mass >= n_states:
        masses[:] = 0
        for state in range(n_states):
            models.shapes[:n_pairs] = models.prior_mass / n_states
            fill_gamma(rng, models.shapes[:n_pairs], pieces[state])
            for pair in range(n_pairs):
                targets[state, pair] = state
                masses[pair] += pieces[state, pair]
        return
    stick = models.values[model]
    for pair in range(n_pairs):
        stick[pair] = masses[pair]
    for piece in range(n_pieces):
        block, cuts = reserve(rng, n_pairs), pieces[piece]
        for pair in range(n_pairs):
            bits = bits_at(block, pair)
            cuts[pair] = unit_float(bits)
            targets[piece, pair] = ((bits & uint64(2**32 - 1)) * uint64(n_states)) >> uint64(32)
        if models.prior_mass != 1:
            for pair in range(n_pairs):
                cuts[pair] **= float32(1 / models.prior_mass)
        for pair in range(n_pairs):
            left = stick[pair] * cuts[pair] if piece + 1 < n_pieces else float32(0)
            cuts[pair], stick[pair] = stick[pair] - left, left


@kernel
def back_up(
    models: Models,
    stats: Counts,
    layer: uint64,
    ahead: np.ndarray,
    imaginary_value: float32,
    moves: bool,
) -> None:
    """Set `models.values` to each drawn reward plus, if `moves`, the expected value `ahead`."""
    n_pairs, edges = stats.sums.shape[2], stats.edges[layer]
    for model in range(len(models.gammas)):
        gammas, values = models.gammas[model], models.values[model]
        for pair in range(n_pairs):
            values[pair] = gammas[uint64(_PRIOR * n_pairs + pair)] * imaginary_value
        for piece in range(models.pieces.shape[1] * moves):
            pieces, targets = models.pieces[model, piece], models.targets[model, piece]
            for pair in range(n_pairs):
                values[pair] += pieces[pair] * ahead[targets[pair]]
        for edge in range(stats.n_edges[layer] * moves):
            weight = gammas[uint64(_EDGES * n_pairs + edge)]
            values[edges[edge].pair] += weight * ahead[edges[edge].state]
        for pair in range(n_pairs):
            success = gammas[uint64(_SUCCESS * n_pairs + pair)]
            reward = success / (success + gammas[uint64(_FAILURE * n_pairs + pair)])
            reward += penalty_of(stats, layer, pair)
            values[pair] = reward + values[pair] / models.masses[model, pair]

"""Forbidden actions: the last mask seen in each state, and the maximum that respects it."""

import math
from typing import Any

import numpy as np
from numpy import uint64

from ots_agents.tabular.counts import MASKED, Counts, layer_of, pair_of
from ots_agents.tabular.pair import Outlook
from ots_gym.jit.compiled import kernel


@kernel
def is_forbidden(stats: Counts, step: int, state: int, action: int) -> Any:
    """Return whether a mask has ruled an action out."""
    if not stats.found[MASKED]:
        return False
    return stats.forbidden[layer_of(stats, step), pair_of(stats, state, action)]


@kernel
def note_mask(stats: Counts, step: int, state: int, allowed: np.ndarray) -> None:
    """Remember which actions a state allows."""
    stats.found[MASKED] = 1
    for action in range(stats.n_actions):
        stats.forbidden[layer_of(stats, step), pair_of(stats, state, action)] = not allowed[action]


def forbidden_in(stats: Counts, step: int, state: int) -> np.ndarray:
    """Return a view [A] of what a state forbids."""
    n_pairs = stats.n_states * stats.n_actions
    return stats.forbidden[0 if stats.pooled else step, state : n_pairs : stats.n_states]


@kernel
def maximise(agent: Any, outlook: Outlook, q: np.ndarray, values: np.ndarray) -> None:
    """Set each state's value from its best allowed action."""
    n_states, n_actions = agent.stats.n_states, agent.stats.n_actions
    if agent.stats.found[MASKED]:
        for pair in range(len(q)):
            q[pair] = -math.inf if agent.stats.forbidden[outlook.layer, pair] else q[pair]
    for state in range(n_states):
        best = q[state]
        for action in range(1, n_actions):
            value = q[uint64(action * n_states + state)]
            best = value if value > best else best
        values[state] = agent.clip(best, outlook.steps_left)

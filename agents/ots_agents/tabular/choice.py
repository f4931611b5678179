"""The argmax that every agent acts by."""

import math
from typing import Any

from numpy import float32, uint64

from ots_agents.tabular.masks import is_forbidden
from ots_gym.jit.compiled import kernel
from ots_gym.jit.sampling import below, bits_at, reserve, uniform


@kernel
def best_action(agent: Any, lane: Any, step: int, state: int) -> int:
    """Return the action with the highest `agent.score`. Ties are broken at random."""
    # Reserving the bits first leaves no store in the loop, so shared terms are computed once.
    tickets = reserve(lane.rng, agent.stats.n_actions)
    best, choice, n_best = float32(-math.inf), 0, 0
    for action in range(agent.stats.n_actions):
        if is_forbidden(agent.stats, step, state, action):
            continue
        score = float32(agent.score(lane, step, state, action))
        if score < best:
            continue
        if score > best:
            best, choice, n_best = score, action, 1
        elif score == best:
            n_best += 1
            if (bits_at(tickets, action) >> uint64(32)) * uint64(n_best) < uint64(2**32):
                choice = action
        else:
            raise ValueError("the agent's rule returned NaN")
    return choice


@kernel
def epsilon_greedy(agent: Any, lane: Any, step: int, state: int) -> int:
    """Return a random action with probability `agent.epsilon`, and otherwise the best."""
    if uniform(lane.rng) < agent.epsilon:
        action = below(lane.rng, agent.stats.n_actions)
        while is_forbidden(agent.stats, step, state, action):
            action = below(lane.rng, agent.stats.n_actions)
        return action
    return best_action(agent, lane, step, state)

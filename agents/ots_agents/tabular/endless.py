"""What replaces `MDPAgent`'s planning when there is no horizon: value iteration with the same rule.

Values are kept relative to each other, from 0 at the worst state reached. A rule's `steps_left` is
1 plus the best of them, so it still bounds what a pair can be worth.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.tabular.backups import settle
from ots_agents.tabular.counts import STEPS, VISITS, Counts, pair_of, stored_reward
from ots_agents.tabular.masks import maximise
from ots_agents.tabular.noise import Noise
from ots_agents.tabular.pair import Outlook
from ots_agents.tabular.retries import least_visits
from ots_gym.jit.compiled import kernel

DRAWN_AT, LAST_LENGTH = 0, 1
_DAMPING = float32(0.9)  # of a sweep's change; without it the values of a periodic chain swing


class EndlessPlan(NamedTuple):
    """A lane with a plan for all steps. Its first fields are those of an episode's `Plan`."""

    rng: np.ndarray
    noise: Noise
    q: np.ndarray  # only the last row is used
    values: np.ndarray  # [discounted | new | kept between plans, state]
    totals: np.ndarray
    visits: np.ndarray
    schedule: np.ndarray  # DRAWN_AT which step, and the LAST_LENGTH of a plan
    top: np.ndarray  # the most that a pair could be worth


@kernel
def planning_horizon(stats: Counts) -> float:
    """Return 1 / (1 - gamma). For the average reward it grows with the data, without limit.

    A little discount keeps values finite while the estimated model still falls into pieces.
    """
    if stats.gamma < 1:
        return 1 / (1 - stats.gamma)
    return stats.n_states + math.sqrt(stats.n_states * (stats.totals[STEPS] + 1.0))


def plan(self: Any, lane: Any, step: int) -> None:
    """Draw, and iterate from the last plan's values until the policy can gain little more."""
    stats, now = self.stats, self.stats.totals[STEPS]
    lane.schedule[LAST_LENGTH], lane.schedule[DRAWN_AT] = now - lane.schedule[DRAWN_AT], now
    for pair in range(len(lane.visits)):
        lane.visits[pair] = stats.sums[0, VISITS, pair]
    self.draw(lane)
    self.begin_episode(lane)

    horizon, ahead, new, kept = (
        planning_horizon(stats),
        lane.values[0],
        lane.values[1],
        lane.values[2],
    )
    gamma, end = float32(1 - 1 / horizon), stats.n_states
    draws = math.sqrt(2.0 * now) + 1  # about how many the schedule has made
    least = least_visits(stats) if self.retries else float32(0)
    for _ in range(int(min(10 * horizon, 1e6))):
        for state in range(end + 1):
            ahead[state] = gamma * kept[state]
        worst, best = settle(stats, uint64(0), ahead, ahead[end])
        span = min(best - worst, float32(horizon))  # a penalty must not cost precision
        for state in range(end + 1):
            ahead[state] += span - best
        lane.top[0] = top = float32(1) + span
        outlook = Outlook(uint64(0), top, draws, span, worst + span - best, span, least)
        self.back_up(lane, outlook, ahead, lane.q[1])
        maximise(self, outlook, lane.q[1], new)
        new[end] = float32(stored_reward(stats, 0.0)) + ahead[end]
        if _move_towards(stats, kept, new) < 0.02 / draws + 1e-6 * span:
            break


@kernel
def _move_towards(stats: Counts, kept: np.ndarray, new: np.ndarray) -> float32:
    """Update `kept`, and return by how much the changes differ among the states reached."""
    low, high = float32(math.inf), float32(-math.inf)
    for state in range(stats.n_states + 1):
        change = new[state] - kept[state]
        kept[state] += _DAMPING * change
        if stats.arrivals[0, state]:
            rounding = float32(1e-6) * abs(new[state])
            low, high = min(low, change + rounding), max(high, change - rounding)
    return high - low


def outdated(self: Any, lane: Any, step: int, state: int, action: int) -> bool:
    """Follow TSDE: draw again when a pair's visits double, or a plan outlasts the one before.

    Ouyang, Gagrani, Nayyar and Jain (2017), "Learning Unknown Markov Decision Processes: A Thompson
    Sampling Approach".
    """
    stats, pair = self.stats, pair_of(self.stats, state, action)
    has_doubled = stats.sums[0, VISITS, pair] >= max(2 * lane.visits[pair], 1)
    age = stats.totals[STEPS] - lane.schedule[DRAWN_AT]
    return has_doubled or age > max(lane.schedule[LAST_LENGTH], 0)

"""The range of rewards that nobody has declared, found from those that are seen.

It leaves out penalties far below the rest, and a single reward above the rest. Those are counted
in full, but lie outside [0, 1] on the stored scale, where they cannot blur the others.
"""

import math

import numpy as np

from ots_agents.tabular.counts import STEPS, VISITS, Counts
from ots_agents.tabular.scale import Scale, checked_width
from ots_gym.arrays.penalties import FAR, least_ordinary

_HOPE = 1000  # how many widths above the best reward the top is put, while exploring
_STEPS_A_PAIR = 30  # that ends after this many steps for each pair found, or when all are found
_FARTHEST = 1e12  # on the stored scale, so that squares fit in float32


class RewardRange:
    """Follows the rewards that decide the scale.

    Parameters
    ----------
    marks : the extreme rewards so far, and those that show where the ordinary ones end
    stray : the one reward seen above them, or -inf
    exploring : whether a much higher reward is still hoped for
    """

    def __init__(self, marks: list[float], stray: float = -math.inf, exploring: bool = False):
        self.marks, self.stray, self.exploring = marks, stray, exploring
        self._settle()

    def as_array(self) -> np.ndarray:
        """Return the arguments, for a file."""
        return np.array([self.exploring, self.stray, *self.marks])

    def see(self, reward: float, pair_mean: float) -> None:
        """Take in a reward outside `usual`, after which its pair's mean will be `pair_mean`."""
        is_first_stray = self.stray == -math.inf and self.marks and reward > self.high
        if is_first_stray and pair_mean <= self.high:
            marks, stray = self.marks, reward
        elif reward > self.high and reward - self.high > (self.stray - self.high) / 2:
            marks, stray = [*self.marks, reward, max(self.stray, reward)], -math.inf
        else:
            marks, stray = [*self.marks, reward], self.stray
        checked_width(min(marks), max(*marks, stray), reward)
        if 0 < _HOPE * (self.high - self.low) < 10 * (reward - self.low):  # hope came true
            self.exploring = False
        self.marks, self.stray = marks, stray
        self._settle()

    def has_explored(self, stats: Counts) -> bool:
        """Stop hoping for a higher reward if it is time to, and return whether it was."""
        n_tried = np.count_nonzero(stats.sums[:, VISITS])
        n_pairs = len(stats.sums) * stats.n_states * stats.n_actions
        self.exploring = bool(n_tried < n_pairs and stats.totals[STEPS] <= _STEPS_A_PAIR * n_tried)
        return not self.exploring

    @property
    def are_coins(self) -> bool:
        """Whether no reward but 0 or 1 has been seen."""
        return set(self.marks) <= {0, 1}

    def scale(self) -> Scale:
        """Return a scale on which the ordinary rewards span [0, 1]."""
        low, width = self.low, self.high - self.low
        if self.are_coins:
            low, width = 0.0, 1.0
        elif width <= 1e-6 * abs(low):  # one reward gives no unit but its own size
            width = abs(low)
        if self.exploring and not self.are_coins:
            width *= _HOPE
        below, above = low - min(self.marks, default=low), self.stray - low - width
        return Scale(low, width, 1.001 * max(below, above, 0.0) / width, not self.are_coins)

    def _settle(self) -> None:
        marks = sorted(set(self.marks))
        self.low, self.high = (least_ordinary(marks), marks[-1]) if marks else (0.0, -math.inf)
        if marks and self.high - marks[0] > _FARTHEST * (self.high - self.low):
            self.low = marks[0]
        # Between these a reward changes nothing. Nearer the top it could show the rest to be far.
        near_top = self.high - (self.high - self.low) / FAR
        self.usual = (math.inf, 0.0) if len(marks) < 2 else (self.low, near_top)
        penalties = {
            math.frexp(self.low - mark)[1]: mark for mark in marks[::-1] if mark < self.low
        }
        self.marks = sorted({*penalties.values(), *marks[-2:], *[self.low][: len(marks)]})

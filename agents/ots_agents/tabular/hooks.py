"""The values that the engine passes to an agent's hooks."""

from typing import NamedTuple

import numpy as np


class Lane(NamedTuple):
    """The least that one stream of episodes keeps for itself: a generator."""

    rng: np.ndarray


class Move(NamedTuple):
    """A transition, with its reward on the stored scale."""

    step: int
    state: int
    action: int
    reward: float
    next_state: int
    ended: bool  # whether `next_state` is terminal

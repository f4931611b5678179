"""Targets that carry a value back along a stretch of steps."""

from typing import Any

import numpy as np

from ots_agents.deep.replay import Stretches

_LAMBDA = 0.9


def traced_returns(batch: Stretches, rewards: Any, discounts: Any, ahead: np.ndarray) -> np.ndarray:
    """Return Watkins's Q(lambda) targets [member, step, stretch]: NaN where there is none.

    `ahead` [member, step, stretch, action] has the values of the next observations. Where the
    action played there is the best one, its own target stands in for its value.
    """
    has_mask: Any = batch.next_masks.any(-1)
    is_known, discounts = has_mask | batch.terminated, discounts * ~batch.terminated
    best = np.where(batch.next_masks | ~has_mask[..., None], ahead, -np.inf).max(-1)
    played = np.take_along_axis(ahead[:, :-1], batch.actions[None, 1:, :, None], -1)[..., 0]
    follows = batch.goes_on[:-1] & is_known[1:] & (played == best[:, :-1])
    targets, traces = rewards + discounts * best, _LAMBDA * discounts[..., :-1, :] * follows
    for step in reversed(range(len(batch.actions) - 1)):
        targets[:, step] += traces[:, step] * (targets[:, step + 1] - best[:, step])
    return np.where(is_known, targets, np.nan)

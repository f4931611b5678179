"""Reads transitions and rewards in the layouts that other libraries use."""

import math
import re
from typing import Any

import numpy as np

from ots_gym import checks
from ots_gym.arrays.transitions import transition_rows

LAYOUTS = ("SAS", "ASS", "SSA", "HSAS", "HASS", "HSSA")  # the last S is the next state


class Tables:
    """A user's transitions and rewards, whose sizes are known before anything is copied.

    Attributes
    ----------
    pairs : (S, A) or (H, S, A)
    by_next_state : bool
        Whether the rewards have an axis for the next state, and so are laid out as the transitions.
    branching : float
        Numbers stored for each pair: a sparse entry has a probability and a next state.
    """

    def __init__(self, transitions: Any, rewards: Any, layout: str | None) -> None:
        letters = re.sub(r"[\W_]", "", layout) if isinstance(layout, str) else layout
        name = "SAS" if layout is None else checks.option("layout", letters, LAYOUTS)
        self._axes = name.removeprefix("H")
        self._sparse = hasattr(transitions, "tocsr")
        if not self._sparse:
            transitions = _array("transitions", transitions)
        self._transitions = transitions
        self._rewards = _array("rewards", rewards)
        shape = self._rewards.shape
        if len(shape) not in (2, 3, 4) or 0 in shape:
            raise ValueError(
                "rewards must have shape [S, A] or [H, S, A], or that of the transitions if they "
                f"depend on the next state, got {shape}"
            )
        if self._sparse and self._axes == "SSA":
            raise ValueError("the columns of sparse transitions are next states: layout is not SSA")
        alike = (math.prod(shape[:-1]), shape[-1]) if self._sparse else shape
        self.by_next_state = len(shape) == 4 or (
            len(shape) == 3 and self._transitions.shape == alike
        )
        self.pairs = self._reordered(self._rewards).shape[:-1] if self.by_next_state else shape
        if name.startswith("H") and len(self.pairs) == 2:
            raise ValueError(f"layout is {name!r}, but the arrays have no step axis")
        self._check_shapes()
        stored = 2 * self._transitions.nnz if self._sparse else self._transitions.size
        self.branching = stored / math.prod(self.pairs)

    def read(
        self, terminal: Any = False, copy: bool = True, allowed: Any = None
    ) -> tuple[Any, np.ndarray]:
        """Return checked transitions with a row for each pair, and mean rewards of each pair.

        A forbidden pair gets a mean of -inf. Its row, like a `terminal` [S] state's, may be empty.
        """
        rewards, transitions = checks.as_floats("rewards", self._rewards).copy(), self._transitions
        checks.require(rewards < np.inf, "rewards", rewards, "is not finite")
        if self.by_next_state:
            rewards = self._reordered(rewards)
        if allowed is not None:
            rewards[~self._mask(allowed)] = -np.inf
        may_be_forbidden = (rewards.min(axis=-1) if self.by_next_state else rewards) == -np.inf
        may_be_empty = may_be_forbidden | np.reshape(terminal, (-1, 1))
        if not self._sparse:
            transitions = self._reordered(transitions)
        elif self._axes == "ASS":
            order = np.arange(transitions.shape[0]).reshape(-1, self.pairs[-1], self.pairs[-2])
            transitions = transitions.tocsr()[order.swapaxes(1, 2).ravel()]
        rows = transition_rows(transitions, self.pairs, may_be_empty, copy)
        if self.by_next_state:
            rewards = rewards.reshape(rows.shape)  # frees the array in the user's order
            rewards = _means(rows, rewards).reshape(self.pairs)
        if may_be_forbidden.any():
            _require_an_action(rewards, terminal)
        return rows, rewards

    def _mask(self, allowed: Any) -> np.ndarray:
        marks = checks.as_floats("allowed", allowed)
        if marks.shape not in (self.pairs, self.pairs[-2:]):
            raise ValueError(f"allowed must have shape {self.pairs}, got {marks.shape}")
        checks.require((marks == 0) | (marks == 1), "allowed", marks, "is not True or False")
        return np.broadcast_to(marks == 1, self.pairs)

    def _reordered(self, array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array, self._axes.index("A") - 3, -2)

    def _check_shapes(self) -> None:
        *steps, n_states, n_actions = self.pairs
        shapes = {
            axes: (*steps, *(n_actions if axis == "A" else n_states for axis in axes))
            for axes in LAYOUTS[:3]
        }
        given, rewards = self._transitions.shape, self._rewards.shape
        expected = (math.prod(self.pairs), n_states) if self._sparse else shapes[self._axes]
        if self.by_next_state and rewards != shapes[self._axes]:
            raise ValueError(
                f"rewards by next state have shape {rewards}, which does not fit the layout "
                f"{self._axes!r}: name the order of the axes, such as layout='ASS'"
            )
        if given != expected:
            fits = [f": pass layout={axes!r}" for axes, shape in shapes.items() if shape == given]
            raise ValueError(
                f"{'sparse ' * self._sparse}transitions must have shape {expected} to match "
                f"rewards of shape {rewards}, got {given}{''.join(fits[:1])}"
            )


def _means(rows: Any, rewards: np.ndarray) -> np.ndarray:
    """Average and overwrite rewards by next state. A -inf counts unless the row leads elsewhere."""
    forbidden = rewards == -np.inf
    bounds = rewards.min(axis=1), rewards.max(axis=1)
    rewards[forbidden] = 0
    # Rounding must not turn rewards of 1 into a mean above 1.
    means = (rows * rewards).sum(axis=1).clip(*bounds)
    if forbidden.any():
        is_empty = rows.sum(axis=1) == 0
        means[((rows * forbidden).sum(axis=1) > 0) | (is_empty & forbidden.any(axis=1))] = -np.inf
    return means


def _require_an_action(rewards: np.ndarray, terminal: Any) -> None:
    stuck = np.argwhere((rewards.max(axis=-1) == -np.inf) & ~np.asarray(terminal))
    if len(stuck):
        *step, state = stuck[0]
        when = f" at step {step[0]}" if step else ""
        raise ValueError(f"state {state} has no allowed action{when}, and is not terminal")


def _array(name: str, value: Any) -> np.ndarray:
    return np.asarray(value) if isinstance(value, np.ndarray) else checks.as_floats(name, value)

"""Pictures of an env's states, as text or pixels. Nothing here affects the dynamics."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ots_gym import checks

_BYTES_PER_CELL, _BAR_HEIGHT = 100, 10
_AGENT = "@"
_COLOURS = {
    _AGENT: (0, 114, 178),
    "#": (60, 60, 60),
    " ": (255, 255, 255),
    "G": (230, 159, 0),
    "H": (213, 94, 0),
    "|": (86, 180, 233),
    "~": (204, 229, 245),
    "S": (190, 220, 240),
}
_FLOOR = (230, 230, 230)


@dataclass(frozen=True)
class Board:
    """Rows of characters. Each that is not a wall `#` or a blank is a state, in reading order.

    With `shows="steps"`, a row is a step and a column a state. With "arms", a column is an arm.
    """

    rows: tuple[str, ...]
    shows: Literal["states", "steps", "arms"] = "states"

    @classmethod
    def of_arms(cls, means: np.ndarray) -> Board:
        """Return a bar for each arm's mean, over a row in which the last pull is marked."""
        known = means[np.isfinite(means)]
        low, high = min(known.min(), 0), known.max()
        heights = np.round(_BAR_HEIGHT * (means - low) / (high - low or 1))
        bars = np.where(heights >= np.arange(_BAR_HEIGHT, 0, -1)[:, None], "|", " ")
        return cls((*map("".join, bars), "." * len(means)), "arms")

    @classmethod
    def of_sea(cls, size: int) -> Board:
        """Return the cells that a diver can reach, with the treasure in the last."""
        rows = [("~" * (step + 1)).ljust(size) for step in range(size)]
        return cls((*rows[:-1], rows[-1][:-1] + "G"), "steps")

    def cell_of(self, step: int, state: int, action: int) -> tuple[Any, Any]:
        """Return the row and the column of the agent. Before its first pull, it has no arm."""
        if self.shows == "arms":
            return -1, slice(max(action, 0), action + 1)
        if self.shows == "steps":
            return min(step, len(self.rows) - 1), state
        rows, columns = self.cells
        return rows[state], columns[state]

    @classmethod
    def plain(cls, n_states: int) -> Board:
        """Return a board with the states in one row, or in a square if they are many."""
        width = n_states if n_states <= 20 else math.isqrt(n_states - 1) + 1
        sizes = [min(width, n_states - first) for first in range(0, n_states, width)]
        return cls(tuple(("." * size).ljust(width) for size in sizes))

    @property
    def characters(self) -> np.ndarray:
        """The board as an array [rows, columns]."""
        return np.array([list(row) for row in self.rows])

    @property
    def cells(self) -> tuple[np.ndarray, ...]:
        """The row and the column of each state."""
        return np.nonzero(~np.isin(self.characters, ["#", " "]))


def render(
    mode: str | None, board: Board, place: tuple[int, int, int], caption: str
) -> str | np.ndarray | None:
    """Draw `board` with the agent at a step and a state, after an action."""
    if mode is None:
        return None
    checks.memory("a picture of the board", _BYTES_PER_CELL * sum(map(len, board.rows)))
    characters = board.characters
    characters[board.cell_of(*place)] = _AGENT
    if mode == "ansi":
        return "\n".join([*map("".join, characters), caption])
    colours = np.array([[_COLOURS.get(cell, _FLOOR) for cell in row] for row in characters], "u1")
    side = 2 * max(2, min(16, 256 // max(characters.shape)))
    image = colours.repeat(side, axis=0).repeat(side, axis=1)
    image[::side] = image[:, ::side] = 255
    return image

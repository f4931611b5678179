"""Pictures of an env's states, as text or pixels. Nothing here affects the dynamics."""

import math
from dataclasses import dataclass

import numpy as np

from ots_gym import checks

_BYTES_PER_CELL = 100
_AGENT = "@"
_COLOURS = {
    _AGENT: (0, 114, 178),
    "#": (60, 60, 60),
    " ": (255, 255, 255),
    "G": (230, 159, 0),
    "H": (213, 94, 0),
    "S": (190, 220, 240),
}
_FLOOR = (230, 230, 230)


@dataclass(frozen=True)
class Board:
    """Rows of characters. Each that is not a wall `#` or a blank is a state, in reading order."""

    rows: tuple[str, ...]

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


def render(mode: str | None, board: Board, state: int, caption: str) -> str | np.ndarray | None:
    """Draw `board` with the agent in `state`."""
    if mode is None:
        return None
    checks.memory("a picture of the board", _BYTES_PER_CELL * sum(map(len, board.rows)))
    characters, (rows, columns) = board.characters, board.cells
    characters[rows[state], columns[state]] = _AGENT
    if mode == "ansi":
        return "\n".join([*map("".join, characters), caption])
    colours = np.array([[_COLOURS.get(cell, _FLOOR) for cell in row] for row in characters], "u1")
    side = 2 * max(2, min(16, 256 // max(characters.shape)))
    image = colours.repeat(side, axis=0).repeat(side, axis=1)
    image[::side] = image[:, ::side] = 255
    return image

"""Grid worlds drawn as text."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array, diags_array

from ots_gym import checks
from ots_gym.arrays.sizes import Size
from ots_gym.arrays.transitions import from_outcomes
from ots_gym.instances import instance_rng
from ots_gym.tabular.env import TabularEnv, env_builder
from ots_gym.tabular.mdp import TabularMDP
from ots_gym.tabular.rendering import Board

_MOVES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # left, down, right, up, as in FrozenLake
_HOLE_SHARE = 0.1


@env_builder
def grid_world(
    map: str | Sequence[str] | None = None,
    size: int | None = None,
    slip: float = 0.1,
    horizon: float | None = None,
    instance_seed: int = 0,
    **options: Any,
) -> TabularEnv:
    """Build `OTS/GridWorld-v0`: a slippery grid, from a map written as text or drawn at random.

    `S` is a start, `.` or `F` floor, `#` a wall, `H` a hole that ends the episode, and `G` a goal,
    which holds the agent and pays 1 a step. Actions 0 to 3 move left, down, right and up.
    If the env never ends, any action in a hole or at a goal leads to a start, and a goal pays 1.

    Parameters
    ----------
    map : str, sequence of str or None, default None
        The rows of the grid. If None, a square one with holes is drawn.
    size : int or None, default None
        The side of a drawn map. If None, 6. Not with `map`.
    slip : float, default 0.1
        The chance that the move made is one of the other three.
    horizon : int, math.inf or None, default None
        The steps in an episode. If None, twice the sum of the map's height and width.
    instance_seed : int, default 0
        Fixes which problem is drawn. The seed of `reset` fixes only the noise.
    **options
        Passed to `TabularEnv`, such as `reward_noise` and `render_mode`.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/GridWorld-v0", map="S.G", slip=0, horizon=5)
    >>> env.unwrapped.mdp.solve().v[0, 0].item()  # two moves, then three steps at the goal
    3.0
    """
    if map is not None and size is not None:
        raise ValueError("pass map or size, not both")
    slip, rng = checks.number("slip", slip, 0, 1), instance_rng(instance_seed)
    if map is None:
        size = checks.whole_number("size", 6 if size is None else size, least=2)
        _horizon(horizon, size, size, size**2)
        map = _random_map(size, rng)
    board = _parse(map)
    n_states = sum(len(row) - row.count("#") for row in board.rows)
    horizon = _horizon(horizon, len(board.rows), len(board.rows[0]), n_states)
    kinds = board.characters[board.cells]
    next_states = _neighbours(board)
    next_states[kinds == "G"] = np.flatnonzero(kinds == "G")[:, None]
    chances = np.where(np.eye(len(_MOVES)), 1 - slip, slip / 3)
    transitions = from_outcomes(next_states[:, None], chances, len(kinds))
    rewards = np.outer(kinds == "G", np.ones(len(_MOVES)))
    initial, terminal = (kinds == "S") / np.sum(kinds == "S"), kinds == "H"
    if horizon == math.inf:
        transitions = _restarting(transitions, terminal | (kinds == "G"), initial)
        terminal[:] = False
    mdp = TabularMDP(transitions, rewards, initial, horizon, terminal)
    return TabularEnv(mdp, board=board, **options)


def _restarting(transitions: Any, restarts: np.ndarray, initial: np.ndarray) -> Any:
    """Return transitions in which every action in the states `restarts` leads to a start."""
    branching = len(_MOVES) + restarts.mean() * np.count_nonzero(initial)
    Size(math.inf, len(initial), len(_MOVES), stationary=True, branching=branching).check_env()
    pairs = np.repeat(restarts, len(_MOVES)).astype(float)
    returns = csr_array(pairs[:, None]) @ csr_array(initial[None])
    return diags_array(1 - pairs) @ transitions + returns


def _horizon(horizon: float | None, height: int, width: int, n_states: int) -> float:
    """Return the horizon of a grid, which must not be too large."""
    steps = 2 * (height + width) if horizon is None else checks.horizon_or_inf(horizon)
    Size(steps, n_states, len(_MOVES), stationary=True, branching=len(_MOVES)).check_env()
    return steps


def _neighbours(board: Board) -> np.ndarray:
    """Return the state [S, move] that each move leads to."""
    rows, columns = (axis[:, None] + 1 for axis in board.cells)
    states = np.arange(len(rows))[:, None]
    grid = np.full(np.add(board.characters.shape, 2), -1)
    grid[rows, columns] = states
    reached = grid[rows + _MOVES[:, 0], columns + _MOVES[:, 1]]
    return np.where(reached < 0, states, reached)


def _parse(text: str | Sequence[str]) -> Board:
    lines = text.removeprefix("\ufeff").splitlines() if isinstance(text, str) else text
    rows = [row for line in lines if (row := "".join("".join(line).split()).upper())]
    for number, row in enumerate(rows, 1):
        if unknown := set(row) - set("S.F#HG"):
            shown = textwrap.shorten(row, 40)
            raise ValueError(f"map row {number} ({shown}) has {min(unknown)!r}: use S . F # H G")
        if len(row) != len(rows[0]):
            raise ValueError(f"map row {number} has {len(row)} cells, but row 1 has {len(rows[0])}")
    for cell, name in (("S", "start"), ("G", "goal")):
        if not any(cell in row for row in rows):
            raise ValueError(f"map has no {name}: mark one with {cell}")
    return Board(tuple(rows))


def _random_map(size: int, rng: np.random.Generator) -> list[str]:
    """Scatter holes, and clear a random shortest path between opposite corners."""
    cells = np.where(rng.random((size, size)) < _HOLE_SHARE, "H", ".")
    downs = rng.permutation(2 * size - 2) % 2
    cells[downs.cumsum(), (1 - downs).cumsum()] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return ["".join(row) for row in cells]

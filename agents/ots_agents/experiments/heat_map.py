"""A picture of what an agent has visited and learned."""

from typing import Any

import numpy as np
lazy import matplotlib.pyplot as plt
lazy from gymnasium.envs.toy_text import FrozenLakeEnv
lazy from matplotlib.colors import LogNorm
lazy from matplotlib.lines import Line2D
lazy from matplotlib.patches import Rectangle
lazy from matplotlib.ticker import MaxNLocator

from ots_agents.api.envs import is_vec_env
from ots_agents.tabular.agent import TabularAgent
from ots_gym import checks
from ots_gym.tabular.rendering import Board

_DIRECTIONS = np.array([(-1, 0), (0, -1), (1, 0), (0, 1)])  # left, down, right and up, on the page
_BELOW_THE_AXIS = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 3.5}
_KINDS = {  # a cell's name, its fill and its mark
    "#": ("wall", "0.25", ""),
    "H": ("hole", "#F6CDB3", "X"),
    "G": ("goal", "none", "*"),
    "S": ("start", "none", "o"),
}


def heatmap(
    model: TabularAgent, show: str = "visits", *, step: int | None = None, ax: Any = None
) -> Any:
    """Draw where a tabular agent has been, or what it has learned.

    A grid world or FrozenLake is drawn as its map, with its policy as arrows. Other problems get a
    row for each step and a column for each state, and a bandit a cell for each arm. Unvisited
    cells are blank.

    Parameters
    ----------
    model : one of our tabular agents, after `learn`
    show : "visits", "values" or "policy"
        How often it met each state, the return that it expects from there, or its greedy action.
    step : int
        The step of the episode that a map shows. By default visits are summed over all steps,
        and values and the policy are those of step 0, or if steps are kept apart, of each
        cell's busiest step.
    ax : matplotlib Axes
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from ots_agents import OTSMDP, heatmap
    >>> model = OTSMDP("MlpPolicy", "OTS/GridWorld-v0", seed=0).learn(1000)
    >>> heatmap(model, "values").get_title()
    'OTSMDP: values'
    """
    show = checks.option("show", show, ("visits", "values", "policy"))
    if step is not None and checks.whole_number("step", step, least=0) >= model.horizon:
        raise ValueError(f"step must be below the horizon, {model.horizon}, got {step}")
    table, labels = _lay_out(model, show, step)
    n_actions, style = model.counts.shape[2], dict[str, Any](cmap="viridis")
    if show == "visits":
        style["norm"] = LogNorm(1, np.nanmax(table, initial=10))
    elif show == "policy":
        style = {"cmap": plt.get_cmap("viridis", n_actions), "vmin": -0.5, "vmax": n_actions - 0.5}
    ax, board = ax or plt.subplots(layout="constrained")[1], _map_of(model)
    arrows = board is not None and show == "policy"
    aspect = "auto" if board is None else "equal"
    image = ax.imshow(table, aspect=aspect, interpolation="nearest", visible=not arrows, **style)
    ax.set(title=f"{type(model).__name__}: {show}", xlabel=labels[0], ylabel=labels[1])
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if board is not None:
        _draw_map(ax, board)
    if arrows:
        _draw_arrows(ax, table)
        return ax
    ticks = MaxNLocator(integer=True) if show == "policy" else None
    ax.figure.colorbar(image, ax=ax, label="action" if show == "policy" else show, ticks=ticks)
    return ax


def _lay_out(
    model: TabularAgent, show: str, step: int | None
) -> tuple[np.ndarray, tuple[str, str]]:
    counts = model.counts
    if model.q_values.shape[:2] == (1, 1):
        chosen = np.where(
            np.arange(counts.size) == model.greedy_policy.item(), np.arange(counts.size), np.nan
        )
        by_arm = {"visits": counts, "values": model.q_values, "policy": chosen}[show]
        return np.where(counts > 0, by_arm, np.nan)[0], ("arm", "")
    visits = counts.sum(axis=2)
    values = model.q_values.max(axis=-1)
    table = {"visits": visits, "values": values, "policy": model.greedy_policy}[show]
    if len(visits) > 1 and step is None and show != "visits" and _map_of(model):
        # Most cells cannot be reached at step 0, so each shows the step at which it is met most.
        table = np.take_along_axis(table, visits.argmax(axis=0)[None], axis=0)
        visits = visits.sum(axis=0, keepdims=True)
    table = np.where(visits > 0, table, np.nan)
    if (board := _map_of(model)) is None:
        return table, ("state", "step" if len(table) > 1 else "all steps")
    grid = np.full(board.characters.shape, np.nan)
    if show == "visits" and step is None:
        grid[board.cells] = np.where(visits.any(axis=0), visits.sum(axis=0), np.nan)
    else:
        grid[board.cells] = table[min(step or 0, len(table) - 1)]
    return grid, ("column", "row")


def _map_of(model: TabularAgent) -> Board | None:
    """Return the map of the agent's env, if it has one with a cell for each of its states."""
    env = model.env
    env = env and (env.get_attr("unwrapped", 0)[0] if is_vec_env(env) else env.unwrapped)
    board = getattr(env, "board", None)
    if isinstance(env, FrozenLakeEnv):
        board = Board(tuple(map("".join, np.asarray(env.desc, str))))
    if not isinstance(board, Board) or "S" not in "".join(board.rows):
        return None
    return board if model.counts.shape[1:] == (len(board.cells[0]), len(_DIRECTIONS)) else None


def _draw_map(ax: Any, board: Board) -> None:
    keys = []
    for character, (name, fill, marker) in _KINDS.items():
        rows, columns = np.nonzero(board.characters == character)
        for row, column in zip(rows, columns, strict=True):
            ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor=fill))
        style: dict[str, Any] = {
            "ls": "",
            "ms": 11,
            "mfc": "white" if marker else fill,
            "mec": "0.1",
        }
        corner = 0.28 * (fill == "none")  # clear of the arrow
        ax.plot(columns - corner, rows - corner, marker=marker, **style)
        keys += [Line2D([], [], marker=marker or "s", label=name, **style)] * bool(len(rows))
    ax.legend(handles=keys, ncols=4, frameon=False, **_BELOW_THE_AXIS)
    ax.hlines(np.arange(len(board.rows)) - 0.5, *ax.get_xlim(), color="0.85", lw=0.5)
    ax.vlines(np.arange(len(board.rows[0])) - 0.5, *ax.get_ylim(), color="0.85", lw=0.5)


def _draw_arrows(ax: Any, actions: np.ndarray) -> None:
    rows, columns = np.nonzero(~np.isnan(actions))
    across, up = _DIRECTIONS[actions[rows, columns].astype(int)].T
    size = {"units": "x", "scale": 1.7, "width": 0.06}
    ax.quiver(columns, rows, across, up, pivot="middle", color="#0072B2", zorder=3, **size)

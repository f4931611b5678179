"""A picture of what an agent has visited and learned."""

from typing import Any

import numpy as np
lazy import matplotlib.pyplot as plt
lazy from matplotlib.colors import LogNorm
lazy from matplotlib.ticker import MaxNLocator

from ots_agents.tabular.agent import TabularAgent
from ots_gym import checks


def heatmap(
    model: TabularAgent, show: str = "visits", *, step: int | None = None, ax: Any = None
) -> Any:
    """Draw where a tabular agent has been, or what it has learned.

    A grid world is drawn as its map. Other problems get a row for each step of an episode and a
    column for each state, and a bandit a cell for each arm. Unvisited cells are blank.

    Parameters
    ----------
    model : one of our tabular agents, after `learn`
    show : "visits", "values" or "policy"
        How often it met each state, the return that it expects from there, or its greedy action.
    step : int
        The step of the episode that a map shows. By default visits are summed over all steps,
        and values and the policy are those of step 0.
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
    ax = ax or plt.subplots(layout="constrained")[1]
    image = ax.imshow(table, aspect="auto", interpolation="nearest", **style)
    ax.set(title=f"{type(model).__name__}: {show}", xlabel=labels[0], ylabel=labels[1])
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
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
    table = np.where(visits > 0, table, np.nan)
    board = getattr(getattr(model.env, "unwrapped", None), "board", None)
    if board is None or len(board.rows) == 1 or "S" not in "".join(board.rows):
        return table, ("state", "step" if len(table) > 1 else "all steps")
    grid = np.full(board.characters.shape, np.nan)
    if show == "visits" and step is None:
        grid[board.cells] = np.where(visits.any(axis=0), visits.sum(axis=0), np.nan)
    else:
        grid[board.cells] = table[min(step or 0, len(table) - 1)]
    return grid, ("column", "row")

"""Learning curves."""

import math
import textwrap
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import EngFormatter

from ots_agents.experiments.bootstrap import interval
from ots_agents.experiments.records import Record, checkpoints
from ots_agents.files import replacing

# Okabe and Ito's palette, less its yellow. Line styles tell curves apart without colour too.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_STYLES = ("-", "--", "-.", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)))
_TITLES = {
    "regret": "Cumulative regret",
    "episode": "Average return so far",
    "step": "Average reward per step so far",
}


def plot_curves(
    panels: dict[str, dict[str, list[Record]]],
    metrics: dict[str, str],
    ax: Any,
    log_x: bool,
    log_y: bool,
) -> Any:
    """Draw a panel for each env. Return its Axes, or an array of them if there are several."""
    axes = _new_axes(len(panels)) if ax is None else np.ravel(ax)
    if len(axes) != len(panels):
        raise ValueError(
            f"there are {len(panels)} envs and {len(axes)} axes: pass one for each, or use env="
        )
    order = list(dict.fromkeys(agent for agents in panels.values() for agent in agents))
    for panel, (env, agents) in zip(axes, panels.items(), strict=True):
        metric, longest = metrics[env], max(agents.values(), key=len)
        panel.set(xscale="log" if log_x else "linear", yscale="log" if log_y else "linear")
        for agent, runs in agents.items():
            _draw_agent(panel, runs, metric, order.index(agent))
        _draw_reference(panel, longest, metric)
        title = _TITLES[metric if metric == "regret" else longest[0]["return_per"]]
        panel.set(xlabel=longest[0]["budget"].capitalize(), ylabel=title)
        panel.set_title(textwrap.fill(env, 48), parse_math=False, fontsize="medium")
        if not log_x:
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
        _draw_legend(panel)
    return axes[0] if len(axes) == 1 else axes


def save_figure(axes: Any, path: Path) -> None:
    """Write the figure of these axes as a PNG file, and close it."""
    figure = np.ravel(axes)[0].figure
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=130)
    plt.close(figure)


def _new_axes(n_panels: int) -> np.ndarray:
    n_columns = min(n_panels, 3)
    n_rows = math.ceil(n_panels / n_columns)
    figure = plt.figure(figsize=(5.6 * n_columns, 4.2 * n_rows), layout="constrained")
    return np.array([figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)])


def _draw_agent(ax: Any, runs: list[Record], metric: str, number: int) -> None:
    times, curves = np.array(checkpoints(runs[0])), np.array([run[metric] for run in runs])
    if metric == "mean_return" and ax.get_xscale() == "linear":
        shown = times >= times[-1] / 500  # the first few averages would be one noisy spike
        times, curves = times[shown], curves[:, shown]
    label = runs[0]["agent"]
    if runs[0]["agent_settings"].get("constants") == "theory" and "theory" not in label.lower():
        label += " (theory)"
    colour, style = _COLOURS[number % len(_COLOURS)], _STYLES[number % len(_STYLES)]
    ax.plot(times, curves.mean(axis=0), color=colour, linestyle=style, label=label, gid="curve")
    ax.fill_between(times, *interval(curves, n_resamples=1000), color=colour, alpha=0.15, lw=0)


def _draw_reference(ax: Any, runs: list[Record], metric: str) -> None:
    style = {"color": "0.4", "linestyle": ":", "gid": "curve"}
    optima, rates = ([run[name] for run in runs] for name in ("optimal_return", "lai_robbins"))
    if metric == "mean_return" and None not in optima:
        ax.axhline(np.mean(optima), label="Optimal return", **style)
    elif metric == "regret" and None not in rates:
        # The bound is asymptotic, and with close arms far above the data.
        ax.set_ylim(ax.get_ylim())
        rounds = checkpoints(runs[0])
        ax.plot(rounds, np.mean(rates) * np.log(rounds), label="Lai-Robbins rate", **style)


def _draw_legend(ax: Any) -> None:
    """List the labels as they are: matplotlib would drop `_x` and typeset `$x$`."""
    lines = [line for line in ax.lines if line.get_gid() == "curve" or line.get_label()[:1] != "_"]
    legend = ax.legend(lines, ["label"] * len(lines), edgecolor="none", fontsize="small")
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), parse_math=False)

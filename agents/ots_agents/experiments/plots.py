"""Learning curves."""

import math
import textwrap
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import EngFormatter

from ots_agents.experiments.bootstrap import interval
from ots_agents.experiments.entries import labelled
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
_VALUES = {"env": "env_arguments", "agent": "agent_settings"}
_COLUMNS, _LEGEND_ROWS = 3, 18

Panels = dict[str, dict[str, list[Record]]]  # runs by env and by agent


def plot_curves(
    panels: Panels,
    metrics: dict[str, str],
    ax: Any,
    log_x: bool,
    log_y: bool,
) -> Any:
    """Draw a panel for each env. Return its Axes, or an array of them if there are several."""
    axes, order = _axes_for(panels, ax, log_x, log_y), _agents_in(panels)
    for panel, (env, agents) in zip(axes, panels.items(), strict=True):
        metric, longest = metrics[env], max(agents.values(), key=len)
        for agent, runs in agents.items():
            _draw_agent(panel, runs, metric, order.index(agent))
        _draw_reference(panel, longest, metric)
        panel.set(xlabel=_unit(longest).capitalize(), ylabel=_title(longest[0], metric))
        if not log_x:
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    return _with_legend(axes)


def plot_against(
    x: str, panels: Panels, metrics: dict[str, str], ax: Any, log_x: bool, log_y: bool
) -> Any:
    """Draw the final measure against an argument. Runs that differ only in that share a curve."""
    runs = [run for agents in panels.values() for each in agents.values() for run in each]
    kind = next((k for k in _VALUES if any(x in run[f"{k}_arguments"] for run in runs)), None)
    if kind is None:
        known = sorted({name for run in runs for k in _VALUES for name in run[f"{k}_arguments"]})
        raise ValueError(
            f"x must be an argument that an env or an agent was given, {known}: got {x!r}"
        )
    curves: Panels = {}
    for run in runs:
        labels = {k: _label_without(x, k, run) if k == kind else run[k] for k in _VALUES}
        curves.setdefault(labels["env"], {}).setdefault(labels["agent"], []).append(run)
    axes, order = _axes_for(curves, ax, log_x, log_y), _agents_in(curves)
    for panel, agents in zip(axes, curves.values(), strict=True):
        shown = [run for each in agents.values() for run in each]
        metric = min(metrics[run["env"]] for run in shown)  # "mean_return" if any needs that
        for agent, each in agents.items():
            style = _style(order.index(agent)) | {"label": agent}
            _draw_finals(panel, each, [run[_VALUES[kind]].get(x) for run in each], metric, style)
        panel.set_xlabel(x, parse_math=False)
        panel.set_ylabel(_title(shown[0], metric))
    return _with_legend(axes)


def save_figure(axes: Any, path: Path) -> None:
    """Write the figure of these axes as a PNG file, and close it."""
    figure = np.ravel(axes)[0].figure
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=130)
    plt.close(figure)


def _axes_for(panels: Panels, ax: Any, log_x: bool, log_y: bool) -> np.ndarray:
    axes = _new_axes(panels) if ax is None else np.ravel(ax)
    if len(axes) != len(panels):
        raise ValueError(
            f"there are {len(panels)} envs and {len(axes)} axes: pass one for each, or use env="
        )
    for panel, env in zip(axes, panels, strict=True):
        panel.set(xscale="log" if log_x else "linear", yscale="log" if log_y else "linear")
        panel.set_title(textwrap.fill(env, 48), parse_math=False, fontsize="medium")
        panel.spines[["top", "right"]].set_visible(False)
    return axes


def _new_axes(panels: Panels) -> np.ndarray:
    n_columns, agents = min(len(panels), _COLUMNS), _agents_in(panels)
    n_rows = math.ceil(len(panels) / n_columns)
    legend_width = (1 + len(agents) // _LEGEND_ROWS) * (0.8 + min(max(map(len, agents)), 40) / 14)
    figure = plt.figure(
        figsize=(5.2 * n_columns + legend_width, 4.2 * n_rows), layout="constrained"
    )
    return np.array([figure.add_subplot(n_rows, n_columns, i + 1) for i in range(len(panels))])


def _agents_in(panels: Panels) -> list[str]:
    return list(dict.fromkeys(agent for agents in panels.values() for agent in agents))


def _label_without(x: str, kind: str, run: Record) -> str:
    others = {name: value for name, value in run[f"{kind}_arguments"].items() if name != x}
    return labelled(run[f"{kind}_name"], others) if x in run[_VALUES[kind]] else run[kind]


def _unit(runs: list[Record]) -> str:
    """Return "round" if each episode was one step, and otherwise the unit of the budget."""
    is_bandit = all(run["step"] == run["episode"] or run["lai_robbins"] for run in runs)
    return "round" if is_bandit else runs[0]["budget"]


def _title(run: Record, metric: str) -> str:
    return _TITLES[metric if metric == "regret" else run["return_per"]]


def _style(number: int) -> dict[str, Any]:
    colour, dashes = _COLOURS[number % len(_COLOURS)], _STYLES[number % len(_STYLES)]
    return {"color": colour, "linestyle": dashes, "gid": "curve"}


def _draw_agent(ax: Any, runs: list[Record], metric: str, number: int) -> None:
    times, curves = np.array(checkpoints(runs[0])), np.array([run[metric] for run in runs])
    if metric == "mean_return" and ax.get_xscale() == "linear":
        shown = times >= times[-1] / 500  # the first few averages would be one noisy spike
        times, curves = times[shown], curves[:, shown]
    label = runs[0]["agent"]
    if runs[0]["agent_settings"].get("constants") == "theory" and "theory" not in label.lower():
        label += " (theory)"
    [line] = ax.plot(times, curves.mean(axis=0), label=label, **_style(number))
    band = interval(curves, n_resamples=1000)
    ax.fill_between(times, *band, color=line.get_color(), alpha=0.15, lw=0)


def _draw_finals(
    ax: Any, runs: list[Record], places: list[Any], metric: str, style: dict[str, Any]
) -> None:
    finals: dict[Any, list[float]] = {}
    for run, place in zip(runs, places, strict=True):
        finals.setdefault(place, []).append(run[metric][-1])
    if list(finals) == [None]:  # an agent that has no such setting
        ax.axhline(np.mean(finals[None]), **style)
        return
    if None in finals:
        raise ValueError("x has no value in some runs: give it to each env or agent that takes it")
    is_text = any(isinstance(place, str | bool) for place in finals)
    order = list(finals) if is_text else sorted(finals)
    xs = [str(place).replace("$", r"\$") for place in order] if is_text else order
    ax.plot(xs, [np.mean(finals[place]) for place in order], marker="o", **style)
    band = np.transpose([interval(np.array(finals[place]), n_resamples=1000) for place in order])
    ax.fill_between(xs, *band, color=style["color"], alpha=0.15, lw=0)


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


def _with_legend(axes: np.ndarray) -> Any:
    """Put one legend beside the top right panel. Return the Axes, or all if there are several."""
    drawn = (line for ax in axes for line in ax.lines)
    lines = {
        str(e.get_label()): e for e in drawn if e.get_gid() == "curve" or e.get_label()[:1] != "_"
    }
    corner = max(axes, key=lambda ax: (round(ax.get_position().x1, 2), ax.get_position().y1))
    legend = corner.legend(
        list(lines.values()),
        ["label"] * len(lines),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=math.ceil(len(lines) / (_LEGEND_ROWS + 1)),
        frameon=False,
        fontsize="small",
    )
    # Set afterwards, since matplotlib would drop `_x` and typeset `$x$`.
    for text, label in zip(legend.get_texts(), lines, strict=True):
        text.set(text=label if len(label) <= 40 else textwrap.fill(label, 40), parse_math=False)
    return axes[0] if len(axes) == 1 else axes

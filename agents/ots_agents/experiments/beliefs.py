"""A picture of what a bandit agent believes about each arm."""

from typing import Any

import numpy as np
lazy import matplotlib.pyplot as plt
lazy from matplotlib.ticker import MaxNLocator

from ots_agents.tabular.bandits.base import BanditAgent

_MOST_ARMS = 200
_LEAST_SHARE = 0.02  # of the draws, that must be equal to the lowest for that to be a floor


def plot_beliefs(model: BanditAgent, *, ax: Any = None) -> Any:
    """Draw the spread of each arm's index, its floor, and its mean reward so far.

    A Thompson sampler's index is a draw from its belief. An optimistic one raises low draws to a
    floor, which is drawn as a bar, and an upper confidence bound is all floor.

    Parameters
    ----------
    model : one of our bandit agents without contexts, after `learn`
    ax : matplotlib Axes
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from ots_agents import OTS, plot_beliefs
    >>> model = OTS("MlpPolicy", "OTS/Bandit5-v0", seed=0).learn(1000)
    >>> plot_beliefs(model).get_title()
    'OTS after 1,000 rounds'
    """
    name = type(model).__name__
    if not isinstance(model, BanditAgent) or not model.capabilities.has_index:
        raise ValueError(f"{name} has no index for each arm: use an agent such as OTS, or heatmap")
    if (n_arms := len(pulls := model.counts.ravel())) > _MOST_ARMS:
        raise ValueError(f"{n_arms:,} arms are over the picture's limit of {_MOST_ARMS}")
    ax = ax or plt.subplots(layout="constrained")[1]
    keys = {}
    for arm, draws in enumerate(model.sample_indices().T):
        if not np.isfinite(draws).all():
            continue
        floor = draws.min()
        if has_floor := np.mean(draws == floor) > _LEAST_SHARE:
            keys["floor"] = ax.hlines(floor, arm - 0.4, arm + 0.4, color="#D55E00", lw=3)
        if len(above := draws[draws > floor] if has_floor else draws) > 20 and np.ptp(above):
            [body] = ax.violinplot(above, [arm], widths=0.7, showextrema=False)["bodies"]
            body.set(facecolor="#0072B2", alpha=0.4)
            keys["draws"] = body
    tried = np.flatnonzero(pulls)
    [keys["mean so far"]] = ax.plot(tried, model.q_values.ravel()[tried], "o", color="black")
    ax.set(title=f"{name} after {model.num_timesteps:,} rounds", xlabel="Arm", ylabel="Reward")
    ax.set_xlim(-0.6, n_arms - 0.4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if n_arms <= 12:
        ax.set_xticks(range(n_arms), [f"{arm}\n{n:,}" for arm, n in enumerate(pulls)])
        ax.set_xlabel("Arm, and its pulls")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(
        list(keys.values()), list(keys), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    return ax

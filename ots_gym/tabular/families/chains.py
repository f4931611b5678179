"""Chains whose one large reward lies at the far end."""

from typing import Any

import numpy as np

from ots_gym import checks
from ots_gym.arrays.sizes import Size
from ots_gym.arrays.transitions import from_outcomes
from ots_gym.instances import instance_rng
from ots_gym.tabular.env import TabularEnv, env_builder
from ots_gym.tabular.mdp import TabularMDP
from ots_gym.tabular.rendering import Board

LEFT, RIGHT = 0, 1


@env_builder
def river_swim(
    n_states: int = 6, horizon: float = 20, instance_seed: int = 0, **options: Any
) -> TabularEnv:
    """Build `OTS/RiverSwim-v0`: a chain whose large reward lies upstream of the start.

    The swimmer starts at the left bank. Action 0 moves left, and pays 0.005 at the left bank.
    Action 1 fights the current: it moves left, stays or moves right with probabilities 0.05, 0.6
    and 0.35; (0, 0.4, 0.6) at the left bank; and (0.4, 0.6, 0) at the right bank, where it pays 1.

    Parameters
    ----------
    n_states : int, default 6
        The length of the chain, at least 2.
    horizon : int or math.inf, default 20
        The steps in an episode, H. If infinite, the env never ends.
    instance_seed : int, default 0
        Has no effect, since nothing is drawn.
    **options
        Passed to `TabularEnv`, such as `reward_noise` and `render_mode`.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/RiverSwim-v0", n_states=4)
    >>> env.unwrapped.mdp.solve().policy[0].tolist()  # at the first step, always swim right
    [1, 1, 1, 1]
    """
    n_states = checks.whole_number("n_states", n_states, least=2)
    horizon = checks.horizon_or_inf(horizon)
    Size(horizon, n_states, 2, stationary=True, branching=3).check_env()
    instance_rng(instance_seed)
    next_states = (np.arange(n_states)[:, None, None] + [-1, 0, 1]).clip(0, n_states - 1)
    chances = np.tile([[1, 0, 0], [0.05, 0.6, 0.35]], (n_states, 1, 1))
    chances[0, RIGHT], chances[-1, RIGHT] = (0, 0.4, 0.6), (0.4, 0.6, 0)
    rewards = np.zeros((n_states, 2))
    rewards[0, LEFT], rewards[-1, RIGHT] = 0.005, 1
    board = Board(("S".ljust(n_states - 1, ".")[: n_states - 1] + "G",))
    return _chain(from_outcomes(next_states, chances, n_states), rewards, horizon, board, options)


@env_builder
def deep_sea(
    size: int = 10, instance_seed: int = 0, stochastic: bool = False, **options: Any
) -> TabularEnv:
    """Draw `OTS/DeepSea-v0`: a grid in which only one sequence of actions finds the treasure.

    The diver starts at the top left, and sinks one row a step; the state is the column. Each step
    moves one column left or right; which action does which is drawn for each cell. Moving right
    costs 0.01 / size. Doing so at every step finds the treasure, which pays 1.

    Parameters
    ----------
    size : int, default 10
        The side of the grid: both the horizon and the number of states.
    instance_seed : int, default 0
        Fixes which problem is drawn. The seed of `reset` fixes only the noise.
    stochastic : bool, default False
        Whether a move right stays in its column with chance 1 / size, as in bsuite.
    **options
        Passed to `TabularEnv`, such as `reward_noise` and `render_mode`.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/DeepSea-v0", size=5)
    >>> env.unwrapped.mdp.solve().v[0, 0].round(2).item()  # the treasure, less the costs
    0.99
    """
    size = checks.whole_number("size", size)
    Size(size, size, 2, stationary=False, branching=1 + bool(stochastic)).check_env()
    goes_right = instance_rng(instance_seed).integers(2, size=(size, size, 1)) == np.arange(2)
    columns = np.arange(size)[:, None]
    next_states = (columns + np.where(goes_right, 1, -1)).clip(0, size - 1)
    outcomes, chances = next_states[..., None], [1.0]
    if stochastic:
        outcomes = np.stack([next_states, np.where(goes_right, columns, next_states)], axis=-1)
        chances = [1 - 1 / size, 1 / size]
    rewards = np.where(goes_right, -0.01 / size, 0.0)
    rewards[-1, -1] += goes_right[-1, -1]
    transitions = from_outcomes(outcomes, np.array(chances), size)
    return _chain(transitions, rewards, size, Board.of_sea(size), options)


def _chain(
    transitions: Any, rewards: np.ndarray, horizon: float, board: Board, options: Any
) -> TabularEnv:
    mdp = TabularMDP(transitions, rewards, np.arange(rewards.shape[-2]) == 0, horizon)
    return TabularEnv(mdp, board=board, **options)

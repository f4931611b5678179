"""A shop that orders stock for an uncertain demand."""

import math
from typing import Any

import numpy as np
lazy from scipy.special import gammaln, pdtrc, xlogy

from ots_gym import checks
from ots_gym.arrays.sizes import Size
from ots_gym.instances import instance_rng
from ots_gym.tabular.env import TabularEnv, env_builder
from ots_gym.tabular.mdp import TabularMDP


class _Shop(TabularEnv):
    def _instead_of(self, action: int, mask: np.ndarray) -> int:
        """Cut an order to what fits, so that agents which know no masks can play too."""
        return int(np.flatnonzero(mask)[-1])


@env_builder
def inventory(
    capacity: int = 20,
    mean_demand: float = 5.0,
    price: float = 10.0,
    unit_cost: float = 4.0,
    order_cost: float = 15.0,
    holding_cost: float = 1.0,
    horizon: float = math.inf,
    instance_seed: int = 0,
    **options: Any,
) -> TabularEnv:
    """Build `OTS/Inventory-v0`: each day, order stock for a Poisson demand.

        sold = min(stock + order, demand),  next stock = stock + order - sold
        profit = price * sold - unit_cost * order - order_cost * (order > 0)
                 - holding_cost * next stock

    The state is the stock, which starts at 0. The action is the order, which arrives at once.
    Demand that is not met is lost. A step pays the day's expected profit. Orders that do not fit
    are masked; one that is played anyway is cut to the largest that fits.

    Parameters
    ----------
    capacity : int, default 20
        The most units in stock.
    mean_demand : float, default 5.0
        The mean number of units asked for in a day.
    price : float, default 10.0
        What a unit sells for.
    unit_cost : float, default 4.0
        What a unit costs to buy.
    order_cost : float, default 15.0
        What a delivery costs, whatever its size.
    holding_cost : float, default 1.0
        What it costs to keep a unit overnight.
    horizon : int or math.inf, default math.inf
        The days in an episode. By default the shop never closes.
    instance_seed : int, default 0
        Has no effect, since nothing is drawn.
    **options
        Passed to `TabularEnv`, such as `reward_noise` and `render_mode`.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/Inventory-v0", capacity=3, mean_demand=1e-9)
    >>> _ = env.reset(seed=0)
    >>> stock, profit, *_, info = env.step(2)  # 15 for the delivery, 8 to buy and 2 to keep
    >>> stock, round(profit), info["action_mask"].tolist()
    (2, -25, [1, 1, 0, 0])
    """
    capacity, horizon = checks.whole_number("capacity", capacity), checks.horizon_or_inf(horizon)
    mean_demand = checks.number("mean_demand", mean_demand, low=1e-12)
    price = checks.number("price", price, low=0)
    unit_cost = checks.number("unit_cost", unit_cost, low=0)
    order_cost = checks.number("order_cost", order_cost, low=0)
    holding_cost = checks.number("holding_cost", holding_cost, low=0)
    Size(horizon, capacity + 1, capacity + 1, stationary=True, branching=capacity + 1).check_env()
    instance_rng(instance_seed)
    units = np.arange(capacity + 1)
    demand = np.exp(xlogy(units, mean_demand) - mean_demand - gammaln(units + 1))
    leaves = np.tril(demand[np.abs(units[:, None] - units)])  # [units on the shelf, units left]
    leaves[:, 0] = np.append(1, pdtrc(units[:-1], mean_demand))
    left = leaves @ units
    takings = price * (units - left) - holding_cost * left
    allowed = units[:, None] + units <= capacity
    shelf = np.minimum(units[:, None] + units, capacity)
    rewards = takings[shelf] - unit_cost * units - order_cost * (units > 0)
    transitions = leaves[shelf] * allowed[..., None]
    return _Shop(TabularMDP(transitions, rewards, units == 0, horizon, allowed=allowed), **options)

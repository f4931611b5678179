"""What a policy is judged by."""

import math
from typing import Any, NamedTuple


class Objective(NamedTuple):
    """The sum of `horizon` rewards, each discounted by a further factor of `gamma`.

    An infinite horizon with `gamma=1` stands for the average reward.
    """

    horizon: Any = math.inf  # a whole number, or infinite
    gamma: float = 1.0

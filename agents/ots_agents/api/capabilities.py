"""What an agent can do."""

from typing import Literal, NamedTuple


class Capabilities(NamedTuple):
    """The problems that an agent takes. A class states them as keywords beside its base class.

    Attributes
    ----------
    observations : "none", "discrete", "features" or "any"
        A bandit agent sees none, a contextual one a vector of features, and a network any.
    bounded_rewards : bool
        Whether it refuses rewards with Gaussian noise.
    finite_horizon, endless : bool
        Whether it can maximise the sum of an episode's rewards, and whether a discounted or an
        average reward.
    private : bool
        Whether it is differentially private. It then keeps its reward range, and logs no rewards.
    has_index : bool
        For a bandit agent, whether it rates arms by a guess at their mean reward.
    with_states : str
        For a bandit agent, the nearest agent that takes an env with several states.
    """

    observations: Literal["none", "discrete", "features", "any"] = "discrete"
    bounded_rewards: bool = False
    finite_horizon: bool = True
    endless: bool = False
    private: bool = False
    has_index: bool = True
    with_states: str = "OTSMDP"

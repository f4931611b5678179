"""What an agent can do."""

from typing import Literal, NamedTuple


class Capabilities(NamedTuple):
    """The problems that an agent takes. A class states them as keywords beside its base class.

    Attributes
    ----------
    observations : "none" or "discrete"
        A bandit agent sees none.
    bounded_rewards : bool
        Whether it refuses rewards with Gaussian noise.
    private : bool
        Whether it is differentially private. It then keeps its reward range, and logs no rewards.
    with_states : str
        For a bandit agent, the nearest agent that takes an env with several states.
    """

    observations: Literal["none", "discrete"] = "discrete"
    bounded_rewards: bool = False
    private: bool = False
    with_states: str = "OTSMDP"

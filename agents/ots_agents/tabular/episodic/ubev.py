"""Upper bounding the expected next-state value."""

import math
from typing import Any

from numpy import float32

from ots_agents.api.settings import Constants, Failure, NonNegative, Switch
from ots_agents.tabular.counts import count_all_as_reached
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.pair import Pair
from ots_gym.jit.sampling import log32


class UBEV(MDPAgent):
    """Optimistic planning with confidence bounds that hold at all times at once.

        Q = min(1, reward + phi) + min(max V, P V + (max V - min V) phi)
        theory:  phi = scale * sqrt((2 ln ln max(n, e) + ln(27 S A H / delta)) / n)

    Before each episode it works out Q backwards from the last step, and then plays the action with
    the highest Q. `reward` is a state-action pair's average reward over its n visits, scaled to [0,
    1]. V holds the next step's state values, and P V is their mean under the transitions seen. The
    MDP has H steps, S states and A actions.

    "theory" follows the authors' code. With "practical", phi is 0.4 times as large, and V ranges
    only over the states reached so far.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    delta : float, default 0.1
        The chance that a confidence bound may fail.
    scale : float, default 1.0
        Multiplies the bonus. Larger values explore more.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Dann, Lattimore and Brunskill (2017), "Unifying PAC and Regret: Uniform PAC Bounds for Episodic
    Reinforcement Learning".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import UBEV
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = UBEV("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    constants: Constants = "practical"
    scale: NonNegative = 1.0
    delta: Failure = 0.1
    log_term: float32
    factor: float32
    theory: Switch

    def setup(self) -> None:
        super().setup()
        self.theory = self.constants == "theory"
        self.replans = not self.theory
        self.log_term = float32(math.log(27 * math.prod(self.stats[:3]) / self.delta))
        self.factor = float32(self.scale * (1 if self.theory else 0.4))
        self.untried_first = not self.theory

    def counts_by_step(self) -> bool:
        return self.constants == "theory"

    def prepare(self) -> None:
        if self.theory:
            count_all_as_reached(self.stats)

    def rule(self, pair: Pair) -> Any:
        iterated = log32(log32(max(float32(pair.visits), float32(math.e))))
        phi = self.factor * math.sqrt(iterated + iterated + self.log_term) * pair.shrink
        ahead = pair.mean - pair.reward + (pair.best_next - pair.worst_next) * phi
        return min(float32(1), pair.reward + phi) + min(pair.best_next, ahead)

    def untried(self, pair: Pair) -> Any:
        return float32(1) + pair.best_next if self.theory else pair.steps_left

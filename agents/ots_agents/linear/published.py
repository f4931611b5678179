"""LinUCB and LinTS: ridge regression on the features as they come, with no intercept."""

import math
from typing import Any

import numpy as np

from ots_agents.api.settings import NonNegative, Positive
from ots_agents.linear.base import Arm, RegressionAgent
from ots_agents.linear.regression import Prior, Regression


class RidgeAgent(RegressionAgent):
    """Takes the noise to be 1, and each weight to be N(0, 1 / ridge)."""

    alpha: NonNegative = 1.0
    ridge: Positive = 1.0

    def prior(self, data: Regression) -> Prior:
        # Seen from the origin, the intercept is whatever makes a context of zeros pay nothing.
        mean, root = np.zeros(len(data.origin)), np.eye(len(data.origin))
        mean[0], root[0] = -data.origin[-1], np.append(0, data.origin[:-1])
        return Prior(mean, root / math.sqrt(self.ridge), 1.0)


class LinUCB(RidgeAgent):
    """Upper confidence bounds on a linear model of each arm's reward.

        index = x . inverse(A) b + alpha sqrt(x . inverse(A) x)
        A = ridge I + the sum of x x',  b = the sum of reward x

    x is the context, and the sums are over the arm's rounds. There is no intercept unless a feature
    is constant, and the best `alpha` depends on the units of the data.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    alpha : float, default 1.0
        Multiplies the bonus. Larger values explore more.
    ridge : float, default 1.0
        The penalty on the weights. The paper has 1.

    References
    ----------
    Li, Chu, Langford and Schapire (2010), "A Contextual-Bandit Approach to Personalized News
    Article Recommendation", algorithm 1.

    Examples
    --------
    >>> from gymnasium.spaces import Box, Discrete
    >>> from ots_agents import LinUCB
    >>> model = LinUCB(observation_space=Box(0, 1, (2,)), action_space=Discrete(2))
    >>> model.observe([1, 0], action=1, reward=3)
    >>> model.coefficients[1].round(3).tolist()  # 3 / (ridge + 1)
    [1.5, 0.0]
    """

    def rule(self, arm: Arm) -> Any:
        return arm.mean + self.alpha * arm.width


class LinTS(RidgeAgent):
    """Thompson sampling on a linear model of each arm's reward.

        index = x . w,  w ~ N(inverse(A) b, alpha^2 inverse(A))
        A = ridge I + the sum of x x',  b = the sum of reward x

    x is the context, and the sums are over the arm's rounds. It draws the index, which has the same
    distribution as if it drew w. Each arm has weights of its own, as in `LinUCB`.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    alpha : float, default 1.0
        The paper's v, which its proof takes far larger. Larger values explore more.
    ridge : float, default 1.0
        The penalty on the weights. The paper has 1.

    References
    ----------
    Agrawal and Goyal (2013), "Thompson Sampling for Contextual Bandits with Linear Payoffs".

    Examples
    --------
    >>> from ots_agents import LinTS
    >>> model = LinTS("MlpPolicy", "OTS/LinearBandit-v0", alpha=0.5, seed=0).learn(1000)
    >>> model.coefficients.shape
    (10, 20)
    """

    def rule(self, arm: Arm) -> Any:
        return arm.mean + self.alpha * arm.z * arm.width

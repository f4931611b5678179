"""The base class of contextual bandit agents."""

import dataclasses
from typing import Any

import numpy as np

from ots_agents.api.bandit import Bandit
from ots_agents.api.problem import Problem
from ots_agents.api.settings import HalfLife, NonNegative, Positive
from ots_agents.compiling.agent import CompiledAgent
from ots_agents.linear.learner import LinearLearner
from ots_agents.linear.loops import Arm as Arm
from ots_agents.linear.priors import fitted_prior
from ots_agents.linear.regression import Prior, Regression


class RegressionAgent(Bandit, CompiledAgent, observations="features"):
    """What the contextual agents share. A subclass writes `rule` and `prior`."""

    stats: Regression
    _learner: LinearLearner

    @property
    def counts(self) -> np.ndarray:
        """The pulls of each arm."""
        with self._turns:
            return self.stats.pulls.copy()

    @property
    def coefficients(self) -> np.ndarray:
        """The estimated weight [arm, feature] of each feature in each arm's reward."""
        with self._turns:
            return self.stats.weights[1:].T.copy()

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The order in which named columns are read. It is that of the first ones seen."""
        return self._codecs.observations.names

    def expected_rewards(self, observation: Any) -> np.ndarray:
        """Return the estimated reward of each arm: [A], or [batch, A]."""
        contexts = self._codecs.observations.encode(observation)
        with self._turns:
            return self._learner.means(contexts)

    def rule(self, arm: Arm) -> Any:
        """Return an arm's index."""
        raise NotImplementedError("a subclass of LinearAgent must define rule(self, arm)")

    def prior(self, data: Regression) -> Prior:
        """Return the prior and the noise. It runs in Python, whenever the data have grown."""
        raise NotImplementedError

    def _new_learner(self, problem: Problem) -> LinearLearner:
        return LinearLearner(self, problem, self._seeds, self._codecs.observations)

    def _constrain(self, problem: Problem) -> Problem:
        given = self._given
        if given.horizon not in (None, 1) or given.clocked or given.stationary is not None:
            raise ValueError(
                f"{type(self).__name__} plays single rounds, so it takes no horizon but 1, and "
                "neither clocked nor stationary"
            )
        return dataclasses.replace(problem, horizon=1)


class LinearAgent(RegressionAgent):
    """The base class of bandit agents that see a context. A subclass writes `rule`.

    It fits a linear model of each arm's reward, and in each round plays

        argmax over arms of rule(arm)

    with ties broken at random. `arm` holds the model's estimate and its doubt; see `Arm`. The
    prior, the noise and the units of the features are fitted to the data, as in `LinOTS`, which
    explains the settings `hope`, `offset` and `half_life`.

    A context is an array, a DataFrame's row or a dict. Columns that have names are matched by
    name. A class attribute with a default becomes a keyword of the constructor. The other
    parameters are those of `Agent`.

    Examples
    --------
    >>> class Hopeful(LinearAgent):
    ...     def rule(self, arm):
    ...         return arm.mean + max(arm.z, 0) * arm.width
    >>> int(Hopeful("MlpPolicy", "OTS/LinearBandit-v0", seed=0).learn(100).counts.sum())
    100
    """

    hope: Positive = 4.0
    offset: NonNegative = 0.5
    half_life: HalfLife | None = None

    def prior(self, data: Regression) -> Prior:
        return fitted_prior(data, self.hope, self.offset)

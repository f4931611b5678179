"""What a live service needs from every bandit agent, with or without contexts."""

import dataclasses
from typing import Any, Self

import gymnasium as gym
import numpy as np

from ots_agents.api.agent import Agent
from ots_agents.api.spaces import Codec
from ots_gym import checks

_N_DRAWS = 32  # any number gives exact probabilities; more make them less lumpy


class Bandit(Agent):
    """An agent whose episodes are single rounds. Its `act` takes a batch of observations too."""

    def act_with_probability(
        self, observation: Any, action_masks: Any = None, uniform_share: float = 0.05
    ) -> tuple[Any, Any]:
        """Return an arm, as `act` does, and the exact probability with which it was chosen.

        Off-policy evaluation needs every arm to have a chance, which an optimistic rule does not
        give. So `uniform_share` of the decisions are spread evenly over the allowed arms. The rest
        follow the shares of 32 draws of the rule. A batch gives two arrays.
        """
        share = checks.number("uniform_share", uniform_share, 0, 1)
        shown, shape = self._codecs.observations.encode_any(observation)
        arms = np.arange(self._codecs.actions.size)
        masks = np.ones((len(shown), len(arms)), bool)
        if action_masks is not None:
            masks = self._masks(action_masks, shown)
        chosen, chances = np.zeros(len(shown), np.int64), np.zeros(len(shown))
        with self._turns.teaching, self._turns:
            learner = self._learner
            for row, (each, mask) in enumerate(zip(shown, masks, strict=True)):
                wins = learner.count_choices(each, 0, _N_DRAWS, mask, training=True)
                policy = (1 - share) / _N_DRAWS * wins + share / mask.sum() * mask
                cumulative = policy.cumsum()
                arm = cumulative.searchsorted(learner.uniform() * cumulative[-1], "right")
                # Playing it lets a rule allow for decisions whose outcome is awaited.
                chosen[row], chances[row] = (
                    learner.act(0, each, arms == arm, once=True),
                    policy[arm],
                )
        if shape:
            return self._codecs.actions.decode(chosen.reshape(shape)), chances.reshape(shape)
        return self._codecs.actions.decode_one(chosen.item()), chances.item()

    def add_arms(self, n: int) -> Self:
        """Add `n` untried arms after the others, and keep all that was learned.

        The env lacks them, so the agent lets go of it. `set_env` gives it another.
        """
        n = checks.whole_number("n", n)
        with self._turns.teaching, self._turns:
            old, problem = self.action_space, self._learner.problem
            if not isinstance(old, gym.spaces.Discrete):
                raise ValueError(f"add_arms needs a Discrete action space, got {old}")
            self._move_to(dataclasses.replace(problem, n_actions=problem.n_actions + n))
            self.action_space = gym.spaces.Discrete(int(old.n) + n, start=old.start)
            self._codecs = self._codecs._replace(actions=Codec(self.action_space, "action"))
            self._driver = None
        return self

    def _act_on_batch(self, observations: Any, action_masks: Any) -> Any:
        shown, shape = self._codecs.observations.encode_any(observations)
        masks = self._mask_of_each(action_masks, shown)
        with self._turns.teaching, self._turns:
            rounds = zip(shown, masks, strict=True)
            arms = [self._learner.act(0, each, mask, once=True) for each, mask in rounds]
        return self._codecs.actions.decode(np.array(arms, np.int64).reshape(shape))

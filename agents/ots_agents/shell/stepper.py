"""Learning in a loop that the user writes, or from a log."""

from typing import Any

import numpy as np

from ots_agents.engine.learner import Cursor
from ots_agents.shell.predictor import Predictor
from ots_gym import checks


class Stepper(Predictor):
    """An agent that needs no env: it is asked for actions, and told of their outcomes."""

    def act(self, observation: Any) -> Any:
        """Return the action to train with, in a loop that also calls `observe`."""
        number = self._act(self._cursors[0], self._observations.encode_one(observation))
        return self._actions.decode_one(number)

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        next_observation: Any = None,
        terminated: Any = False,
        truncated: Any = False,
    ) -> None:
        """Learn from a transition, or from arrays of them in the order they happened.

        No earlier `act` is needed. A bandit needs no `next_observation`, and takes any order.
        """
        if next_observation is None:
            if self._problem.horizon > 1:
                raise ValueError("next_observation is required when the horizon is over 1")
            next_observation = observation
        cursor, encode = self._cursors[0], self._observations.encode_one
        if isinstance(reward, float | int | np.number | np.bool_):
            step = self._actions.encode_one(action), float(reward), encode(next_observation)
            self._locate(cursor, encode(observation))
            self._observe(cursor, *step, bool(terminated), bool(truncated))
            return
        for number, *rest in self._checked_log(
            observation, action, reward, next_observation, terminated, truncated
        ):
            self._locate(cursor, number)
            self._observe(cursor, *rest)

    def _checked_log(self, *columns: Any) -> Any:
        """Return the rows of a log as numbers. Nothing is learned unless every row is valid."""
        observations, actions, rewards, next_observations, *flags = columns
        arrays = (
            self._observations.encode(observations),
            self._actions.encode(actions),
            checks.float_array("reward", rewards),
            self._observations.encode(next_observations),
            *(np.asarray(flag, bool) for flag in flags),
        )
        if len({array.shape for array in arrays} - {()}) > 1:
            raise ValueError(f"the arrays differ in shape: {[array.shape for array in arrays]}")
        if all(array.size for array in arrays):
            for extreme in (arrays[2].min(), arrays[2].max()):
                self._checked_reward(extreme)
            self._locate(Cursor(None), int(arrays[0].max()))  # refuses a final observation
        return zip(*(array.ravel().tolist() for array in np.broadcast_arrays(*arrays)), strict=True)

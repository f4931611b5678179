"""Exact regret for toy-text envs."""

import math
from typing import Any

import gymnasium as gym

from ots_gym.tabular.env import TabularEnv
from ots_gym.tabular.mdp import TabularMDP
from ots_gym.wrappers import time_limit

_FLOAT32_ROUNDING = 1e-6


class RecordRegret(gym.wrappers.TimeLimit):
    """Add exact regret to a toy-text env, such as FrozenLake, from its transition table `P`.

        info["regret"] = V*(step, state) - Q*(step, state, action)

    V* and Q* are the optimal values over `horizon` steps, after which the episode is truncated.
    Apply it before any wrapper that changes observations, actions or rewards. Such a wrapper
    beneath it raises an error, and so does a step that the table does not allow.

    Parameters
    ----------
    env : gymnasium.Env
        An env with Discrete spaces, `P` and `initial_state_distrib`.
    horizon : int or None, default None
        The most steps in an episode. If None, the env's time limit.

    Attributes
    ----------
    mdp : TabularMDP
        The model read from the env.
    cumulative_regret : float
        The sum of regret over the wrapper's life.
    cumulative_reward : float
        The sum of rewards over the wrapper's life.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_gym import RecordRegret
    >>> env = RecordRegret(gym.make("FrozenLake-v1", is_slippery=False), horizon=6)
    >>> _ = env.reset(seed=0)
    >>> *_, info = env.step(0)  # the goal is six moves away, so a wasted one loses it
    >>> info["regret"]
    1.0
    """

    def __init__(self, env: gym.Env, horizon: int | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, horizon=horizon)
        inner: Any = env.unwrapped
        if isinstance(inner, TabularEnv):
            raise ValueError(
                "an OTS/ env records its own regret: read env.unwrapped.cumulative_regret"
            )
        self.mdp = TabularMDP.from_gymnasium(env, horizon)
        if (limit := time_limit(env)) is not None and limit < self.mdp.horizon:
            raise ValueError(f"horizon is {horizon}, but the env is cut off after {limit} steps")
        super().__init__(env, self.mdp.horizon)
        self.cumulative_regret = self.cumulative_reward = 0.0
        self._solution = self.mdp.solve()
        self._first_state, self._first_action = (
            inner.observation_space.start,
            inner.action_space.start,
        )
        self._table = {
            (state, action): _outcomes(inner, state, action)
            for state in range(self._first_state, self._first_state + inner.observation_space.n)
            for action in range(self._first_action, self._first_action + inner.action_space.n)
        }
        self._state: int | None = None

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """The env's spec with this wrapper listed, so that `gym.make(spec)` restores it."""
        return gym.Wrapper.spec.fget(self)  # type: ignore[attr-defined]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode."""
        observation, info = super().reset(seed=seed, options=options)
        self._state = observation - self._first_state
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take a step, and report its regret, `V*(s) - Q*(s, a)`, in `info`."""
        if self._state is None:
            raise gym.error.ResetNeeded("no episode is running: call reset() before step()")
        place, index = (self._elapsed_steps or 0, self._state), int(action) - self._first_action
        if not 0 <= index < self.mdp.n_actions:
            raise ValueError(f"action {action!r} is not in {self.action_space}")
        regret = self._solution.v.item(place) - self._solution.q.item(*place, index)
        observation, reward, terminated, truncated, info = super().step(int(action))
        state, self._state = self._state + self._first_state, None
        self._check_step(state, int(action), observation, float(reward), terminated)
        if truncated and not terminated and place[0] + 1 < self.mdp.horizon:
            raise ValueError(
                f"the env cut an episode off after {place[0] + 1} steps, but regret is measured "
                f"over {self.mdp.horizon}: pass the env's own limit as horizon="
            )
        if not (terminated or truncated):
            self._state = observation - self._first_state
        self.cumulative_regret += regret
        self.cumulative_reward += float(reward)
        return observation, reward, terminated, truncated, {**info, "regret": regret}

    def _check_step(
        self, state: int, action: int, next_state: int, reward: float, terminated: bool
    ) -> None:
        outcomes = self._table[state, action]
        if _outcomes(self.unwrapped, state, action) != outcomes:
            raise ValueError(f"P[{state}][{action}] has changed since RecordRegret read it")
        for chance, to, paid, ends in outcomes:
            same_move = chance > 0 and ends == terminated and (ends or to == next_state)
            if same_move and math.isclose(paid, reward, rel_tol=_FLOAT32_ROUNDING):
                return
        raise ValueError(
            f"the env does not follow its table, so its regret is unknown: P[{state}][{action}] "
            f"has no move to {next_state} with reward {reward} and terminated={terminated}"
        )


def _outcomes(env: Any, state: int, action: int) -> list[tuple[Any, ...]]:
    return list(map(tuple, env.P[state][action]))

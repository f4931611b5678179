"""All that an agent knows beforehand: what the user gave, and otherwise what the env declares."""

import functools
import math
from dataclasses import dataclass
from typing import Any

from ots_agents.api.envs import Declared
from ots_gym import checks
from ots_gym.objective import Objective

SB3_GAMMA = 0.99


@dataclass
class Given:
    """The user's word on the problem, which holds in every env. None leaves it to the env."""

    horizon: Any = None  # a whole number, or infinite
    stationary: bool | None = None
    reward_range: tuple[float, float] | None = None
    clocked: bool | None = None
    gamma: float | None = None

    def __post_init__(self) -> None:
        if self.gamma is not None:
            self.gamma = checks.number("gamma", self.gamma, 0, 1)
        if self.horizon in (math.inf, "inf"):
            self.horizon = math.inf
        elif self.horizon is not None:
            self.horizon = checks.whole_number("horizon", self.horizon)
        if self.reward_range is not None:
            self.reward_range = _checked_range(self.reward_range)
        self.stationary = _checked_flag("stationary", self.stationary)
        self.clocked = _checked_flag("clocked", self.clocked)


@dataclass(frozen=True)
class Problem:
    """The sizes and the structure that a learner is built for."""

    horizon: Any  # infinite if the policy is the same at every step
    n_states: int  # or the features of a context
    n_actions: int
    clocked: bool  # whether observations are step * n_states + state
    stationary: bool | None  # None: pool steps while the data allow it
    reward_range: tuple[float, float] | None  # None: find it from the data
    strict_range: bool  # whether a reward outside it is an error, rather than widening it
    noise_scale: float | None
    gamma: float = 1.0

    @functools.cached_property
    def endless(self) -> bool:
        """Whether the objective is a discounted or an average reward."""
        return self.horizon == math.inf

    @property
    def objective(self) -> Objective:
        """What the learner maximises."""
        return Objective(self.horizon, self.gamma)

    def checked_reward(self, reward: float) -> float:
        """Return a finite reward that is within the range, if the range is strict."""
        if not math.isfinite(reward):
            raise ValueError(f"reward must be a finite number, got {reward}")
        low, high = self.reward_range or (0.0, 1.0)
        if not self.strict_range or low <= reward <= high:
            return reward
        nearest = min(max(reward, low), high)
        if not math.isclose(reward, nearest, rel_tol=1e-6):  # VecEnvs round to float32
            raise ValueError(f"reward {reward} is outside reward_range=({low}, {high})")
        return nearest


def describe(given: Given, declared: Declared, n_observations: int, n_actions: int) -> Problem:
    """Combine the user's word with the env's."""
    horizon, gamma = _objective(given, declared)
    n_states, clocked = n_observations, bool(given.clocked)
    stationary = declared.stationary if given.stationary is None else given.stationary
    if horizon == math.inf:  # whatever is observed is the state, a step in it included
        if given.clocked or given.stationary is False:
            raise ValueError("clocked=True and stationary=False need a finite horizon and gamma=1")
        stationary = True
    elif declared.n_states is not None and given.clocked is not False:
        n_states, clocked = declared.n_states, True
        if horizon > (last := max(n_observations // n_states - 1, 1)):
            raise ValueError(f"horizon is {horizon}, but the env ends after {last} steps")
    elif clocked and n_observations > 1:
        n_states, rest = divmod(n_observations, horizon + 1)
        if rest:
            raise ValueError(f"clocked=True needs (horizon + 1) * S observations, with {horizon=}")
    return Problem(
        horizon,
        n_states,
        n_actions,
        clocked,
        stationary,
        given.reward_range or declared.reward_range,
        strict_range=given.reward_range is not None,
        noise_scale=None if given.reward_range else declared.noise_scale,
        gamma=gamma,
    )


def _objective(given: Given, declared: Declared) -> Objective:
    horizon = given.horizon or (math.inf if declared.endless else declared.longest_episode)
    gamma = given.gamma
    if gamma is None:
        gamma = SB3_GAMMA if horizon is None else 1.0
    return Objective(horizon if horizon and gamma == 1 else math.inf, gamma)


def _checked_flag(name: str, value: Any) -> bool | None:
    if value not in (None, True, False):
        raise ValueError(f"{name} must be True, False or None, got {value!r}")
    return None if value is None else bool(value)


def _checked_range(reward_range: Any) -> tuple[float, float]:
    try:
        low, high = (checks.number("reward_range", bound) for bound in reward_range)
        if checks.number("reward_range", high - low) > 0:
            return low, high
    except TypeError, ValueError:
        pass
    raise ValueError(f"reward_range must be finite (low, high), low < high, got {reward_range!r}")

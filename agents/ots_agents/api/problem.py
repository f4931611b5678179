"""All that an agent knows beforehand: what the user gave, and otherwise what the env declares."""

from dataclasses import dataclass
from typing import Any

from ots_agents.api.envs import Declared
from ots_gym import checks
from ots_gym.objective import Objective


@dataclass
class Given:
    """The user's word on the problem, which holds in every env. None leaves it to the env."""

    horizon: int | None = None
    stationary: bool | None = None
    reward_range: tuple[float, float] | None = None
    clocked: bool | None = None

    def __post_init__(self) -> None:
        if self.horizon is not None:
            self.horizon = checks.whole_number("horizon", self.horizon)
        if self.reward_range is not None:
            self.reward_range = _checked_range(self.reward_range)
        self.stationary = _checked_flag("stationary", self.stationary)
        self.clocked = _checked_flag("clocked", self.clocked)


@dataclass(frozen=True)
class Problem:
    """The sizes and the structure that a learner is built for."""

    horizon: int
    n_states: int
    n_actions: int
    clocked: bool  # whether observations are step * n_states + state
    stationary: bool | None  # None: pool steps while the data allow it
    reward_range: tuple[float, float] | None  # None: find it from the data
    strict_range: bool  # whether a reward outside it is an error, rather than widening it
    noise_scale: float | None

    @property
    def objective(self) -> Objective:
        """What the learner maximises."""
        return Objective(self.horizon)


def describe(given: Given, declared: Declared, n_observations: int, n_actions: int) -> Problem:
    """Combine the user's word with the env's."""
    horizon = given.horizon or declared.longest_episode
    if horizon is None:
        raise ValueError("the env has no time limit: pass horizon=, the most steps in an episode")
    n_states, clocked = n_observations, bool(given.clocked)
    if declared.n_states is not None and given.clocked is not False:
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
        declared.stationary if given.stationary is None else given.stationary,
        given.reward_range or declared.reward_range,
        strict_range=given.reward_range is not None,
        noise_scale=None if given.reward_range else declared.noise_scale,
    )


def _checked_flag(name: str, value: Any) -> bool | None:
    if value not in (None, True, False):
        raise ValueError(f"{name} must be True, False or None, got {value!r}")
    return None if value is None else bool(value)


def _checked_range(reward_range: Any) -> tuple[float, float]:
    try:
        low, high = (checks.number("reward_range", bound) for bound in reward_range)
        if checks.number("reward_range", high - low) > 0:
            return low, high
    except (TypeError, ValueError):
        pass
    raise ValueError(f"reward_range must be finite (low, high), low < high, got {reward_range!r}")

"""What the contextual bandits share: rounds that are dealt in blocks, and exact regret."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ots_gym import checks
from ots_gym.jit.compiled import entry_point
from ots_gym.notes import new_notes, note_step

_NUMBERS_A_BLOCK, _PIXELS = 2**15, 16


class Rounds(NamedTuple):
    """A block of rounds, with what each arm would pay in each."""

    contexts: np.ndarray  # [round, feature]
    rewards: np.ndarray  # [round, arm]
    regrets: np.ndarray  # [round, arm]


class ContextualEnv(gym.Env[np.ndarray, Any]):
    """The base class of contextual bandits. An episode is one round. A subclass writes `deal`.

        info["regret"] = the best arm's mean reward in this context - that of the arm played

    Attributes
    ----------
    cumulative_regret, cumulative_reward, episodes
        Totals over the env's life.
    feature_names : tuple of str
        Empty if the features have none.
    optimal_return : float or None
        What the best policy earns in a round, if that is known exactly.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012
    feature_names: tuple[str, ...] = ()
    optimal_return: float | None = None

    def __init__(
        self, low: np.ndarray, high: np.ndarray, n_arms: int, render_mode: str | None
    ) -> None:
        if render_mode is not None:
            render_mode = checks.option("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(low, high, dtype=np.float64)
        self.action_space = gym.spaces.Discrete(n_arms)
        self.cumulative_regret = self.cumulative_reward = 0.0
        self.episodes, self._n_arms = 0, n_arms
        self._block_size = 1 + _NUMBERS_A_BLOCK // (len(low) + n_arms)
        self._rounds = Rounds(*np.zeros((3, 0, 0)))
        self._row, self._running, self._notes = 0, False, new_notes()

    def deal(self, n_rounds: int, afresh: bool) -> Rounds:
        """Draw at most `n_rounds` from `np_random`. `afresh` says that it has just been seeded."""
        raise NotImplementedError

    @property
    def observation(self) -> np.ndarray | None:
        """The current context, or None if the env needs a reset."""
        return self._rounds.contexts[self._row].copy() if self._running else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Show the next context. `seed` fixes the contexts and the noise, but not the problem."""
        self._row += 1
        if seed is not None:
            super().reset(seed=seed)
        if seed is not None or self._row >= len(self._rounds.contexts):
            self._rounds, self._row = self._checked_deal(afresh=seed is not None), 0
        self._running = True
        return self._rounds.contexts[self._row].copy(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Play an arm, which ends the episode."""
        arm = checks.action(action, self._n_arms)
        if not self._running:
            raise gym.error.ResetNeeded("no episode is running: call reset() before step()")
        (contexts, rewards, regrets), row = self._rounds, self._row
        reward, regret = rewards.item(row, arm), regrets.item(row, arm)
        self.cumulative_reward += reward
        self.cumulative_regret += regret
        self.episodes, self._running = self.episodes + 1, False
        return contexts[row].copy(), reward, True, False, {"regret": regret}

    def upcoming(self, n_rounds: int) -> Rounds:
        """Return at most `n_rounds`, from the current one on, for a compiled loop to play."""
        return Rounds(*(part[self._row : self._row + n_rounds] for part in self._rounds))

    def play(self, arms: np.ndarray) -> None:
        """Do what `step` and `reset` would for each of these arms, in the upcoming rounds."""
        _, rewards, regrets = self.upcoming(len(arms))
        totals = np.array([self.cumulative_regret, self.cumulative_reward])
        arguments = self._notes, totals, regrets, rewards, arms
        entry_point(_add_up, *arguments)(*arguments)
        self.cumulative_regret, self.cumulative_reward = totals.tolist()
        self.episodes += len(arms)
        self._row += len(arms) - 1
        self.reset()

    def take_notes(self, notes: np.ndarray) -> None:
        """Have compiled loops keep these notes from now on."""
        self._notes = notes

    def render(self) -> Any:
        """Return the current context as text, or as a strip that is dark where it is high."""
        if self.render_mode is None or not len(self._rounds.contexts):
            return None
        values = self._rounds.contexts[self._row]
        if self.render_mode == "rgb_array":
            highest, lowest = self._rounds.contexts.max(axis=0), self._rounds.contexts.min(axis=0)
            shades = 255 * (highest - values) / (highest - lowest + 1e-300)
            return np.tile(shades.astype(np.uint8).repeat(_PIXELS)[:, None], (_PIXELS, 1, 3))
        names = self.feature_names or range(len(values))
        return "\n".join(f"{name}: {value:.4g}" for name, value in zip(names, values, strict=True))

    def _checked_deal(self, afresh: bool) -> Rounds:
        """Deal arrays that a compiled loop can read without looking."""
        dealt = self.deal(self._block_size, afresh)
        rounds = Rounds(*(np.ascontiguousarray(part, float) for part in dealt))
        n_rounds, shapes = len(rounds.contexts) or 1, [part.shape for part in rounds]
        widths = *(self.observation_space.shape or ()), self._n_arms, self._n_arms
        if shapes != (expected := [(n_rounds, width) for width in widths]):
            raise ValueError(f"deal must return arrays of the shapes {expected}, got {shapes}")
        return rounds


def _add_up(
    notes: np.ndarray,
    totals: np.ndarray,
    regrets: np.ndarray,
    rewards: np.ndarray,
    arms: np.ndarray,
) -> None:
    for row, arm in enumerate(arms):
        note_step(notes, regrets[row, arm], rewards[row, arm], True)
        totals[0] += regrets[row, arm]
        totals[1] += rewards[row, arm]


def check_size(n_features: int, n_arms: int) -> None:
    """Refuse a problem whose weights would not fit in memory."""
    checks.table_size("features x arms", n_features + 8, n_arms + 8)

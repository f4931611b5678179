"""The one Gymnasium env, which serves every family of problems."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import gymnasium as gym
import numpy as np

from ots_gym import checks
from ots_gym.arrays.penalties import least_ordinary
from ots_gym.arrays.sizes import Size, n_outcomes
from ots_gym.jit.compiled import entry_point
from ots_gym.tabular.mdp import TabularMDP
from ots_gym.tabular.rendering import Board, render
from ots_gym.tabular.simulator import NOISES, Simulator, new_simulator, start_episode, take_step


@dataclass(frozen=True)
class Structure:
    """What an env tells agents about itself. It holds no true parameter."""

    horizon: Any  # a whole number, or infinite if the env never ends
    n_states: int
    stationary: bool
    reward_range: tuple[float, float] | None  # before Gaussian noise; None if it would mislead
    noise_scale: float | None  # the standard deviation of Gaussian noise


class TabularEnv(gym.Env[Any, Any]):
    """A Gymnasium env that plays a `TabularMDP`, and reports the exact regret of each step.

        info["regret"] = V*(step, state) - Q*(step, state, action)

    V* and Q* are the optimal values. With S states, state s at step h (from 0) is observed as `h *
    S + s`. A bandit, which has one state and one step, always shows 0. An MDP that never ends
    shows the bare state, and its regret is the gap in the average-reward optimality equation.

    If the MDP is masked, `action_masks()` and `info["action_mask"]` say which actions are allowed
    now, and playing another is an error.

    Parameters
    ----------
    mdp : TabularMDP or path
        The problem, or an `.npz` file for `TabularMDP.load`.
    reward_noise : "none", "bernoulli" or "gaussian", default "none"
        Whether a step pays its mean reward, 0 or 1 with that mean, or the mean plus noise.
    noise_scale : float, default 1.0
        The standard deviation of Gaussian noise.
    render_mode : "ansi", "rgb_array" or None, default None
        Whether `render` returns text or an image.
    board : Board or None, default None
        Where `render` draws each state. If None, the states fill a rectangle.
    observation : "index" or "one_hot", default "index"
        Whether to show that number, or a vector that is 1 there and 0 elsewhere, for networks.

    Examples
    --------
    >>> from ots_gym import TabularEnv, TabularMDP
    >>> transitions = [[[1, 0], [0, 1]], [[1, 0], [0, 1]]]  # action a leads to state a
    >>> rewards = [[0, 0], [0, 1]]  # staying in state 1 pays 1
    >>> env = TabularEnv(TabularMDP(transitions, rewards, initial=[1, 0], horizon=3))
    >>> env.reset(seed=0)
    (0, {})
    >>> env.step(0)  # staying in state 0 gives up one reward
    (2, 0.0, False, False, {'regret': 1.0})
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        mdp: TabularMDP | str | PathLike[str] | None = None,
        reward_noise: str = "none",
        noise_scale: float = 1.0,
        render_mode: str | None = None,
        board: Board | None = None,
        observation: str = "index",
    ) -> None:
        if isinstance(mdp, str | PathLike):
            mdp = TabularMDP.load(mdp)
        if not isinstance(mdp, TabularMDP):
            raise ValueError(f"mdp must be a TabularMDP or the path of an .npz file, got {mdp!r}")
        if render_mode is not None:
            render_mode = checks.option("render_mode", render_mode, self.metadata["render_modes"])
        branching = n_outcomes(mdp.rows) / mdp.rows.shape[0]
        Size(mdp.horizon, mdp.n_states, mdp.n_actions, mdp.stationary, branching).check_env()
        self.mdp, self.render_mode = mdp, render_mode
        self._board, self._last_action = board, -1
        self.reward_noise = checks.option("reward_noise", reward_noise, NOISES)
        noise_scale = checks.number("noise_scale", noise_scale, low=1e-12)
        self.structure = _structure(mdp, self.reward_noise, noise_scale)
        self.simulator = new_simulator(mdp, self.reward_noise, noise_scale)
        # Each array adds to the cost of a call into numba, and moving reads neither of these.
        self._mover = self.simulator._replace(allowed=None, notes=None)  # type: ignore[arg-type]
        self.is_bandit = mdp.n_states == mdp.horizon == 1
        self._stride = 0 if self.is_bandit or mdp.horizon == math.inf else mdp.n_states
        self._masked, self._n_actions = mdp.masked, mdp.n_actions
        last_step = mdp.horizon if self._stride else 0
        n_observations = (last_step + 1) * mdp.n_states
        self._one_hot = checks.option("observation", observation, ("index", "one_hot")) == "one_hot"
        self.observation_space = (
            gym.spaces.Box(0, 1, (n_observations,))
            if self._one_hot
            else gym.spaces.Discrete(n_observations)
        )
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self._noise_source: np.random.Generator | None = None

    @functools.cached_property
    def board(self) -> Board:
        """What `render` draws."""
        if self._board is None and self.is_bandit:
            return Board.of_arms(self.mdp.rewards.ravel())
        return self._board or Board.plain(self.mdp.n_states)

    @property
    def cumulative_regret(self) -> float:
        """The sum of `info["regret"]` over this env's life."""
        return float(self.simulator.status["regret"][0])

    @property
    def cumulative_reward(self) -> float:
        """The sum of the rewards paid over this env's life."""
        return float(self.simulator.status["reward"][0])

    @property
    def episodes(self) -> int:
        """How many episodes have reached their end."""
        return int(self.simulator.status["episodes"][0])

    @property
    def observation(self) -> int | None:
        """The current observation's index, or None if the env needs a reset."""
        step, state, running, _, _, _ = self.simulator.status.item()
        return step * self._stride + state if running else None

    @property
    def action_masks(self) -> Callable[[], np.ndarray]:
        """A function that returns which actions are allowed now. Only a masked env has it."""
        if not self._masked:
            raise AttributeError("this env has no action_masks: it allows every action")
        return self._mask

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode. `seed` seeds the noise, and leaves the problem as it is."""
        if seed is not None:
            super().reset(seed=seed)
        if self._noise_source is not self.np_random:
            self._noise_source = self.np_random
            self.simulator.rng[0] = self.np_random.bit_generator.random_raw()
        observation = self._start(self._mover)
        if self._one_hot:
            observation = self._as_vector(observation)
        return observation, {"action_mask": self._mask().view(np.int8)} if self._masked else {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play `action`. The episode terminates after step H, or in a terminal state."""
        index = checks.action(action, self._n_actions)
        if self._masked and not (mask := self._mask())[index]:
            index = self._instead_of(index, mask)
        observation, reward, terminated, regret = self._step(self._mover, index, self._stride)
        self._last_action = index
        if observation < 0:
            raise gym.error.ResetNeeded("no episode is running: call reset() before step()")
        if self._one_hot:
            observation = self._as_vector(observation)
        if not self._masked:
            return observation, reward, terminated, False, {"regret": regret}
        info = {"regret": regret, "action_mask": self._mask().view(np.int8)}
        return observation, reward, terminated, False, info

    def take_notes(self, notes: np.ndarray) -> None:
        """Have compiled loops keep these notes from now on."""
        self.simulator = self.simulator._replace(notes=notes)

    def render(self) -> Any:
        """Draw the board and the current state, as text or as an RGB array."""
        step, state = self.simulator.status[["step", "state"]][0].item()
        ends = self.mdp.horizon < math.inf
        caption = f"step {step} of {self.mdp.horizon}" if ends else f"state {state}"
        if self.is_bandit:
            caption = f"mean reward by arm, after round {self.episodes}"
        return render(self.render_mode, self.board, (step, state, self._last_action), caption)

    def _as_vector(self, observation: int) -> Any:
        vector = np.zeros(self.observation_space.shape or (), np.float32)
        vector[observation] = 1
        return vector

    def _mask(self) -> np.ndarray:
        """Return a fresh mask. Between episodes it rules nothing out."""
        simulator = self.simulator
        step, state, running, *_ = simulator.status.item()
        if not running:
            return np.ones(simulator.n_actions, bool)
        first = step * simulator.rows_per_step + state * simulator.n_actions
        return simulator.allowed[first : first + simulator.n_actions].copy()

    def _instead_of(self, action: int, mask: np.ndarray) -> int:
        """Return what to play in place of a forbidden action, or refuse it."""
        raise ValueError(
            f"action {action} is not allowed in state {self.simulator.status['state'][0]}: "
            f"action_masks() allows {np.flatnonzero(mask)}"
        )

    @functools.cached_property
    def _start(self) -> Callable[..., int]:
        return entry_point(start_episode, self._mover)

    @functools.cached_property
    def _step(self) -> Callable[..., tuple[int, float, bool, float]]:
        return entry_point(_step_if_running, self._mover, 0, 0)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_start", "_step")}


def env_builder[Builder: Callable[..., gym.Env]](builder: Builder) -> Builder:
    """Give a function the env's `metadata`, which `gym.make` reads before it calls the function."""
    builder.metadata = TabularEnv.metadata  # type: ignore[attr-defined]
    return builder


def _step_if_running(
    simulator: Simulator, action: int, stride: int
) -> tuple[int, float, bool, float]:
    status = simulator.status[0]
    if not status.running:
        return -1, 0.0, True, 0.0
    next_state, reward, terminated, regret = take_step(simulator, action)
    return status.step * stride + next_state, reward, terminated, regret


def _structure(mdp: TabularMDP, reward_noise: str, noise_scale: float) -> Structure:
    means = mdp.stored_rewards
    allowed = means > -math.inf
    if reward_noise == "bernoulli":
        valid = ~allowed | ((means >= 0) & (means <= 1))
        checks.require(valid, "rewards", means, "is outside [0, 1], so it cannot be Bernoulli")
    sizes = mdp.horizon, mdp.n_states, mdp.stationary
    if reward_noise == "bernoulli":
        return Structure(*sizes, (0.0, 1.0), None)
    # Steps after the end pay nothing.
    means = np.append(means[allowed], [0.0] * bool(mdp.terminal.any()))
    low, high = float(means.min()), float(means.max())
    if reward_noise == "gaussian":
        return Structure(*sizes, (low, max(high, low + noise_scale)), noise_scale)
    return Structure(*sizes, (low, high) if high > low == least_ordinary(means) else None, None)

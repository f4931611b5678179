"""The ways into a linear agent's compiled rule."""

import math
from typing import Any, NamedTuple

import numpy as np

from ots_agents.linear.regression import (
    REFIT_AT,
    ROUNDS,
    Regression,
    dot,
    project,
    record,
    set_inputs,
)
from ots_gym.jit.compiled import kernel
from ots_gym.jit.sampling import below, normal


class Arm(NamedTuple):
    """What a linear agent's rule is told about one arm in the present context.

    Attributes
    ----------
    mean, width : float
        The estimate of its mean reward, and that estimate's standard deviation, in the env's units.
    z : float
        A standard normal, drawn afresh for each arm and round.
    visits, episode : float
        The times that the arm has been played, and the round, counted from 1.
    action : int
        The arm's number, from 0.

    Examples
    --------
    >>> def rule(self, arm):  # Thompson sampling
    ...     return arm.mean + arm.z * arm.width
    """

    mean: float
    width: float
    z: float
    visits: float
    episode: float
    action: int


class Workspace(NamedTuple):
    """Scratch space for one round."""

    row: np.ndarray
    doubts: np.ndarray  # [arm x input]: the inputs times each arm's root
    means: np.ndarray  # [arm]
    widths: np.ndarray  # [arm]


def new_workspace(data: Regression) -> Workspace:
    """Return scratch space that fits a regression."""
    n_inputs, n_arms = data.weights.shape
    return Workspace(np.zeros(n_inputs + 1), np.zeros(n_arms * n_inputs), *np.zeros((2, n_arms)))


@kernel
def estimate(data: Regression, work: Workspace, context: np.ndarray) -> None:
    """Set each arm's mean and width."""
    n_inputs = len(data.weights)
    set_inputs(data, context, work.row)
    project(work.row, data.weights, work.means)
    project(work.row, data.roots, work.doubts)
    for arm in range(len(work.means)):
        doubt = work.doubts[arm * n_inputs : (arm + 1) * n_inputs]
        work.means[arm] += data.origin[-1]
        work.widths[arm] = data.noise[0] * math.sqrt(dot(doubt, doubt))


@kernel
def draw_arm(agent: Any, work: Workspace, rng: np.ndarray, allowed: np.ndarray) -> int:
    """Return the allowed arm that the rule rates highest. Ties are broken at random."""
    best, choice, n_best = -math.inf, 0, 0
    episode = float(agent.stats.clock[ROUNDS] + 1)
    for arm in range(len(allowed)):
        if not allowed[arm]:
            continue
        visits = float(agent.stats.pulls[arm])
        index = agent.rule(
            Arm(work.means[arm], work.widths[arm], normal(rng), visits, episode, arm)
        )
        if index > best:
            best, choice, n_best = index, arm, 1
        elif index == best:
            n_best += 1
            choice = choice if below(rng, n_best) else arm
        elif math.isnan(index):
            raise ValueError("the agent's rule returned NaN")
    return choice


def tally(
    agent: Any,
    work: Workspace,
    rng: np.ndarray,
    context: np.ndarray,
    allowed: np.ndarray,
    n_draws: int,
    wins: np.ndarray,
) -> int:
    """Choose an arm `n_draws` times, count the choices in `wins`, and return the last."""
    estimate(agent.stats, work, context)
    arm = 0
    for _ in range(n_draws):
        arm = draw_arm(agent, work, rng, allowed)
        wins[arm] += 1
    return arm


@kernel
def observe(agent: Any, work: Workspace, context: np.ndarray, arm: int, reward: float) -> bool:
    """Learn from a round, and return whether a refit is due."""
    data = agent.stats
    record(data, context, arm, reward, work.row, work.doubts[: len(data.weights)])
    return data.clock[ROUNDS] >= data.clock[REFIT_AT]


def run_fused(
    agent: Any,
    work: Workspace,
    rng: np.ndarray,
    contexts: np.ndarray,
    rewards: np.ndarray,
    allowed: np.ndarray,
    arms: np.ndarray,
) -> None:
    """Play a block of rounds, and note the `arms` played. Only their rewards are read."""
    for t in range(len(arms)):
        estimate(agent.stats, work, contexts[t])
        arms[t] = draw_arm(agent, work, rng, allowed)
        observe(agent, work, contexts[t], arms[t], rewards[t, arms[t]])

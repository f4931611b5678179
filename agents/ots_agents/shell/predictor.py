"""Everything that reads an agent's policy and leaves its training run alone."""

import functools
from typing import Any

import numpy as np

from ots_agents.engine import estimated_model, history
from ots_agents.engine.counts import STEPS, VISITS, by_state
from ots_agents.engine.learner import INSPECTING, PREDICTING, Cursor, Learner
from ots_agents.shell.spaces import Codec
from ots_gym import checks

# Where observations hide the step, many callers stay at step 0, and a policy that is indifferent
# about when it collects a reward would put it off for ever.
_IMPATIENCE = 1 - 1e-6


class Predictor(Learner):
    """The read-only half of an agent."""

    _observations: Codec
    _actions: Codec
    _greedy: tuple[int, np.ndarray] | None = None  # after how many steps, and the policy

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[Any, tuple[np.ndarray, ...] | None]:
        """Return `(action, state)` for an observation or a batch.

        `deterministic=True` follows `greedy_policy`, and False the exploring policy. Where the
        observations do not show the step, pass `state` back in to have it counted.
        """
        problem, single = self._problem, isinstance(observation, int | np.integer)
        if single:
            numbers = [self._observations.encode_one(observation)]
        else:
            encoded = self._observations.encode(observation)
            numbers, single = encoded.ravel().tolist(), encoded.ndim == 0
        if problem.clocked or problem.horizon == 1:
            places, state = list(map(self._place, numbers)), None
        else:
            steps = self._hidden_steps(numbers, state, episode_start, deterministic)
            places, state = list(zip(steps, numbers, strict=True)), (np.array(steps) + 1,)
        if deterministic:
            actions = list(map(self.greedy_policy.item, places))
        else:
            actions = list(map(self._explore, self._cursors_for(len(places), PREDICTING), places))
        return self._actions.decode(np.int64(actions[0]) if single else np.array(actions)), state

    def action_probabilities(
        self, observation: Any, step: int = 0, n_samples: int | None = None
    ) -> np.ndarray:
        """Estimate how likely the exploring policy is to play each action: [A], or [batch, A].

        It counts the choices of `n_samples` fresh draws: 20,000 on a bandit, otherwise 1,000.
        `step` is for observations that do not show it.
        """
        n_samples = (
            (20_000 if self._problem.horizon == 1 else 1_000) if n_samples is None else n_samples
        )
        n_samples = checks.whole_number("n_samples", n_samples)
        numbers, program = self._observations.encode(observation), self._program
        choices = np.zeros((numbers.size, self._problem.n_actions))
        for row, number in zip(choices, numbers.ravel().tolist(), strict=True):
            lane = self._new_cursor(INSPECTING, 0).lane
            draw = functools.partial(program.act, program.agent, lane, *self._place(number, step))
            np.add.at(row, [draw(True) for _ in range(n_samples)], 1)
        return choices.reshape(*numbers.shape, -1) / n_samples

    @property
    def counts(self) -> np.ndarray:
        """Visits of each pair: [H, S, A], or [1, S, A] while steps are pooled."""
        return by_state(self.stats, self.stats.sums[:, VISITS]).astype(np.int64)

    @property
    def transition_counts(self) -> np.ndarray:
        """A row (step, state, action, next state, count) for each transition seen.

        The step is 0 while steps are pooled. On a foreign env, next state S means termination.
        """
        return history.transitions(self.stats)

    @property
    def q_values(self) -> np.ndarray:
        """The estimated model's action values [H, S, A]. Untried pairs get the least possible."""
        return estimated_model.solve(self.stats, 1.0, keep_q=True)[0]

    @property
    def greedy_policy(self) -> np.ndarray:
        """The best tried action [H, S] in the estimated model; ties go to the first."""
        n_steps = self.stats.totals.item(STEPS)
        if self._greedy is None or self._greedy[0] != n_steps:
            discount = 1.0 if self._problem.clocked else _IMPATIENCE
            policy = estimated_model.solve(self.stats, discount, keep_q=False)[1]
            policy.flags.writeable = False
            self._greedy = n_steps, policy
        return self._greedy[1]

    def _place(self, number: int, hidden_step: int = 0) -> tuple[int, int]:
        """Return the step and the state of an observation."""
        problem = self._problem
        if problem.clocked:
            step, number = divmod(number, problem.n_states)
        else:
            step = hidden_step and checks.whole_number("step", hidden_step, least=0)
        return min(step, problem.horizon - 1), number

    def _hidden_steps(
        self, numbers: list[int], state: Any, episode_start: Any, deterministic: bool
    ) -> list[int]:
        if state is None:
            training = self._cursors[0]  # a loop of `predict` and `observe` moves this along
            follows = not deterministic and episode_start is None and numbers == [training.state]
            return [training.step if follows else 0] * len(numbers)
        steps = np.where(False if episode_start is None else episode_start, 0, state[0])
        if steps.size != len(numbers):
            raise ValueError(f"state is for {steps.size} envs, but {len(numbers)} were observed")
        return steps.ravel().astype(int).clip(0, self._problem.horizon - 1).tolist()

    def _explore(self, cursor: Cursor, place: tuple[int, int]) -> int:
        step, state = place
        fresh = step <= cursor.step or not cursor.planned
        cursor.step, cursor.planned = step, True
        return self._program.act(self._program.agent, cursor.lane, step, state, fresh)

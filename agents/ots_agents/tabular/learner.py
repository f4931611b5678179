"""Keeps a tabular agent's counts and lanes in order, and calls its compiled hooks."""

import contextlib
import functools
import itertools
import math
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ots_agents.api.learner import Arrays
from ots_agents.api.problem import Problem
from ots_agents.api.seeds import INSPECTING, PREDICTING, TRAINING, Seeds
from ots_agents.api.settings import PerLane, annotations, tables
from ots_agents.compiling import mistakes
from ots_agents.tabular import estimated_model, history, lanes, learned, loops
from ots_agents.tabular.counts import (
    EPISODES,
    MASKED,
    STEPS,
    Counts,
    check_size,
    fits,
    has_room,
    n_steps_stored,
    new_counts,
    with_room,
)
from ots_agents.tabular.lanes import Cursor
from ots_agents.tabular.masks import forbidden_in
from ots_agents.tabular.pooling import Audit
from ots_agents.tabular.program import TabularProgram
from ots_agents.tabular.reward_range import RewardRange
from ots_agents.tabular.scale import Scale, first_scale, widened_scale
from ots_gym import TabularEnv
from ots_gym.jit.sampling import draw_uniform, new_rng

# Where observations hide the step, many callers stay at step 0, and a policy that is indifferent
# about when it collects a reward would put it off for ever.
_IMPATIENCE = 1 - 1e-6


class TabularLearner:
    """The `Learner` of a `TabularAgent`, whose hooks it runs."""

    def __init__(self, agent: Any, problem: Problem, seeds: Seeds) -> None:
        sizes = n_steps_stored(problem), problem.n_states, problem.n_actions
        check_size(*sizes, by_step=problem.stationary is not True)
        if problem.noise_scale is not None and agent.capabilities.bounded_rewards:
            name = type(agent).__name__
            raise ValueError(f"{name} needs bounded rewards, but the env's noise is Gaussian")
        self.problem, is_bandit = problem, agent.capabilities.observations == "none"
        self._noise_as_unit = is_bandit and not agent.finds_its_scale
        self._range: RewardRange | None = None
        self._may_stray = not (problem.noise_scale or problem.strict_range)
        if self._may_stray and problem.reward_range is None:
            self._range = (
                RewardRange([], exploring=True)
                if agent.finds_its_scale
                else RewardRange([0.0, 1.0])
            )
        self.follow(agent)
        scale, pooled = first_scale(problem, self._noise_as_unit), problem.stationary is not False
        self._use(new_counts(problem, pooled, scale, agent.reads_by_pair))
        self._audit: Audit | None = self._new_audit()
        self._greedy: tuple[int, np.ndarray] | None = None  # after how many steps, and the policy
        agent.setup()
        self.seed(seeds)

    def follow(self, agent: Any) -> None:
        """Run this agent's hooks. The link is weak, so that a dropped agent is freed at once."""
        self._agent: Any = weakref.ref(agent)

    @functools.cached_property
    def program(self) -> TabularProgram:
        """The agent's hooks, compiled."""
        self._agent().prepare()
        return TabularProgram(self._agent(), self.cursors[0].lane)

    def forget_program(self) -> None:
        """Take a new snapshot of the agent before the next compiled call."""
        vars(self).pop("program", None)

    @property
    def n_steps(self) -> int:
        return self.stats.totals.item(STEPS)

    @property
    def n_episodes(self) -> int:
        return self.stats.totals.item(EPISODES)

    def uniform(self) -> float:
        return draw_uniform(self.cursors[0].lane.rng)

    def seed(self, seeds: Seeds) -> None:
        self._seeds = seeds
        self.cursors = [self._new_cursor(TRAINING, 0)]
        self._predicting: list[Cursor] = []

    def restart(self, n_lanes: int) -> None:
        self._cursors_for(n_lanes, TRAINING)
        for cursor in self.cursors:
            cursor.restart()

    def places(self, n_lanes: int) -> list[tuple[int, Any]] | None:
        cursors, stride = self.cursors[:n_lanes], self.problem.n_states * self.problem.clocked
        if len(cursors) < n_lanes or any(cursor.state < 0 for cursor in cursors):
            return None
        return [(cursor.step, cursor.step * stride + cursor.state) for cursor in cursors]

    # Learning

    def act(self, lane: int, observation: int, mask: Any = None, once: bool = False) -> int:
        self._locate(cursor := self.cursors[lane], observation)
        step, state = cursor.step, cursor.state
        if mask is not None:
            if once:
                with self._masked((step, state), mask):
                    return self.act(lane, observation)
            self.note_mask(lane, observation, mask)
        program, fresh = self.program, self._needs_plan(cursor)
        cursor.planned = True
        action = program.act(program.seen_from(cursor), cursor.lane, step, state, fresh)
        return (
            action
            if self._audit is None
            else self._audit.spot_check(self.stats, step, state, action)
        )

    def note_mask(self, lane: int, observation: int, mask: np.ndarray) -> None:
        self._locate(cursor := self.cursors[lane], observation)
        forbidden, new = forbidden_in(self.stats, cursor.step, cursor.state), ~mask
        if forbidden.tobytes() != new.tobytes():
            cursor.planned &= not (forbidden & mask).any()  # the plan has no value for those
            forbidden[:], self.stats.found[MASKED], self._greedy = new, 1, None

    def observe(
        self,
        lane: int,
        observation: int,
        action: int,
        reward: float,
        next_observation: int,
        terminated: bool,
        truncated: bool,
    ) -> None:
        self._locate(cursor := self.cursors[lane], observation)
        problem, step = self.problem, cursor.step
        is_last = step + 1 == problem.horizon
        done = terminated or truncated or is_last
        if problem.clocked:  # `terminated` at the last step says nothing about the state
            next_step, next_state = divmod(next_observation, problem.n_states)
            ended = terminated and not is_last
            if next_step != step + 1 and not (terminated or is_last):
                raise _clock_error(observation, next_observation)
        else:  # nor does it here, if episodes have gone on from that state
            ended = terminated and not (is_last and self._has_left(next_observation))
            next_state = problem.n_states if ended else next_observation
        if problem.strict_range:
            reward = problem.checked_reward(reward)
        state = cursor.state
        if (seen := self._range) is not None:
            if not seen.usual[0] <= reward <= seen.usual[1] and reward not in seen.marks:
                self._see(seen, problem.checked_reward(reward), step, state, action)
            if ended and not is_last and not seen.marks[0] <= 0 <= seen.high:
                self._see(seen, 0.0)  # the steps not taken pay 0
        while not (program := self.program).observe(
            program.seen_from(cursor),
            cursor.lane,
            step,
            state,
            action,
            reward,
            next_state,
            ended,
            done,
        ):
            if self._may_stray and seen is None and not fits(self.stats, reward):
                low, width = self.stats.low, self.stats.width  # the declared range was wrong
                self._range = seen = RewardRange([low, low + width])
                self._see(seen, problem.checked_reward(reward), step, state, action)
            self._make_room(reward, ended and not is_last)
        if done:
            cursor.restart()
        else:
            cursor.step, cursor.state = 0 if problem.endless else step + 1, next_state
        is_exploring = seen is not None and seen.exploring and (done or problem.endless)
        if is_exploring and seen is not None and seen.has_explored(self.stats):
            self._rescale(seen.scale())
        if self._audit is not None:
            self._check_pooling(self._audit, (step, state, action, reward, next_state, ended), done)

    def check_log(self, *columns: np.ndarray) -> None:
        observations, _, rewards, next_observations, terminated, _ = columns
        if not len(rewards):
            return
        problem = self.problem
        for extreme in (rewards.min(), rewards.max()):
            problem.checked_reward(extreme)
        self._locate(Cursor(None), int(observations.max()))  # refuses a final observation
        if problem.clocked:
            due = observations // problem.n_states + 1
            off = (next_observations // problem.n_states != due) & (due < problem.horizon)
            for row in np.flatnonzero(off & ~terminated)[:1]:
                raise _clock_error(observations[row], next_observations[row])

    def can_fuse(self, env: Any) -> bool:
        problem = self.problem
        return (
            type(env) is TabularEnv
            and vars(env).keys().isdisjoint(("step", "reset"))
            and (problem.clocked or problem.endless)
            and (problem.horizon, problem.n_states)
            == (env.structure.horizon, env.structure.n_states)
            and self._audit is None
            and (self._range is None or problem.reward_range is not None)
            # Under a declared range, the stored scale must be what catches a stray reward.
            and (
                not problem.strict_range
                or self.stats.width == np.ptp(problem.reward_range or (0, 1))
            )
        )

    def run_fused(self, env: Any, n_steps: int, last_episode: int) -> None:
        self._locate(cursor := self.cursors[0], env.observation)
        if not has_room(self.stats, cursor.step):
            self._use(with_room(self.stats))
        fresh = self._needs_plan(cursor)
        step, state, action, reward, next_state, terminated = self.program.run_fused(
            cursor, env.simulator, fresh, self.n_steps + n_steps, last_episode
        )
        cursor.planned = True
        if step >= 0:  # a transition for which the counts need a wider scale
            stride = self.problem.n_states * self.problem.clocked
            observation, reached = step * stride + state, (step + 1) * stride + next_state
            self.observe(0, observation, action, reward, reached, terminated, False)
            if terminated:
                env.reset()
        self._locate(cursor, env.observation)

    # Looking

    def predict(
        self,
        observations: list[int],
        state: Any,
        episode_start: Any,
        deterministic: bool,
        masks: Any,
    ) -> tuple[list[int], Any]:
        if self.problem.clocked or self.problem.horizon in (1, math.inf):
            places, state = list(map(self._place, observations)), None
        else:
            steps = self._hidden_steps(observations, state, episode_start, deterministic)
            places, state = (
                list(map(self._place, observations, steps, strict=True)),
                (np.array(steps) + 1,),
            )
        if deterministic:
            if masks is None:
                return list(map(self.greedy_policy().item, places)), state
            return list(map(self._best_allowed, places, masks, strict=True)), state
        # A bandit's batch is one stream of decisions, so that each can allow for the others.
        cursors = self._cursors_for(1 if self.problem.horizon == 1 else len(places), PREDICTING)
        if self.problem.endless and episode_start is not None:
            for cursor, starts in zip(cursors, np.ravel(episode_start), strict=False):
                cursor.planned &= not starts
        masks = itertools.repeat(None) if masks is None else masks
        return list(map(self._explore, itertools.cycle(cursors), places, masks)), state

    def count_choices(
        self, observation: int, step: int, n_samples: int, mask: Any, training: bool = False
    ) -> np.ndarray:
        cursor = self.cursors[0] if training else self._new_cursor(INSPECTING, 0)
        program, place = self.program, self._place(observation, step)
        draw = functools.partial(program.act, program.seen_from(cursor), cursor.lane, *place)
        choices = np.zeros(self.problem.n_actions)
        before = [(array, array.copy()) for array in cursor.own.values()]
        with contextlib.nullcontext() if mask is None else self._masked(place, mask):
            for _ in range(n_samples):
                choices[draw(True)] += 1
                for array, values in before:  # no draw may remember another
                    array[...] = values
        return choices

    def sample_scores(self, n_samples: int) -> np.ndarray:
        """Return a bandit's scores [sample, arm] under fresh draws."""
        cursor, scores = (
            self._new_cursor(INSPECTING, 0),
            np.zeros((n_samples, self.stats.n_actions)),
        )
        sample = self.program.compile(loops.sample_scores, cursor.lane, scores[0])
        for row in scores:
            sample(self.program.seen_from(cursor), cursor.lane, row)
        return scores

    def greedy_policy(self) -> np.ndarray:
        """Return the best tried action [H, S] in the model that the agent shows."""
        if self._greedy is None or self._greedy[0] != self.n_steps:
            policy = self._solve_greedy()
            policy.flags.writeable = False
            self._greedy = self.n_steps, policy
        return self._greedy[1]

    def _solve_greedy(self) -> np.ndarray:
        discount = 1.0 if self.problem.clocked else _IMPATIENCE
        return estimated_model.solve(self._agent().shown(), discount, keep_q=False)[1]

    # Saving

    def learned(self) -> Arrays:
        return learned.export(self._agent(), self.stats, self._audit, self._range)

    def set_learned(self, arrays: Mapping[str, np.ndarray]) -> None:
        follows = self._range or (self._may_stray and "rewards_seen" in arrays)
        seen = learned.restore_range(arrays) if follows else None
        stats, self._audit = learned.restore(self._agent(), self.problem, arrays)
        self._range = seen
        self._replace_counts(stats._replace(guessed=seen is not None and not seen.are_coins))

    def progress(self) -> Arrays:
        return lanes.export(self.cursors)

    def set_progress(self, arrays: Mapping[str, np.ndarray]) -> None:
        places = lanes.checked_places(
            arrays, 1 if self.problem.endless else self.problem.horizon, self.problem.n_states
        )
        for number, cursor in enumerate(self._cursors_for(len(places), TRAINING)):
            lanes.restore(cursor, number, places[number], arrays)

    def take_over(self, old: Problem, arrays: Arrays) -> None:
        arrays, new = learned.carried_over(old, self.problem, arrays), self.problem
        own = tables(self._agent())
        if new.n_actions > old.n_actions:
            arrays = learned.with_more_arms(arrays, own, new.n_actions)
        if any(arrays[f"tables/{name}"].shape != table.shape for name, table in own.items()):
            raise learned.horizon_error(old, new)
        self.set_learned(arrays)
        self._audit = self._audit or self._new_audit()
        if new.noise_scale != old.noise_scale:
            means = history.mean_rewards(self.stats)
            self._rescale(first_scale(new, self._noise_as_unit))
            self._cover(means.min(), means.max())
        self.set_progress(arrays | {"places": np.full_like(arrays["places"], (0, -1, 0))})

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: each for name, each in vars(self).items() if name not in ("program", "_agent")
        }

    # Lanes

    def _new_cursor(self, purpose: int, number: int) -> Cursor:
        agent, rng = self._agent(), new_rng(self._seeds.stream(purpose, number))
        names = [name for name, hint in annotations(type(agent)).items() if hint == PerLane]
        mistakes.check_attributes(agent, names)
        return Cursor(agent.new_lane(rng), {name: getattr(agent, name).copy() for name in names})

    def _cursors_for(self, n_lanes: int, purpose: int) -> list[Cursor]:
        cursors = self.cursors if purpose == TRAINING else self._predicting
        cursors.extend(self._new_cursor(purpose, i) for i in range(len(cursors), n_lanes))
        return cursors[:n_lanes]

    def _locate(self, cursor: Cursor, observation: int) -> None:
        """Move the cursor to an observation. An unexpected one starts a new episode."""
        problem = self.problem
        if not problem.clocked:
            if observation != cursor.state:
                cursor.step, cursor.state = 0, observation
        elif observation < problem.horizon * problem.n_states:
            cursor.step, cursor.state = divmod(observation, problem.n_states)
        else:
            raise ValueError(f"observation {observation} ends an episode: reset the env first")

    def _place(self, observation: int, step: int = 0) -> tuple[int, int]:
        """Return the step and the state of an observation; `step` if it does not show one."""
        if self.problem.clocked:
            step, observation = divmod(observation, self.problem.n_states)
        # Past the horizon, the first step's policy is the one that looks furthest ahead.
        return step if step < self.problem.horizon < math.inf else 0, observation

    def _hidden_steps(
        self, observations: list[int], state: Any, episode_start: Any, deterministic: bool
    ) -> list[int]:
        if state is None:
            training = self.cursors[0]  # a loop of `predict` and `observe` moves this along
            follows = not deterministic and episode_start is None
            step = training.step if follows and observations == [training.state] else 0
            return [step] * len(observations)
        steps = np.where(False if episode_start is None else episode_start, 0, state[0])
        if steps.size != len(observations):
            raise ValueError(
                f"state is for {steps.size} envs, but {len(observations)} were observed"
            )
        return steps.ravel().astype(int).clip(0, self.problem.horizon).tolist()

    def _explore(self, cursor: Cursor, place: tuple[int, int], mask: Any) -> int:
        step, state = place
        if mask is not None:
            cursor.planned &= not (forbidden_in(self.stats, *place) & mask).any()
            with self._masked(place, mask):
                return self._explore(cursor, place, None)
        fresh = not cursor.planned or (step <= cursor.step and not self.problem.endless)
        cursor.step, cursor.planned = step, True
        return self.program.act(self.program.seen_from(cursor), cursor.lane, step, state, fresh)

    def _needs_plan(self, cursor: Cursor) -> bool:
        return not cursor.planned or (cursor.step == 0 and not self.problem.endless)

    # Masks

    @contextlib.contextmanager
    def _masked(self, place: tuple[int, int], mask: np.ndarray) -> Iterator[None]:
        """Apply a mask without remembering it."""
        forbidden, found = forbidden_in(self.stats, *place), self.stats.found
        before = forbidden.copy(), found[MASKED]
        forbidden[:], found[MASKED] = ~mask, 1
        try:
            yield
        finally:
            forbidden[:], found[MASKED] = before

    def _best_allowed(self, place: tuple[int, int], mask: np.ndarray) -> int:
        if (
            mask[action := self.greedy_policy().item(place)]
            and not forbidden_in(self.stats, *place)[mask].any()
        ):
            return action
        with self._masked(place, mask):
            return self._solve_greedy().item(place)

    # Counts

    def _use(self, stats: Counts) -> None:
        self.stats = self._agent().stats = stats
        self.forget_program()

    def _replace_counts(self, stats: Counts) -> None:
        """Switch to counts on another scale or with other layers, which outdates every plan."""
        self._use(stats)
        self._greedy = None
        for cursor in self.cursors + self._predicting:
            cursor.lane, cursor.planned = self._agent().new_lane(cursor.lane.rng), False

    def _make_room(self, reward: float, ended_early: bool) -> None:
        self.problem.checked_reward(reward)
        self._cover(reward, *[0.0] * ended_early)  # the steps not taken pay 0
        self._use(with_room(self.stats))

    def _cover(self, *rewards: float) -> None:
        for reward in rewards:
            if not fits(self.stats, reward):
                self._rescale(widened_scale(self.stats, float(reward), self._noise_as_unit))

    def _see(self, seen: RewardRange, reward: float, *place: int) -> None:
        """Fit the scale to a reward that is about to be counted, at a step, state and action."""
        seen.see(reward, history.mean_with(self.stats, reward, *place) if place else reward)
        self._rescale(seen.scale())

    def _has_left(self, state: int) -> bool:
        return self.problem.horizon > 1 and bool(self.stats.state_visits[:, state].any())

    def _rescale(self, scale: Scale) -> None:
        old = self.stats
        if scale == (old.low, old.width, old.slack, old.guessed):
            return
        if self._audit is not None:
            self._audit.stats = history.rescaled(self._audit.stats, *scale)
        self._replace_counts(history.rescaled(old, *scale))
        self._agent().widened(old)

    def _new_audit(self) -> Audit | None:
        stats = self.stats
        if self.problem.stationary is not None or stats.horizon == 1 or not stats.pooled:
            return None
        scale = stats.low, stats.width, stats.slack, stats.guessed
        return Audit(new_counts(self.problem, False, scale, self._agent().reads_by_pair))

    def _check_pooling(self, audit: Audit, transition: tuple[Any, ...], done: bool) -> None:
        while not audit.record(audit.stats, *transition):
            audit.stats = with_room(audit.stats)
        if done and audit.objects(self.n_steps, self.n_episodes):
            audit.stats.totals[:] = self.stats.totals
            audit.stats.forbidden[:] = self.stats.forbidden
            audit.stats.found[MASKED] = self.stats.found[MASKED]
            self._audit = None
            self._replace_counts(audit.stats)


def _clock_error(observation: int, next_observation: int) -> ValueError:
    return ValueError(
        f"observation {next_observation} is not one step after {observation}: if they are not "
        "step * S + state, as under a wrapper that skips or recodes them, pass clocked=False"
    )

"""The loops that run an agent in an env: step by step on an env or a VecEnv, or fused."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np

from ots_agents.engine.counts import EPISODES, STEPS, has_room, with_room
from ots_agents.shell.problem import is_vec_env
from ots_gym import TabularEnv

if TYPE_CHECKING:
    from ots_agents.shell.agent import Agent

_CHUNK_SECONDS = 0.03  # how long Ctrl-C and the progress bar may have to wait


class EnvDriver:
    """Drives one Gymnasium env.

    Attributes
    ----------
    observations : list or None
        The number of the observation that each env shows; None until the next reset.
    seed : int or None
        For the next reset.
    """

    n_envs = 1

    def __init__(self, env: Any, seed: int | None) -> None:
        self.env, self.seed = env, seed
        self.observations: list[int] | None = None
        self.vec_env: Any = None  # the same env as SB3 sees it, once something has asked for that
        self.last_step: tuple[Any, ...] = ()
        self._reset_marker: Any = None
        self._chunk = 1

    def resume(self, agent: "Agent", env: Any) -> None:
        """Go on from where the last call stopped if that is possible, and otherwise reset."""
        if self.observations is None or self.was_disturbed(agent):
            agent._abandon_episodes()
            self.observations = self._reset(agent, env)
            self.seed = None
            self.mark()

    def mark(self) -> None:
        """Note the env's state for `was_disturbed`. A VecEnv makes new infos at each reset."""
        if self.vec_env is not None:
            self._reset_marker = self.vec_env.unwrapped.reset_infos[0]

    def was_disturbed(self, agent: "Agent") -> bool:
        """Return whether someone else has used the env since `mark`."""
        if isinstance(self.env, TabularEnv) and self.observations != [self.env.observation]:
            return True
        vec_env = self.vec_env
        return vec_env is not None and vec_env.unwrapped.reset_infos[0] is not self._reset_marker

    def step(self, agent: "Agent", env: Any) -> None:
        """Take one step in `env`, which is the driver's own or a Monitor around it."""
        cursor, observations = agent._cursors[0], self.observations
        assert observations is not None
        action = agent._actions.decode_one(number := agent._act(cursor, observations[0]))
        observation, reward, terminated, truncated, info = env.step(action)
        terminated, reward, last = bool(terminated), float(reward), observation
        observations[0] = agent._observations.encode_one(observation)
        over = agent._observe(cursor, number, reward, observations[0], terminated, bool(truncated))
        if done := terminated or truncated or (over and not agent._bandit_only):
            observation, _ = env.reset()
            observations[0] = agent._observations.encode_one(observation)
        self.last_step = number, reward, done, terminated, last, info

    def step_locals(self, agent: "Agent") -> dict[str, Any]:
        """Return the last step as an SB3 callback expects it."""
        action, reward, done, terminated, last, info = self.last_step
        info = {**info, "TimeLimit.truncated": bool(done and not terminated)}
        if done:
            info["terminal_observation"] = last
        return {
            "actions": agent._actions.decode(np.array([action])),
            "new_obs": agent._observations.decode(np.array(self.observations)),
            "rewards": np.array([reward], np.float32),
            "dones": np.array([done]),
            "infos": [info],
        }

    def can_fuse(self, agent: "Agent") -> bool:
        """Return whether the fused loop would do exactly what `step` does, unseen by anyone."""
        env, problem = self.env, agent._problem
        return (
            type(env) is TabularEnv
            and vars(env).keys().isdisjoint(("step", "reset"))
            and problem.clocked
            and (problem.horizon, problem.n_states)
            == (env.structure.horizon, env.structure.n_states)
            and agent._audit is None
            # Under a declared range, the stored scale must be what catches a stray reward.
            and (not problem.strict_range or agent.stats.width == np.ptp(problem.reward_range))
        )

    def run_fused(self, agent: "Agent", n_steps: int, last_episode: int) -> None:
        """Run one chunk of the fused loop, and leave everything as `step` would."""
        cursor, env, totals = agent._cursors[0], self.env, agent.stats.totals
        agent._locate(cursor, env.observation)
        if not has_room(agent.stats, cursor.step):
            agent.stats = with_room(agent.stats)
        fresh, first = cursor.step == 0 or not cursor.planned, int(totals[STEPS])
        last_step, start = first + min(n_steps, self._chunk), time.perf_counter()
        step, state, action, reward, next_state, terminated = agent._program.run_fused(
            cursor.lane, env.simulator, fresh, last_step, last_episode
        )
        rate = (totals[STEPS] - first) / (time.perf_counter() - start + 1e-9)
        self._chunk = int(min(8 * self._chunk, 1 + rate * _CHUNK_SECONDS))
        cursor.planned = True
        if step >= 0:
            cursor.step, cursor.state = step, state
            agent._observe(cursor, action, reward, next_state, terminated, False)
            if terminated:
                env.reset()
        self.observations = [env.observation]
        agent._locate(cursor, self.observations[0])

    def _reset(self, agent: "Agent", env: Any) -> list[int]:
        return [agent._observations.encode_one(env.reset(seed=self.seed)[0])]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"vec_env": None, "last_step": ()}


class VecEnvDriver(EnvDriver):
    """Drives an SB3 VecEnv. Each sub-env follows a plan of its own; all share the counts."""

    def __init__(self, env: Any, seed: int | None) -> None:
        from stable_baselines3.common.vec_env import unwrap_vec_normalize

        super().__init__(env, seed)
        self.vec_env, self.n_envs = env, env.num_envs
        self.normalizer = unwrap_vec_normalize(env)

    def step(self, agent: "Agent", env: Any) -> None:
        """Take one step in every sub-env."""
        assert self.observations is not None
        cursors, codec = agent._cursors_for(self.n_envs), agent._observations
        numbers = list(map(agent._act, cursors, self.observations))
        actions = agent._actions.decode(np.array(numbers))
        per_env = isinstance(actions, tuple | dict)  # a VecEnv indexes its actions by sub-env
        new_obs, rewards, dones, infos = env.step(
            list(map(agent._actions.decode_one, numbers)) if per_env else actions
        )
        paid = (self.normalizer.get_original_reward() if self.normalizer else rewards).tolist()
        self.observations = codec.encode_all(new_obs)
        for i, (cursor, done, info) in enumerate(zip(cursors, dones.tolist(), infos, strict=True)):
            reached = (
                codec.encode_one(info["terminal_observation"]) if done else self.observations[i]
            )
            truncated = done and bool(info.get("TimeLimit.truncated"))
            terminated = done and not truncated
            over = agent._observe(cursor, numbers[i], paid[i], reached, terminated, truncated)
            if over and not done and not agent._bandit_only:  # the agent's horizon is the shorter
                info.update({"terminal_observation": codec.decode_one(reached)})
                info["TimeLimit.truncated"] = dones[i] = True
                self.observations[i] = codec.encode_one(env.env_method("reset", indices=i)[0][0])
                new_obs = codec.decode(np.array(self.observations))
        self.last_step = actions, new_obs, rewards, dones, infos

    def step_locals(self, agent: "Agent") -> dict[str, Any]:
        """Return the last step as an SB3 callback expects it."""
        names = "actions", "new_obs", "rewards", "dones", "infos"
        return dict(zip(names, self.last_step, strict=True))

    def _reset(self, agent: "Agent", env: Any) -> list[int]:
        if self.seed is not None:
            env.seed(self.seed)
        return agent._observations.encode_all(env.reset())


def new_driver(env: Any, seed: int | None) -> EnvDriver:
    """Return the driver for an env or a VecEnv."""
    return (VecEnvDriver if is_vec_env(env) else EnvDriver)(env, seed)


def train(
    agent: "Agent", driver: EnvDriver, n_steps: int, n_episodes: int, watcher: Any, bar: Any
) -> None:
    """Learn until either budget is spent. `watcher` is told of every step, `bar` now and then."""
    last_step = agent.num_timesteps + n_steps
    last_episode = agent.stats.totals.item(EPISODES) + n_episodes
    env = driver.env if watcher is None else watcher.env
    fused = watcher is None and driver.can_fuse(agent)
    try:
        driver.resume(agent, env)
        while (steps := agent.num_timesteps) < last_step:
            if agent.stats.totals.item(EPISODES) >= last_episode:
                break
            if fused:
                driver.run_fused(agent, last_step - steps, last_episode)
            else:
                driver.step(agent, env)
            if bar is not None:
                bar.update(agent.num_timesteps - steps)
            if watcher is not None and not watcher.on_step():
                break
    except BaseException:
        driver.observations = None  # the env may be a step ahead of the agent
        raise
    finally:
        if watcher is None:
            driver.mark()

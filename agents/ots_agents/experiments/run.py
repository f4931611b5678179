"""One run: an agent on an env under a seed, measured at checkpoints."""

import contextlib
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from ots_agents.api.agent import Agent
from ots_agents.experiments.entries import AgentEntry, EnvEntry

_STRETCH_SECONDS = 0.1  # about how long a run takes to notice that it is cancelled


@dataclass(frozen=True)
class Job:
    """What to run."""

    env: EnvEntry
    agent: AgentEntry
    seed: int
    checkpoints: tuple[int, ...]


@dataclass
class Signal:
    """Tells runs on threads, which Ctrl-C does not reach, to give up."""

    cancelled: bool = False

    def check(self) -> None:
        """Raise an error if the run should give up."""
        if self.cancelled:
            raise InterruptedError("the comparison was cancelled")


def attempt(job: Job, signal: Signal) -> dict[str, Any]:
    """Return a run's measurements, or its "error" and "traceback"."""
    threads = contextlib.nullcontext() if job.agent.is_ours else _one_torch_thread()
    try:
        with threads, contextlib.closing(job.env.build(job.seed)) as env:
            return _measure(job, env, signal)
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}


class _Finished(BaseException):
    """Stops a `learn` at the last episode. An `except Exception` in it lets this through."""


class _Recorder(gym.Wrapper):
    """Notes the env's totals at each checkpoint."""

    passes_everything_on = True

    def __init__(self, env: gym.Env, checkpoints: tuple[int, ...], signal: Signal) -> None:
        super().__init__(env)
        self.checkpoints, self._signal = checkpoints, signal
        self.totals: list[tuple[float, float]] = []
        self.n_episodes, self._under_way = 0, False

    def note(self) -> None:
        read = self.env.get_wrapper_attr
        self.totals.append((read("cumulative_regret"), read("cumulative_reward")))

    def reset(self, **arguments: Any) -> Any:
        if self._under_way:
            self._end_episode()
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        self._signal.check()
        result, self._under_way = self.env.step(action), True
        if result[2] or result[3]:
            self._end_episode()
        return result

    def _end_episode(self) -> None:
        self.n_episodes, self._under_way = self.n_episodes + 1, False
        if self.n_episodes == self.checkpoints[len(self.totals)]:
            self.note()
        if self.n_episodes == self.checkpoints[-1]:
            raise _Finished


def _measure(job: Job, env: gym.Env, signal: Signal) -> dict[str, Any]:
    mdp, recorder = env.get_wrapper_attr("mdp"), _Recorder(env, job.checkpoints, signal)
    env.reset(seed=job.seed)
    start = time.thread_time()
    with contextlib.suppress(_Finished):
        agent = job.agent.build(recorder, job.seed, job.checkpoints[-1])
        if isinstance(agent, Agent) and agent.env is recorder and type(agent).learn is Agent.learn:
            agent.set_env(env)  # it can stop at a checkpoint by itself, so it may fuse its loop
            agent.learn_episodes(done := 1)
            start = time.thread_time()  # leaves compiling out
            for checkpoint in job.checkpoints:
                while done < checkpoint:
                    signal.check()
                    pace = done / (time.thread_time() - start + 1e-3)
                    stretch = min(checkpoint - done, done, 1 + int(pace * _STRETCH_SECONDS))
                    agent.learn_episodes(stretch)
                    done += stretch
                recorder.note()
        else:
            _run_to_the_end(agent, recorder, job.seed, mdp.horizon)
    regret, reward = np.transpose(recorder.totals)
    return {
        "episode": list(job.checkpoints),
        "regret": regret.tolist(),
        "mean_return": (reward / job.checkpoints).tolist(),
        "seconds": time.thread_time() - start,
        "optimal_return": float(mdp.initial @ mdp.solve().v[0]),
        "lai_robbins": _lai_robbins(env.unwrapped),
    }


def _run_to_the_end(agent: Any, env: _Recorder, seed: int, horizon: int) -> None:
    if hasattr(agent, "learn"):
        while True:
            before = env.n_episodes
            agent.learn((env.checkpoints[-1] - before) * horizon)
            if env.n_episodes == before:
                raise RuntimeError("the agent's learn() played no episode in the env it was given")
    if not (hasattr(agent, "act") and hasattr(agent, "observe")):
        raise TypeError(f"{agent!r} has neither learn(), nor act() and observe()")
    observation, _ = env.reset(seed=seed)
    while True:
        action = agent.act(observation)
        next_observation, reward, terminated, truncated, _ = env.step(action)
        agent.observe(observation, action, reward, next_observation, terminated, truncated)
        observation = env.reset()[0] if terminated or truncated else next_observation


def _lai_robbins(env: Any) -> float | None:
    """Return C in the asymptotic lower bound C ln t on a noisy bandit's regret."""
    if not getattr(env, "is_bandit", False) or env.reward_noise == "none":
        return None
    best = env.mdp.rewards.max()
    means = env.mdp.rewards[env.mdp.rewards < best]
    if env.reward_noise == "gaussian":
        divergences = (best - means) ** 2 / (2 * env.structure.noise_scale**2)
    else:
        from scipy.special import rel_entr

        divergences = rel_entr(means, best) + rel_entr(1 - means, 1 - best)
    return float(np.sum((best - means) / divergences.clip(1e-300)))


@contextlib.contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Make torch round alike whatever the number of workers."""
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as stack:
        if torch is not None:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield

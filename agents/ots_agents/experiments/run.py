"""One run: an agent on an env under a seed, measured at checkpoints."""

import contextlib
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ots_agents.experiments import adapters
from ots_agents.experiments.budget import Budget
from ots_agents.experiments.entries import AgentEntry, EnvEntry
from ots_agents.experiments.recorder import Finished, Recorder, Signal


@dataclass(frozen=True)
class Job:
    """What to run."""

    env: EnvEntry
    agent: AgentEntry
    seed: int
    budget: Budget


def attempt(job: Job, signal: Signal) -> dict[str, Any]:
    """Return a run's measurements, or its "error" and "traceback"."""
    threads = contextlib.nullcontext() if job.agent.is_ours else _one_torch_thread()
    try:
        with threads, contextlib.closing(job.env.build(job.seed)) as env:
            return _measure(job, Recorder(env, job.budget, signal))
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}


def _measure(job: Job, env: Recorder) -> dict[str, Any]:
    env.reset(seed=job.seed)
    env.action_space.seed(job.seed)
    with contextlib.suppress(Finished):
        agent = adapters.make(job.agent.maker, job.agent.arguments, env, job.seed)
        adapters.play(agent, env, job.seed)
    return env.measurements()


@contextlib.contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Make torch round alike whatever the number of workers."""
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as stack:
        if torch is not None:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield

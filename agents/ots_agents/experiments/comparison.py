"""`compare`: every agent on every env under every seed."""

import contextlib
import itertools
import os
import warnings
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.envs.registration import load_env_creator

from ots_agents.experiments.entries import AgentEntry, EnvEntry, agent_entries, brief, env_entries
from ots_agents.experiments.results import Results
from ots_agents.experiments.run import Job
from ots_agents.experiments.store import Record, Store
from ots_agents.experiments.workers import run_all
from ots_agents.fingerprint import fingerprint, library_fingerprint
from ots_gym import checks

_N_CHECKPOINTS = 40  # evenly spaced, and as many again for a logarithmic axis
_MAX_RUNS = 10**6
_MAX_EPISODES = 10**15  # float64 counts them exactly


def compare(
    envs: Any,
    agents: Any,
    *,
    n_episodes: float,
    seeds: float | Iterable[int],
    checkpoints: float | Iterable[int] | None = None,
    n_jobs: int = -1,
    out: str | os.PathLike[str] | None = None,
    progress_bar: bool = True,
) -> Results:
    """Measure the exact regret of agents.

    Parameters
    ----------
    envs : one, a list, or a dict from labels
        An id, a `TabularMDP` or an `.npz` file, alone or as `(env, keywords)`.
    agents : one, a list, or a dict from labels
        A name, a class, an SB3 algorithm or `f(env, seed)`, alone or as `(agent, keywords)`.
        What `f` returns needs `learn`, or `act` and `observe`.
    seeds : a count, or the seeds
        A seed fixes the noise, the instance of a random family and the order of a bandit's arms.
    checkpoints : a count, or the episodes after which to record
    n_jobs : int
        As in joblib, whose active backend is used.
    out : a folder
        Stores each run as it finishes, and reuses those that are there.
    """
    episodes = _checkpoints(checkpoints, checks.whole_number("n_episodes", n_episodes))
    seeds, envs, agents = _seeds(seeds), env_entries(envs), agent_entries(agents)
    _check_run_count(len(envs) * len(agents) * len(seeds))
    for env in envs:
        env.build(seeds[0]).close()  # a mistake in its arguments should not wait for a worker
    jobs = [Job(env, agent, seed, episodes) for env in envs for agent in agents for seed in seeds]
    runs = [_describe(job) for job in jobs]
    outcomes: list[Record | None] = [None] * len(jobs)
    store = None if out is None else Store(Path(out).expanduser())
    if store is not None:
        _add_keys(runs, jobs)
        store.begin(runs)
        outcomes = [store.measurements(run, episodes) for run in runs]
    pending = {number: job for number, job in enumerate(jobs) if outcomes[number] is None}
    with contextlib.closing(run_all(pending, n_jobs, progress_bar)) as finished:
        for number, outcome in finished:
            outcomes[number] = outcome
            if store is not None and "error" not in outcome:
                store.save(runs[number], outcome)
    return _results([run | (outcome or {}) for run, outcome in zip(runs, outcomes, strict=True)])


def _results(runs: list[Record]) -> Results:
    failures = [run for run in runs if "error" in run]
    if failures:
        first = failures[0]
        message = (
            f"{len(failures)} of {len(runs)} runs failed. The first was {first['agent']} on "
            f"{first['env']}, seed {first['seed']}: {first['error']}"
        )
        if len(failures) == len(runs):
            raise ValueError(message) from RuntimeError(first["traceback"])
        warnings.warn(message, stacklevel=3)
    return Results([run for run in runs if "error" not in run], failures)


def _describe(job: Job) -> Record:
    return {
        "env": job.env.label,
        "agent": job.agent.label,
        "seed": job.seed,
        "env_arguments": {name: brief(value) for name, value in job.env.arguments.items()},
        "agent_arguments": {name: brief(value) for name, value in job.agent.arguments.items()},
        "agent_settings": {name: brief(value) for name, value in job.agent.settings.items()},
    }


def _add_keys(runs: list[Record], jobs: list[Job]) -> None:
    """Name each run by a hash of all that decides its outcome."""
    envs, agents = (
        {job.env.label: job.env for job in jobs},
        {job.agent.label: job.agent for job in jobs},
    )
    env_keys = {label: _env_key(env, jobs[0].checkpoints) for label, env in envs.items()}
    agent_keys = {label: _agent_key(agent) for label, agent in agents.items()}
    for run in runs:
        run["env_key"], run["agent_key"] = env_keys[run["env"]], agent_keys[run["agent"]]
        run["key"] = fingerprint([run["env_key"], run["agent_key"], run["seed"]])


def _env_key(env: EnvEntry, checkpoints: tuple[int, ...]) -> str:
    spec, builder = env.spec, env.spec.entry_point
    code = load_env_creator(builder) if isinstance(builder, str) else builder
    arguments = sorted((spec.kwargs | env.arguments).items())
    wrappers = [(load_env_creator(w.entry_point), w.kwargs) for w in spec.additional_wrappers]
    return fingerprint([code, arguments, spec.max_episode_steps, wrappers, checkpoints])


def _agent_key(agent: AgentEntry) -> str:
    return fingerprint([agent.maker, sorted(agent.settings.items()), library_fingerprint()])


def _seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, Real | str):
        seeds = range(checks.whole_number("seeds", seeds))
    seeds = list(itertools.islice(seeds, _MAX_RUNS + 1))
    _check_run_count(len(seeds))
    seeds = [checks.whole_number("each seed", seed, least=0) for seed in seeds]
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be a count, or one or more distinct seeds, got {seeds}")
    return seeds


def _check_run_count(n_runs: int) -> None:
    if n_runs > _MAX_RUNS:
        raise ValueError(f"envs x agents x seeds is over the limit of {_MAX_RUNS:,} runs")


def _checkpoints(checkpoints: Any, n_episodes: int) -> tuple[int, ...]:
    if n_episodes > _MAX_EPISODES:
        raise ValueError(f"the number of episodes is over the limit of {_MAX_EPISODES:.0e}")
    if checkpoints is None:
        even = np.linspace(0, n_episodes, _N_CHECKPOINTS + 1)
        checkpoints = np.append(even, np.geomspace(1, n_episodes, _N_CHECKPOINTS)).round().clip(1)
    elif isinstance(checkpoints, Real | str):
        count = min(checks.whole_number("checkpoints", checkpoints), n_episodes)
        checks.table_size("checkpoints", count)
        checkpoints = np.linspace(0, n_episodes, count + 1)[1:].round()
    episodes = {checks.whole_number("each checkpoint", episode) for episode in checkpoints}
    if max(episodes, default=0) > n_episodes:
        raise ValueError(f"checkpoint {max(episodes)} is past n_episodes={n_episodes}")
    return tuple(sorted(episodes | {n_episodes}))

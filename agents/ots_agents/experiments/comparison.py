"""`compare`: every agent on every env under every seed."""

import contextlib
import itertools
import os
import warnings
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import load_env_creator

from ots_agents.experiments.budget import Budget
from ots_agents.experiments.entries import AgentEntry, EnvEntry, agent_entries, brief, env_entries
from ots_agents.experiments.regret import longest_episode, regret_source
from ots_agents.experiments.results import Results
from ots_agents.experiments.run import Job
from ots_agents.experiments.store import Record, Store
from ots_agents.experiments.workers import run_all
from ots_agents.fingerprint import fingerprint, library_fingerprint
from ots_gym import checks

_MAX_RUNS = 10**6


def compare(
    envs: Any,
    agents: Any,
    *,
    n_episodes: float | None = None,
    n_steps: float | None = None,
    seeds: float | Iterable[int],
    checkpoints: float | Iterable[int] | None = None,
    n_jobs: int = -1,
    out: str | os.PathLike[str] | None = None,
    progress_bar: bool = True,
) -> Results:
    """Train every agent on every env under every seed, and measure how well it did meanwhile.

    Each run reports its mean return. It also reports its regret, the expected reward lost against
    an optimal policy, where the env's model is known: in the `OTS/` envs, a `TabularMDP`, and
    toy-text envs such as FrozenLake.

    Parameters
    ----------
    envs : one env, a list, or a dict from labels to envs
        Each is a Gymnasium id, a `TabularMDP`, an `.npz` file, or a function `f(seed)` that
        returns an env or a `TabularMDP`. Write `(env, keywords)` to give it arguments.
    agents : one agent, a list, or a dict from labels to agents
        Each is a name, a class of ours or of Stable-Baselines3, or a function `f(env, seed)`
        that returns an object with `learn`, or with `act` and `observe`. Write
        `(agent, keywords)` to give it settings.
    n_episodes, n_steps : int
        The length of each run. Give exactly one of them.
    seeds : int or list of int
        How many seeds, or which. A seed fixes the noise, the instance of a random family and the
        order of a bandit's arms, alike for every agent.
    checkpoints : int or list of int
        How many times to measure a run, or after which episodes or steps. By default about 80.
    n_jobs : int
        How many runs go at once, as in joblib, whose active backend is used. -1 is every core.
    out : path
        A folder that stores each run as it finishes. Runs that are already there are reused.
    progress_bar : bool
        Whether to show the count of finished runs.

    Returns
    -------
    Results
        The table, the plots and the measurements.

    Examples
    --------
    >>> from ots_agents import compare
    >>> results = compare("RiverSwim", "OTSMDP", n_steps=1000, seeds=3, progress_bar=False)
    >>> results.summary()[["agent", "seeds"]].values.tolist()
    [['OTSMDP', 3]]
    """
    budget = Budget.of(n_episodes, n_steps, checkpoints)
    seeds, envs, agents = checked_seeds(seeds), env_entries(envs), agent_entries(agents)
    _check_run_count(len(envs) * len(agents) * len(seeds))
    for env in envs:
        _check_env(env, seeds[0], budget)
    jobs = [Job(env, agent, seed, budget) for env in envs for agent in agents for seed in seeds]
    runs = [_describe(job) for job in jobs]
    outcomes: list[Record | None] = [None] * len(jobs)
    store = None if out is None else Store(Path(out).expanduser())
    if store is not None:
        _add_keys(runs, jobs)
        store.begin(runs)
        outcomes = [store.measurements(run, budget) for run in runs]
    pending = {number: job for number, job in enumerate(jobs) if outcomes[number] is None}
    with contextlib.closing(run_all(pending, n_jobs, progress_bar)) as finished:
        for number, outcome in finished:
            outcomes[number] = outcome
            if store is not None and "error" not in outcome:
                store.save(runs[number], outcome)
    return _results([run | (outcome or {}) for run, outcome in zip(runs, outcomes, strict=True)])


def _check_env(entry: EnvEntry, seed: int, budget: Budget) -> None:
    """Make the env once, so that a mistake does not wait for a worker."""
    with contextlib.closing(entry.build(seed)) as env:
        if budget.unit == "step" or longest_episode(env) is not None:
            return
        if regret_source(env) is not None:
            raise ValueError(f"{entry.label} never ends an episode: pass n_steps=, not n_episodes=")
        if hasattr(env.unwrapped, "P"):  # toy text, in which a poor policy can walk for ever
            raise ValueError(
                f"{entry.label} has no time limit: give it the keyword horizon=, the most steps "
                "in an episode, or pass n_steps= instead of n_episodes="
            )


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
        "env_name": job.env.name,
        "agent_name": job.agent.name,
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
    env_keys = {label: env_key(env, jobs[0].budget) for label, env in envs.items()}
    agent_keys = {label: agent_key(agent) for label, agent in agents.items()}
    for run in runs:
        run["env_key"], run["agent_key"] = env_keys[run["env"]], agent_keys[run["agent"]]
        run["key"] = fingerprint([run["env_key"], run["agent_key"], run["seed"]])


def env_key(env: EnvEntry, budget: Budget) -> str:
    """Return a hash of all that an env and a budget bring to a run."""
    spec, builder = env.spec, env.spec.entry_point
    code = load_env_creator(builder) if isinstance(builder, str) else builder
    arguments = sorted((spec.kwargs | env.arguments).items())
    wrappers = [(load_env_creator(w.entry_point), w.kwargs) for w in spec.additional_wrappers]
    return fingerprint([code, arguments, spec.max_episode_steps, wrappers, budget])


def agent_key(agent: AgentEntry) -> str:
    """Return a hash of all that an agent brings to a run."""
    return fingerprint([agent.maker, sorted(agent.settings.items()), library_fingerprint()])


def checked_seeds(seeds: Any) -> list[int]:
    """Return the seeds that a count or a list stands for."""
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

"""`tune`: a search for an agent's best settings, judged afterwards on seeds that it never saw."""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
lazy import optuna
lazy from tqdm import tqdm

from ots_agents.experiments.budget import Budget
from ots_agents.experiments.comparison import agent_key, checked_seeds, compare, env_key
from ots_agents.experiments.entries import AgentEntry, agent_entries, env_entries
from ots_agents.experiments.results import Results
from ots_agents.fingerprint import fingerprint
from ots_gym import checks
lazy from ots_agents.experiments.search_spaces import default_settings, search_space

_STAGES = 4  # a trial runs a quarter of the seeds at a time, and may be pruned after each
_UNPRUNED = 4  # trials at the start, which set the standard


class Tuning(NamedTuple):
    """What `tune` found.

    Attributes
    ----------
    best_params : dict
        The best settings in the search space.
    study : optuna.Study
        Every trial. Its best value flatters the winner, which was chosen for it.
    results : Results
        The winner, run again on as many fresh seeds. Report these.
    """

    best_params: dict[str, Any]
    study: Any
    results: Results


def tune(
    envs: Any,
    agent: Any,
    space: Mapping[str, Any] | None = None,
    *,
    n_episodes: float | None = None,
    n_steps: float | None = None,
    seeds: float | Iterable[int] = 10,
    n_trials: int = 30,
    seed: int = 0,
    n_jobs: int = -1,
    out: str | os.PathLike[str] | None = None,
    progress_bar: bool = True,
) -> Tuning:
    """Search for the settings with the least mean regret, or else the highest mean return.

    Over several envs, each counts in proportion to what the agent's defaults get there. The first
    trial has the defaults, if the space holds them. A trial stops early if it is worse than the
    median on the seeds so far. It needs the `tune` extra.

    Parameters
    ----------
    envs, agent, n_episodes, n_steps, seeds, n_jobs
        As in `compare`, with one agent. Settings given as `(agent, keywords)` stay fixed.
    space : dict
        For each setting, an Optuna distribution, a range `(low, high)` or a list of choices. By
        default each number ranges from a tenth of its default to ten times that.
    n_trials : int
        In all, with those that are resumed.
    seed : int
        Fixes the search.
    out : path
        A folder that stores each trial. The same call, or one with more trials, goes on from there.
    progress_bar : bool
        Whether to show the count of trials.

    Returns
    -------
    Tuning

    Examples
    --------
    >>> from ots_agents import tune
    >>> found = tune("Bandit5", "OTS", n_episodes=500, seeds=4, n_trials=5, progress_bar=False)
    >>> list(found.best_params), sorted(set(found.results.frame.seed))
    (['scale'], [4, 5, 6, 7])
    """
    entry, *others = agent_entries(agent)
    if others:
        raise ValueError("tune takes one agent at a time")
    ranges, seeds = search_space(entry, space), checked_seeds(seeds)
    n_trials = checks.whole_number("n_trials", n_trials) if ranges else 1
    seed, budget = checks.whole_number("seed", seed, least=0), Budget.of(n_episodes, n_steps, 1)
    run = functools.partial(
        compare, envs, n_episodes=n_episodes, n_steps=n_steps, n_jobs=n_jobs, progress_bar=False
    )
    env_keys = [env_key(env, budget) for env in env_entries(envs)]
    name = fingerprint([env_keys, agent_key(entry), repr(ranges), seeds, seed])
    judge = _Judge(run, entry, seeds, weighs_envs=len(env_keys) > 1)
    with _quietly():
        study = _open_study(name, out)
        _search(study, judge, ranges, n_trials, seed, progress_bar)
    fresh = range(max(seeds) + 1, max(seeds) + 1 + len(seeds))
    winner = entry.maker, entry.arguments | study.best_params
    return Tuning(study.best_params, study, run(winner, seeds=fresh, out=out))


class _Judge:
    """Scores settings on more and more of the seeds. Lower is better."""

    def __init__(
        self, run: Callable[..., Results], agent: AgentEntry, seeds: list[int], weighs_envs: bool
    ) -> None:
        self.run, self.agent, self.seeds, self.weighs_envs = run, agent, seeds, weighs_envs

    def scores(self, settings: dict[str, Any]) -> Iterator[float]:
        """Yield the score so far, after each stage."""
        losses = []
        for stage in np.array_split(self.seeds, min(_STAGES, len(self.seeds))):
            losses.append(self._losses(settings, stage.tolist()))
            yield float(np.mean(np.hstack(losses) / self._units))

    @functools.cached_property
    def _units(self) -> Any:
        if not self.weighs_envs:
            return 1.0
        sizes = np.abs(self._losses({}, self.seeds).mean(axis=1, keepdims=True))
        return np.where(sizes > 0, sizes, 1.0)

    def _losses(self, settings: dict[str, Any], seeds: list[int]) -> np.ndarray:
        """Return each run's regret, or minus its mean return: [env, seed]."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\d+ of \d+ runs failed")
            agent = self.agent.maker, self.agent.arguments | settings
            results = self.run(agent, seeds=seeds, checkpoints=1)
        for failure in results.failures[:1]:
            raise ValueError(f"on {failure['env']}, seed {failure['seed']}: {failure['error']}")
        losses = [run["regret"] or [-run["mean_return"][-1]] for run in results.runs]
        return np.reshape(losses, (-1, len(seeds)))


def _open_study(name: str, out: Any) -> Any:
    storage = None
    if out is not None:
        (folder := Path(out).expanduser()).mkdir(parents=True, exist_ok=True)
        storage = f"sqlite:///{quote(str(folder.resolve() / 'tuning.db'))}"
    pruner = optuna.pruners.MedianPruner(n_startup_trials=_UNPRUNED)
    return optuna.create_study(storage=storage, study_name=name, pruner=pruner, load_if_exists=True)


def _search(
    study: Any, judge: _Judge, ranges: dict[str, Any], n_trials: int, seed: int, progress_bar: bool
) -> None:
    states = optuna.trial.TrialState
    n_done = sum(trial.state.is_finished() for trial in study.trials)
    error = None
    for number in tqdm(range(n_done, n_trials), unit="trial", disable=not progress_bar):
        if number == 0:
            usual = default_settings(judge.agent)
            study.enqueue_trial({k: usual[k] for k in ranges if _holds(ranges[k], usual.get(k))})
        # A sampler for each trial makes a resumed search the same as an unbroken one.
        state = np.random.SeedSequence([seed, number]).generate_state(1).item()
        study.sampler = optuna.samplers.TPESampler(seed=state, constant_liar=False)
        trial = study.ask(ranges)
        try:
            score = _score(trial, judge)
        except (ValueError, TypeError) as caught:  # settings that the agent refuses, or fails with
            trial.set_user_attr("error", str(error := caught))
            study.tell(trial, state=states.FAIL)
        else:
            study.tell(trial, score, states.PRUNED if score is None else states.COMPLETE)
    if not study.get_trials(states=[states.COMPLETE]):
        causes = (trial.user_attrs.get("error") for trial in study.trials)
        raise ValueError(f"every trial failed: {next(filter(None, causes))}") from error


def _score(trial: Any, judge: _Judge) -> float | None:
    """Return a trial's score, or None if it is pruned."""
    score = None
    for stage, score in enumerate(judge.scores(trial.params)):
        trial.report(score, stage)
        if stage + 1 < min(_STAGES, len(judge.seeds)) and trial.should_prune():
            return None
    return score


def _holds(distribution: Any, value: Any) -> bool:
    if hasattr(distribution, "choices"):
        return value is not None and value in distribution.choices
    return isinstance(value, int | float) and distribution.low <= value <= distribution.high


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)

"""Spreads runs over joblib's workers, which run the caller's code and not an older import of it."""

import contextlib
import functools
import itertools
import pickle
import uuid
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

from gymnasium.envs.registration import load_env_creator
lazy from joblib import Parallel, delayed, parallel
lazy from tqdm import tqdm

from ots_agents import by_value
from ots_agents.experiments.recorder import OutOfPatience, Signal
from ots_agents.experiments.run import Job, attempt
from ots_agents.fingerprint import Digest, library_fingerprint

Outcome = tuple[int, dict[str, Any]]  # a job's number, and what `attempt` returned
_SHORT_RUN = 0.004  # seconds of learning, below which threads mostly wait for the GIL


def run_all(jobs: dict[int, Job], n_jobs: int, progress_bar: bool) -> Generator[Outcome]:
    """Yield outcomes as they come. Closing the generator stops the runs that are under way."""
    signal, hidden = Signal(), not (progress_bar and jobs)
    try:
        yield from tqdm(
            _outcomes(jobs, n_jobs, signal), total=len(jobs), unit="run", disable=hidden
        )
    finally:
        signal.cancelled = True


def _outcomes(jobs: dict[int, Job], n_jobs: int, signal: Signal) -> Iterator[Outcome]:
    # The fused loop releases the GIL, and threads need no start-up.
    fused = all(job.env.is_ours and job.agent.is_ours for job in jobs.values())
    prefer = "threads" if fused else "processes"
    backend, _ = parallel.get_active_backend(prefer=prefer)
    n_workers = backend.effective_n_jobs(n_jobs)
    here = n_workers == 1 or getattr(backend, "uses_threads", False)
    kept: list[int] = []  # jobs that cannot leave this process
    by_cell = itertools.groupby(jobs, lambda n: (id(jobs[n].env), id(jobs[n].agent)))
    groups = [list(group) for _, group in by_cell]
    if fused and here and n_workers > 1:
        for numbers in groups:
            yield from _while_short(jobs, numbers)

    def calls() -> Iterator[Any]:
        library = None if here or not jobs else library_fingerprint()
        for numbers in filter(None, groups):
            if packed := _packed(jobs[numbers[0]], here):
                for number in numbers:
                    yield delayed(_run_copy)(number, packed, jobs[number].seed, library, signal)
            elif here:
                yield from (delayed(_run)(number, jobs[number], signal) for number in numbers)
            else:
                kept.extend(numbers)

    if backend.supports_return_generator:
        yield from Parallel(n_jobs, prefer=prefer, return_as="generator_unordered")(calls())
    else:  # small batches, so that a kill loses little
        with Parallel(n_jobs) as pool:
            waiting = calls()
            while batch := list(itertools.islice(waiting, 4 * n_workers)):
                yield from pool(batch)
    yield from (_run(number, jobs[number], signal) for number in kept)


def _while_short(jobs: dict[int, Job], numbers: list[int]) -> Iterator[Outcome]:
    """Run jobs on this thread and take them off the list, until one turns out to be long."""
    if by_value.is_users(jobs[numbers[0]].agent.maker):  # it must run once, and as a copy
        return
    with contextlib.suppress(OutOfPatience):
        while numbers:
            yield _run(numbers[-1], jobs[numbers[-1]], Signal(patience=_SHORT_RUN))
            numbers.pop()


def _packed(job: Job, here: bool) -> bytes | None:
    """Return a job with its code, or None if the original should run."""
    spec: Any = job.env.spec
    if isinstance(spec.entry_point, str) and not job.env.is_ours:
        spec = replace(spec, entry_point=load_env_creator(spec.entry_point))
    if any(by_value.is_users(load_env_creator(w.entry_point)) for w in spec.additional_wrappers):
        return None  # Gymnasium imports these by name
    job = replace(job, env=replace(job.env, spec=spec))
    try:
        wanted = Digest([job.agent, spec]).may_be_stale if here else not Digest(job).reads_process
        return by_value.dumps((job, uuid.uuid4())) if wanted else None
    except Exception:  # an object's own pickling may raise anything
        return None


@functools.lru_cache(maxsize=1)  # the seeds of one call share a copy, and what it compiles
def _unpacked(packed: bytes) -> Job:
    return pickle.loads(packed)[0]


def _run(number: int, job: Job, signal: Signal) -> Outcome:
    return number, attempt(job, signal)


def _run_copy(
    number: int, packed: bytes, seed: int, library: str | None, signal: Signal
) -> Outcome:
    if library and library != library_fingerprint():
        raise RuntimeError(
            "a worker has another version of ots-gym than its caller: install the same on both, "
            "and restart Python after editing it"
        )
    return _run(number, replace(_unpacked(packed), seed=seed), signal)

"""A folder of results: each run once, and a list for each comparison. See docs/formats.md."""

import contextlib
import functools
import importlib.metadata
import json
import platform
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ots_agents.experiments import records
from ots_agents.experiments.budget import Budget
from ots_agents.experiments.records import Damaged, Record, checkpoints, member
from ots_agents.files import replacing

VERSION = 2
_LIBRARIES = ("ots-gym", "gymnasium", "numpy", "numba", "scipy", "stable-baselines3", "torch")
_IDENTITY = ("key", "env_key", "agent_key", "seed")


class Store:
    """Files are only ever added, and each appears whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, runs: list[Record]) -> None:
        """List the runs of a new comparison, and warn if a label has changed its meaning."""
        earlier = next((listed for _, listed in self._comparisons()), [])
        if earlier == runs:
            return
        keys = {(run["env"], run["agent"], run["seed"]): run["key"] for run in earlier}
        for run in runs:
            if keys.get((run["env"], run["agent"], run["seed"]), run["key"]) != run["key"]:
                warnings.warn(
                    f"{self.folder} holds {run['agent']} on {run['env']} from settings, data or "
                    "code that differ or cannot be compared. It is run again; Results.load "
                    "shows the old runs too, marked as earlier.",
                    stacklevel=3,
                )
                break
        self._write(f"comparisons/{time.time_ns():020}.json", {"runs": runs})

    def save(self, run: Record, measurements: Record) -> None:
        """Store a finished run."""
        content = {"run": run, "versions": _versions(), "measurements": measurements}
        self._write(f"runs/{run['key']}.json", content)

    def measurements(self, run: Record, budget: Budget) -> Record | None:
        """Return what a run measured, if it is stored intact, and under this budget."""
        path = self._path(run)
        with _left_out_if_damaged(path):
            if path.exists():
                own, measured = _read_run(path)
                _check_identity(own, run, "the run that was asked for")
                member(measured, "budget", lambda unit: unit == budget.unit)
                member(measured, budget.unit, lambda stored: stored == list(budget.checkpoints))
                return measured
        return None

    def finished_runs(self) -> list[Record]:
        """Return every intact run, under the labels of the last comparison that listed it."""
        runs: dict[tuple[str, str, int], Record] = {}
        meanings: dict[tuple[str, ...], list[Any]] = {}
        first_on: dict[str, Record] = {}

        def label(text: str, meaning: Any, *scope: str) -> str:
            versions = meanings.setdefault((text, *scope), [])
            if meaning not in versions:
                versions.append(meaning)
            age = versions.index(meaning)
            return f"{text} (earlier {age})" if age else text

        for run in self._listed_runs():
            first = first_on.setdefault(run["env_key"], run)
            if _schedule(run) != _schedule(first):
                warnings.warn(
                    f"{self._path(run)} or {self._path(first)} is damaged: {run['budget']!r} "
                    "differs between them, so they are shown apart",
                    stacklevel=3,
                )
            env = label(run["env"], (run["env_key"], _schedule(run)))
            agent = label(run["agent"], run["agent_key"], env)
            kept = runs.setdefault((env, agent, run["seed"]), run | {"env": env, "agent": agent})
            with _left_out_if_damaged(self._path(run)):
                if kept["key"] != run["key"]:
                    raise Damaged(f"its 'seed' and labels are those of {self._path(kept)}")
        return list(runs.values())

    def _listed_runs(self) -> Iterator[Record]:
        """Yield runs as comparisons list them, newest first, then the rest as their files do."""
        unlisted: dict[str, tuple[Record, Record]] = {}
        for path in sorted(self.folder.glob("runs/[!.]*.json")):
            with _left_out_if_damaged(path):
                unlisted[path.stem] = _read_run(path)
        for path, comparison in self._comparisons():
            waiting = {
                run["key"]: unlisted[run["key"]] for run in comparison if run["key"] in unlisted
            }
            for run in (run for run in comparison if run["key"] in waiting):
                own, measured = waiting[run["key"]]
                with _left_out_if_damaged(path, "one of its 'runs'"):
                    _check_identity(run, own, str(self._path(run)))
                    unlisted.pop(run["key"], None)
                    yield run | measured
        yield from (own | measured for own, measured in unlisted.values())

    def _comparisons(self) -> Iterator[tuple[Path, list[Record]]]:
        for path in sorted(self.folder.glob("comparisons/[0-9]*.json"), reverse=True):
            listed, runs = [], []
            with _left_out_if_damaged(path):
                listed = member(_read(path), "runs", records.is_list)
            for run in listed:
                with _left_out_if_damaged(path, "one of its 'runs'"):
                    runs.append(records.checked_run(run))
            yield path, runs

    def _path(self, run: Record) -> Path:
        return self.folder / "runs" / f"{run['key']}.json"

    def _write(self, name: str, content: Record) -> None:
        with replacing(self.folder / name) as file:
            file.write(json.dumps({"version": VERSION, **content}).encode())


@contextlib.contextmanager
def _left_out_if_damaged(path: Path, part: str = "it") -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        warnings.warn(f"{path} is damaged, and {part} is left out: {error}", stacklevel=3)


def _read(path: Path) -> Any:
    if not path.is_file():  # reading a pipe would never return
        raise Damaged("it is not a file")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, OSError, RecursionError) as error:
        raise Damaged(f"it cannot be read as JSON ({error})") from None
    if member(content, "version", records.is_count) > VERSION:
        raise ValueError(f"{path} has a 'version' newer than this release reads: upgrade ots-gym")
    return content


def _read_run(path: Path) -> tuple[Record, Record]:
    content = _read(path)
    with _inside(content, "run") as run:
        records.checked_run(run)
    member(run, "key", lambda key: key == path.stem)
    with _inside(content, "measurements") as measured:
        is_old = content["version"] == 1
        return run, records.checked_measurements(
            records.from_version_1(measured) if is_old else measured
        )


@contextlib.contextmanager
def _inside(content: Any, name: str) -> Iterator[Record]:
    """Yield a member that is an object, and name it in any complaint about its own members."""
    inner = member(content, name, records.is_object)
    try:
        yield inner
    except Damaged as error:
        raise Damaged(f"in {name!r}, {error}") from None


def _schedule(run: Record) -> tuple[str, list[int]]:
    return run["budget"], checkpoints(run)


def _check_identity(run: Record, other: Record, where: str) -> None:
    for name in _IDENTITY:
        if run[name] != other[name]:
            raise Damaged(f"{name!r} is {run[name]!r}, but {other[name]!r} in {where}")


@functools.cache
def _versions() -> dict[str, str]:
    installed = (
        each for name in _LIBRARIES for each in importlib.metadata.distributions(name=name)
    )
    return {"python": platform.python_version()} | {each.name: each.version for each in installed}

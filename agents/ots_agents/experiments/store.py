"""A folder of results: each run once, and a list for each comparison. See docs/formats.md."""

import functools
import importlib.metadata
import json
import platform
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ots_agents.files import replacing

VERSION = 1
_LIBRARIES = ("ots-gym", "gymnasium", "numpy", "numba", "scipy", "stable-baselines3", "torch")
_MEASURED = {"episode", "regret", "mean_return", "seconds", "optimal_return", "lai_robbins"}

Record = dict[str, Any]


class Store:
    """Files are only ever added, and each appears whole or not at all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def begin(self, runs: list[Record]) -> None:
        """List the runs of a new comparison, and warn if a label has changed its meaning."""
        earlier = next(self._comparisons(), [])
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

    def measurements(self, run: Record) -> Record | None:
        """Return what a run measured, if it is stored."""
        path = self.folder / "runs" / f"{run['key']}.json"
        content = self._read(path, "measurements") if path.exists() else None
        return content if content and content.keys() >= _MEASURED else None

    def finished_runs(self) -> list[Record]:
        """Return every stored run, under the labels of the last comparison that listed it."""
        runs: list[Record] = []
        meanings: dict[tuple[str, ...], list[str]] = {}

        def label(run: Record, kind: str, *scope: str) -> str:
            versions = meanings.setdefault((kind, run[kind], *scope), [])
            if run[f"{kind}_key"] not in versions:
                versions.append(run[f"{kind}_key"])
            age = versions.index(run[f"{kind}_key"])
            return f"{run[kind]} (earlier {age})" if age else run[kind]

        for comparison in self._comparisons():
            listed = {run["key"] for run in runs}
            for run in comparison:
                if run["key"] not in listed and (measured := self.measurements(run)):
                    env = label(run, "env")
                    runs.append(run | measured | {"env": env, "agent": label(run, "agent", env)})
        return runs

    def _comparisons(self) -> Iterator[list[Record]]:
        for path in sorted(self.folder.glob("comparisons/[0-9]*.json"), reverse=True):
            yield self._read(path, "runs") or []

    def _write(self, name: str, content: Record) -> None:
        with replacing(self.folder / name) as file:
            file.write(json.dumps({"version": VERSION, **content}).encode())

    def _read(self, path: Path, field: str) -> Any:
        try:
            content = json.loads(path.read_bytes())
            if content["version"] <= VERSION:
                return content[field]
        except (ValueError, KeyError, TypeError):
            warnings.warn(f"{path} is damaged, and is left out", stacklevel=2)
            return None
        raise ValueError(f"{path} has a format newer than this release reads: upgrade ots-gym")


@functools.cache
def _versions() -> dict[str, str]:
    installed = (
        each for name in _LIBRARIES for each in importlib.metadata.distributions(name=name)
    )
    return {"python": platform.python_version()} | {each.name: each.version for each in installed}

"""What `compare` returns."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
lazy import html

import numpy as np
lazy import pandas as pd

from ots_agents.experiments.bootstrap import interval
from ots_agents.experiments.latex import tabular
from ots_agents.experiments.store import Record, Store
from ots_agents.files import replacing
from ots_gym import checks
lazy from ots_agents.experiments.plots import plot_against, plot_curves

_CURVES = ("episode", "step", "regret", "mean_return")


class Results:
    """What `compare` measured. Print it for a table, best agent first.

    Parameters
    ----------
    runs : list of dict
        The labels, arguments and measurements of each finished run: an agent on an env under a
        seed. Kept as the attribute `runs`.
    failures : list of dict
        The labels, "error" and "traceback" of each run that failed. Kept as `failures`.

    Examples
    --------
    >>> from ots_agents import compare
    >>> results = compare(
    ...     "RiverSwim", "OTSMDP", n_episodes=100, seeds=1, checkpoints=2, progress_bar=False
    ... )
    >>> results.frame.episode.tolist()
    [50, 100]
    >>> results.plot().get_ylabel()
    'Cumulative regret'
    """

    def __init__(self, runs: list[Record], failures: list[Record] | None = None) -> None:
        self.runs, self.failures = _in_common_units(runs), failures or []

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Results:
        """Reopen every run that `compare(out=folder)` has stored."""
        if runs := Store(Path(folder).expanduser()).finished_runs():
            return cls(runs)
        raise FileNotFoundError(f"{folder} holds no finished run")

    @functools.cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each checkpoint of each run.

        The columns are `env`, `agent`, `seed`, the `episode` and `step` reached, cumulative
        `regret` (NaN if the env has none), `mean_return` so far, and each argument that varies.
        """
        labels = {name: [run[name] for run in self.runs] for name in ("env", "agent", "seed")}
        rows = np.repeat(np.arange(len(self.runs)), [len(run["episode"]) for run in self.runs])
        frame = pd.DataFrame(labels | self._varying_arguments()).iloc[rows].reset_index(drop=True)
        for position, name in enumerate(_CURVES, len(labels)):
            curves = [run[name] or [np.nan] * len(run["episode"]) for run in self.runs]
            frame.insert(position, name, np.concatenate(curves))
        return frame

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """Return a row for each env and agent, best first.

        Agents are ranked by final `regret`, or by `mean_return` in an env that has no regret.
        `low` and `high` bound the mean of that measure over seeds, with this `confidence`.
        `vs_best` is how far the agent is behind the env's best, paired by seed, with its own
        bounds. `seconds` is the median CPU time of a run.
        """
        confidence, rows = checks.number("confidence", confidence, 0, 1), []
        for env, agents in self.by_env_and_agent().items():
            metric = _ranked_by(agents)
            sign = 1 if metric == "regret" else -1
            finals = {
                agent: {run["seed"]: run[metric][-1] for run in runs}
                for agent, runs in agents.items()
            }
            means = {agent: np.mean(list(own.values())) for agent, own in finals.items()}
            ranking = sorted(finals, key=lambda agent: sign * means[agent])
            for agent in ranking:
                own, best, runs = finals[agent], finals[ranking[0]], agents[agent]
                behind = [sign * own[seed] - sign * best[seed] for seed in own if seed in best]
                rows.append(
                    (
                        *(env, agent, len(own), means[agent] if metric == "regret" else np.nan),
                        *interval(np.array(list(own.values())), confidence),
                        np.mean(behind) if behind else np.nan,
                        *interval(np.array(behind), confidence),
                        np.mean([run["mean_return"][-1] for run in runs]),
                        np.median([run["seconds"] for run in runs]),
                    )
                )
        estimates = ["regret", "low", "high", "vs_best", "vs_best_low", "vs_best_high"]
        return pd.DataFrame(
            rows, columns=["env", "agent", "seeds", *estimates, "mean_return", "seconds"]
        )

    def plot(
        self,
        metric: str = "regret",
        *,
        x: str | None = None,
        ax: Any = None,
        env: str | None = None,
        log_x: bool = False,
        log_y: bool = False,
    ) -> Any:
        """Plot "regret" or "mean_return" with 95% bands, a panel for each env, and return the axes.

        An env that has no regret always shows its mean return. `ax` is one matplotlib Axes for
        each panel. `env` picks one panel by its label. `log_x` and `log_y` make an axis
        logarithmic. `x` names an argument of the envs or a setting of the agents, such as
        "n_states", to plot the final value against, in place of time.
        """
        panels = self.by_env_and_agent()
        if env is not None:
            env = checks.option("env", env, list(panels))
            panels = {env: panels[env]}
        metric = checks.option("metric", metric, ("regret", "mean_return", "return"))
        metrics = {
            label: _ranked_by(agents) if metric == "regret" else "mean_return"
            for label, agents in panels.items()
        }
        if x is not None:
            return plot_against(x, panels, metrics, ax, log_x, log_y)
        return plot_curves(panels, metrics, ax, log_x, log_y)

    def to_latex(self, path: str | os.PathLike[str] | None = None, confidence: float = 0.95) -> str:
        """Return a `tabular` that needs no package, and write it to `path` if that is given.

        A row is an agent and a column an env. A cell has the mean and the interval of `summary`,
        and the best of each column is bold.
        """
        text = tabular(self.summary(confidence))
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(text.encode())
        return text

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write `frame`. Text that a spreadsheet would run as a formula gets a leading quote."""
        text = self.frame.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        with replacing(Path(path)) as file:
            text.to_csv(file, index=False)

    def by_env_and_agent(self) -> dict[str, dict[str, list[Record]]]:
        """Return the runs under their labels, in order of seed."""
        groups: dict[str, dict[str, list[Record]]] = {}
        for run in self.runs:
            groups.setdefault(run["env"], {}).setdefault(run["agent"], []).append(run)
        for agents in groups.values():
            for runs in agents.values():
                runs.sort(key=lambda run: run["seed"])
        return groups

    def __repr__(self) -> str:
        tables = [
            f"{env}\n{table.to_string(index=False, float_format=_short)}"
            for env, table in self._tables()
        ]
        return "\n\n".join(tables + self._failure_lines())

    def _repr_html_(self) -> str:
        tables = [
            f"<p>{html.escape(env)}</p>{table.to_html(index=False, float_format=_short)}"
            for env, table in self._tables()
        ]
        return "".join(tables + [f"<p>{html.escape(line)}</p>" for line in self._failure_lines()])

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each env's summary, with the measure that ranks it just before its bounds."""
        for env, rows in self.summary().groupby("env", sort=False):
            table = rows.drop(columns="env")
            if table["regret"].isna().all():
                table["regret"] = table.pop("mean_return")
                table = table.rename(columns={"regret": "mean_return"})
            yield str(env), table

    def _failure_lines(self) -> list[str]:
        lines = (f"failed: {run['agent']} on {run['env']}: {run['error']}" for run in self.failures)
        return list(dict.fromkeys(lines))

    def _varying_arguments(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {}
        for kind, values in (("env", "env_arguments"), ("agent", "agent_settings")):
            for name in dict.fromkeys(
                name for run in self.runs for name in run[f"{kind}_arguments"]
            ):
                column = [run[values].get(name) for run in self.runs]
                taken = name in (*columns, *_CURVES, "env", "agent", "seed")
                if len(set(column)) > 1:
                    columns[f"{kind}_{name}" if taken else name] = column
        return columns


def _ranked_by(agents: dict[str, list[Record]]) -> str:
    has_regret = all(run["regret"] is not None for runs in agents.values() for run in runs)
    return "regret" if has_regret else "mean_return"


def _in_common_units(runs: list[Record]) -> list[Record]:
    """Count a run that ended no episode as one long episode, if others in its env did end some."""
    episodic = {run["env"] for run in runs if run.get("return_per") == "episode"}

    def per_episode(run: Record) -> Record:
        totals = np.multiply(run["mean_return"], run["step"]).tolist()
        return run | {"mean_return": totals, "return_per": "episode"}

    return [
        per_episode(run) if run.get("return_per") == "step" and run["env"] in episodic else run
        for run in runs
    ]


def _short(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"

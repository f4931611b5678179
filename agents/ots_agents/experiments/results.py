"""What `compare` returns."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ots_agents.experiments.bootstrap import interval
from ots_agents.experiments.store import Record, Store
from ots_agents.files import replacing
from ots_gym import checks

if TYPE_CHECKING:
    import pandas as pd

_CURVES = ("episode", "regret", "mean_return")


class Results:
    """The runs of a comparison.

    Attributes
    ----------
    runs : list of dict
        The labels, arguments and measurements of each finished run.
    failures : list of dict
        The labels, "error" and "traceback" of each run that failed.
    """

    def __init__(self, runs: list[Record], failures: list[Record] | None = None) -> None:
        self.runs, self.failures = runs, failures or []

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Results":
        """Reopen every run that `compare(out=folder)` has stored."""
        if runs := Store(Path(folder).expanduser()).finished_runs():
            return cls(runs)
        raise FileNotFoundError(f"{folder} holds no finished run")

    @functools.cached_property
    def frame(self) -> "pd.DataFrame":
        """A row for each checkpoint of each run, with a column for each argument that varies."""
        import pandas as pd

        labels = {name: [run[name] for run in self.runs] for name in ("env", "agent", "seed")}
        rows = np.repeat(np.arange(len(self.runs)), [len(run["episode"]) for run in self.runs])
        frame = pd.DataFrame(labels | self._varying_arguments()).iloc[rows].reset_index(drop=True)
        for position, name in enumerate(_CURVES, len(labels)):
            frame.insert(position, name, np.concatenate([run[name] for run in self.runs]))
        return frame

    def summary(self, confidence: float = 0.95) -> "pd.DataFrame":
        """Return a row for each env and agent, lowest final regret first.

        `low` and `high` bound the mean regret. `vs_best` is the excess over the env's best agent,
        paired by seed, with its own bounds. `seconds` is the CPU time of a run.
        """
        import pandas as pd

        confidence, rows = checks.number("confidence", confidence, 0, 1), []
        for env, agents in self.by_env_and_agent().items():
            finals = {
                agent: {run["seed"]: run["regret"][-1] for run in runs}
                for agent, runs in agents.items()
            }
            ranking = sorted(finals, key=lambda agent: np.mean(list(finals[agent].values())))
            for agent in ranking:
                own, best, runs = finals[agent], finals[ranking[0]], agents[agent]
                excess = [own[seed] - best[seed] for seed in own if seed in best]
                rows.append(
                    (
                        *(env, agent, len(own)),
                        *_estimate(list(own.values()), confidence),
                        *_estimate(excess, confidence),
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
        ax: Any = None,
        env: str | None = None,
        log_x: bool = False,
        log_y: bool = False,
    ) -> Any:
        """Plot "regret" or "mean_return" with 95% bands, a panel for each env, and return the axes.

        `ax` is one matplotlib Axes for each panel. `env` picks one panel by its label.
        """
        from ots_agents.experiments.plots import plot_curves

        panels = self.by_env_and_agent()
        if env is not None:
            env = checks.option("env", env, list(panels))
            panels = {env: panels[env]}
        metric = checks.option("metric", metric, ("regret", "mean_return", "return"))
        return plot_curves(
            panels, "regret" if metric == "regret" else "mean_return", ax, log_x, log_y
        )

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
            f"{env}\n{table.drop(columns='env').to_string(index=False, float_format=_short)}"
            for env, table in self.summary().groupby("env", sort=False)
        ]
        return "\n\n".join(tables + self._failure_lines())

    def _repr_html_(self) -> str:
        import html

        table = self.summary().to_html(index=False, float_format=_short)
        return table + "".join(f"<p>{html.escape(line)}</p>" for line in self._failure_lines())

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


def _estimate(samples: list[float], confidence: float) -> tuple[float, ...]:
    return float(np.mean(samples)) if samples else np.nan, *interval(np.array(samples), confidence)


def _short(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"

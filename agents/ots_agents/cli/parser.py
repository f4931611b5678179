"""The command's options."""

import argparse
from pathlib import Path

from ots_agents.cli import commands
from ots_agents.cli.values import count
from ots_agents.experiments.thesis import FIGURES


def build_parser() -> argparse.ArgumentParser:
    """Return the parser, whose result has the subcommand as `run`."""
    parser = argparse.ArgumentParser(prog="ots", description="Compare agents by regret and return.")
    subcommands = parser.add_subparsers(required=True, metavar="{compare,tune,reproduce,list}")

    compare = subcommands.add_parser("compare", help="compare agents; write a table and a plot")
    compare.set_defaults(run=commands.run_compare)
    _add_experiment_options(compare)
    compare.add_argument("--log", action="store_true", help="plot on logarithmic axes")
    _add_running_options(compare, "runs/compare")

    tune = subcommands.add_parser("tune", help="search for an agent's best settings")
    tune.set_defaults(run=commands.run_tune)
    _add_experiment_options(tune)
    tune.add_argument(
        "--space",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUES",
        help="a range 'scale=(0.1,10)' or choices 'optimistic=[True,False]' (default: its own)",
    )
    tune.add_argument("--trials", "--n-trials", type=count, default=30, help="(default: 30)")
    _add_running_options(tune, "runs/tune")

    reproduce = subcommands.add_parser("reproduce", help="redraw the thesis's figures")
    reproduce.set_defaults(run=commands.run_reproduce)
    reproduce.add_argument(
        "figures", nargs="*", metavar="FIGURE", help=f"{', '.join(FIGURES)} (default: all)"
    )
    reproduce.add_argument("--figure", nargs="+", action="extend", default=[], help="the same")
    reproduce.add_argument(
        "--constants", type=str.lower, choices=("theory", "practical"), help="(default: both)"
    )
    reproduce.add_argument("--seeds", type=count, help="(default: 100 for bandits, 1 for MDPs)")
    reproduce.add_argument("--quick", action="store_true", help="10,000 episodes and a few seeds")
    _add_running_options(reproduce, "runs/thesis")

    subcommands.add_parser("list", help="show the agents and envs").set_defaults(
        run=commands.run_list
    )
    return parser


def _add_experiment_options(parser: argparse.ArgumentParser) -> None:
    for flags, metavar, text in (
        (
            ("--env", "--envs"),
            "ENV",
            "an id such as SparseMDP:n_states=20, an .npz file, or my_module:make "
            "(default: SparseMDP)",
        ),
        (
            ("--agents", "--agent"),
            "AGENT",
            "such as PPO OTSMDP:scale=2 my_module:MyRule (default: the best and its rivals)",
        ),
        (("--env-arg", "--env-args"), "NAME=VALUE", "given to every env"),
        (("--agent-arg", "--agent-args"), "NAME=VALUE", "given to every agent"),
    ):
        parser.add_argument(
            *flags, nargs="+", action="extend", default=[], metavar=metavar, help=text
        )
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument(
        "--episodes", "--n-episodes", type=count, default="1e4", help="in each run (default: 1e4)"
    )
    budget.add_argument("--steps", "--n-steps", type=count, help="in each run, instead of episodes")
    parser.add_argument(
        "--seeds",
        type=count,
        nargs="+",
        default=[10],
        help="a count, or several seeds (default: 10)",
    )


def _add_running_options(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument(
        "--out", type=lambda text: Path(text).expanduser(), default=out, help=f"(default: {out})"
    )
    parser.add_argument("--jobs", "--n-jobs", type=int, default=-1, help="(default: every core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

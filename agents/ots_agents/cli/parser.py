"""The command's options."""

import argparse
from pathlib import Path

from ots_agents.cli import commands
from ots_agents.cli.values import count
from ots_agents.experiments.thesis import FIGURES


def build_parser() -> argparse.ArgumentParser:
    """Return the parser, whose result has the subcommand as `run`."""
    parser = argparse.ArgumentParser(prog="ots", description="Compare exploration by exact regret.")
    subcommands = parser.add_subparsers(required=True, metavar="{compare,reproduce,list}")

    compare = subcommands.add_parser("compare", help="compare agents; write a table and a plot")
    compare.set_defaults(run=commands.run_compare)
    for flags, metavar, text in (
        (
            ("--env", "--envs"),
            "ENV",
            "ids or .npz files, such as SparseMDP:n_states=20 (default: SparseMDP)",
        ),
        (("--agents", "--agent"), "AGENT", "such as PSRL OTSMDP:scale=2 (default: the thesis's)"),
        (("--env-arg", "--env-args"), "NAME=VALUE", "given to every env"),
        (("--agent-arg", "--agent-args"), "NAME=VALUE", "given to every agent"),
    ):
        compare.add_argument(
            *flags, nargs="+", action="extend", default=[], metavar=metavar, help=text
        )
    compare.add_argument(
        "--episodes", "--n-episodes", type=count, default=10_000, help="(default: 1e4)"
    )
    compare.add_argument(
        "--seeds",
        type=count,
        nargs="+",
        default=[10],
        help="a count, or several seeds (default: 10)",
    )
    compare.add_argument("--log", action="store_true", help="plot on logarithmic axes")
    _add_running_options(compare, "runs/compare")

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


def _add_running_options(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument(
        "--out", type=lambda text: Path(text).expanduser(), default=out, help=f"(default: {out})"
    )
    parser.add_argument("--jobs", "--n-jobs", type=int, default=-1, help="(default: every core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

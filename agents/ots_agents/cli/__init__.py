"""The `ots` command."""

import contextlib
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
lazy import joblib

from ots_agents.cli.parser import build_parser

_MISTAKES = (ValueError, TypeError, OSError, ImportError, gym.error.Error)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 1 if a run failed, 2 for a mistake."""
    options = build_parser().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            with contextlib.ExitStack() as stack:
                if getattr(options, "scheduler", None):
                    _join_cluster(stack, options.scheduler)
                return options.run(options)
        except _MISTAKES as error:
            print(
                f"ots: error: {str(error).partition(' was raised from the env')[0]}",
                file=sys.stderr,
            )
            return 2
        except KeyboardInterrupt:
            print("ots: stopped. The same command resumes from the finished runs.", file=sys.stderr)
            return 130


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"ots: warning: {message}", file=sys.stderr)


def _join_cluster(stack: contextlib.ExitStack, address: str) -> None:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise ValueError("--scheduler needs Dask: install the `dask` extra") from None
    stack.enter_context(Client(address, timeout=10))
    stack.enter_context(joblib.parallel_config(backend="dask"))

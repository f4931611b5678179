"""Prints the Markdown tables that the measuring scripts make."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

Row = list[Any]


def print_sections(*sections: Callable[[], Iterable[Row]]) -> None:
    """Run the sections named on the command line, or all. Each yields a header and then rows."""
    by_name = {section.__name__: section for section in sections}
    for name in sys.argv[1:] or by_name:
        for number, row in enumerate(by_name[name]()):
            cells = (cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row)
            rule = f"\n|{'---|' * len(row)}" if number == 0 else ""
            print(f"| {' | '.join(cells)} |{rule}", flush=True)
        print()

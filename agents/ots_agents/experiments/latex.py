"""A summary as a LaTeX table that needs no package."""

import math
import unicodedata
from typing import Any

_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # these two would be read as options of the line break before them
    "*": "{*}",
    "⁺": "$^+$",
}
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_GREEK += " omicron pi rho varsigma sigma tau upsilon phi chi psi omega"
_ESCAPES |= {chr(0x3B1 + i): f"$\\{name}$" for i, name in enumerate(_GREEK.split())}
_ESCAPES[chr(0x3BF)] = "o"  # TeX has no omicron
_ACCENTS = {"", *"\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"}  # that its default font has


def tabular(summary: Any) -> str:
    """Return a `tabular` with a row for each agent and a column for each env."""
    envs, agents = summary["env"].unique(), summary["agent"].unique()
    cells, measures = {}, []
    for env in envs:
        rows = summary[summary["env"] == env]
        means = rows["regret"].fillna(rows["mean_return"])
        measures.append("regret" if rows["regret"].notna().any() else "mean return")
        for row, mean in zip(rows.itertuples(), means, strict=True):
            cells[row.agent, env] = _cell(mean, row.low, row.high, mean == means.iloc[0])
    head = [["Agent", *map(escaped, envs)], ["", *measures]]
    body = [[escaped(agent), *(cells.get((agent, env), "--") for env in envs)] for agent in agents]
    blocks = ("".join(" & ".join(row) + " \\\\\n" for row in rows) for rows in (head, body))
    begin = f"\\begin{{tabular}}{{l{'r' * len(envs)}}}\n"
    return "\\hline\n".join([begin, *blocks, "\\end{tabular}\n"])


def escaped(text: str) -> str:
    """Return text that LaTeX prints as it is. A character that it lacks is given by its number."""

    def escape(character: str) -> str:
        parts = unicodedata.normalize("NFD", character)
        is_plain = " " <= parts[0] <= "~" and parts[1:] in _ACCENTS
        return _ESCAPES.get(character, character if is_plain else f"U+{ord(character):04X}")

    return "".join(map(escape, unicodedata.normalize("NFC", " ".join(text.split()))))


def _cell(mean: float, low: float, high: float, is_best: bool) -> str:
    """Round to three digits, or to as many more as it takes to show the interval."""
    unit = min(abs(mean) / 100 or 1, high - low if high > low else math.inf)
    decimals = min(max(-math.floor(math.log10(unit)), 0), 12)

    def number(value: float) -> str:
        return f"{value:z,.{decimals}f}".replace("-", "$-$")

    text = f"\\textbf{{{number(mean)}}}" if is_best else number(mean)
    return text if math.isnan(low) else f"{text} ({number(low)} to {number(high)})"

"""Runs a command in `.venv`, after creating that and installing this project if need be.

Usage: python scripts/in_venv.py [--dev] COMMAND [ARGUMENT ...]
`--dev` adds the tools for development, Stable-Baselines3 and torch.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(dev: bool) -> None:
    """Install the project, unless that was done with the present pyproject.toml."""
    stamp, project = (
        VENV / f"installed-{'dev' if dev else 'core'}",
        (ROOT / "pyproject.toml").read_bytes(),
    )
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing into {VENV} ...", file=sys.stderr)
    venv.create(VENV, with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--editable", ".[dev]" if dev else "."], cwd=ROOT, check=True)
    stamp.write_bytes(project)


def main(arguments: list[str]) -> int:
    if dev := arguments[:1] == ["--dev"]:
        arguments = arguments[1:]
    if not arguments:
        sys.exit(__doc__)
    install(dev)
    return subprocess.run([PROGRAMS / arguments[0], *arguments[1:]]).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

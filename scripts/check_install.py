"""Installs the project in a clean venv without SB3, and uses it as the README does.

Usage: python scripts/check_install.py [--git] [--lowest]
It installs a built wheel, or with `--git` the last commit. `--lowest` takes the oldest declared
version of each dependency.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import tomllib
import venv
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true")
    parser.add_argument("--lowest", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, run = Path(name), partial(subprocess.run, cwd=name, check=True)
        requirements = [f"git+{ROOT.as_uri()}"]
        if not options.git:
            run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT])
            requirements = [str(wheel) for wheel in folder.glob("*.whl")]
        if options.lowest:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            requirements += [each.replace(">=", "==") for each in project["dependencies"]]
        venv.create(folder / "venv", with_pip=True)
        python = folder / "venv/bin/python"
        run([python, "-m", "pip", "install", "--quiet", *requirements])
        run([python, "-c", "import importlib.util as u; assert not u.find_spec('torch')"])
        examples = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
        run([python, "-c", "\n".join(examples)])
        run([python.with_name("ots"), "compare"])
        assert (folder / "runs/compare/regret.png").exists()


if __name__ == "__main__":
    main()

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from ots_agents import AGENTS
from ots_gym import ENV_IDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), {"__name__": "__main__"})
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_every_agent_and_env_is_documented():
    agents, envs = ((ROOT / "docs" / name).read_text() for name in ("agents.md", "envs.md"))
    assert [name for name in AGENTS if f"| `{name}` |" not in agents] == []
    assert [env_id for env_id in ENV_IDS if f"`{env_id}`" not in envs] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_keep_their_plots_and_run_at_a_small_size(path, tmp_path):
    def n_plots():
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    notebook = nbformat.read(path, as_version=4)
    stored = n_plots()
    [size] = [cell for cell in notebook.cells if cell.source.startswith("N_EPISODES, N_SEEDS =")]
    size.source = "N_EPISODES, N_SEEDS = 30, 2"
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert n_plots() == stored > 0

"""Files written in each format version must open, whole, for ever. Never regenerate the samples."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from ots_agents import AGENTS, Results

SAMPLES = Path(__file__).with_name("samples")


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*/*.zip")), ids=lambda path: path.stem)
def test_saved_agents_open_and_go_on(path):
    name, env = path.stem.split("_on_")
    model, stored = AGENTS[name].load(path, env if "Lake" in env else f"OTS/{env}"), np.load(path)
    learned = model.get_parameters()
    if name == "Gittins":  # its table follows from gamma, and is now worked out instead
        model.prepare()
        learned |= {"tables/table": model.table, "tables/indices": model.indices}
    replaced = ("lanes/", "agent.json", *["tables/"] * (name == "AdaptiveOTSMDP"))
    for key in (key for key in stored if not key.startswith(replaced)):
        np.testing.assert_array_equal(learned[key], stored[key])
    assert (
        model.num_timesteps
        == json.loads(zipfile.Path(path, "agent.json").read_text())["num_timesteps"]
    )
    assert model.learn(50).counts.sum() == stored["counts/visits"].sum() + 50


@pytest.mark.parametrize(
    "folder", sorted(SAMPLES.glob("*/results")), ids=lambda path: path.parent.name
)
def test_result_folders_open(folder):
    stored = [
        json.loads(path.read_text())["measurements"]["regret"] for path in folder.glob("runs/*")
    ]
    assert sorted(str(run["regret"]) for run in Results.load(folder).runs) == sorted(
        map(str, stored)
    )

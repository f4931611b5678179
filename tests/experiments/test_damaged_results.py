"""An edited result file works, or is named with its member. It never hides another run."""

import contextlib
import functools
import json
import math
import os
import warnings

import matplotlib.pyplot as plt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ots_agents import Results, compare

AGENTS = ["OTS", ("OTS", {"scale": 2})]
run = functools.partial(
    compare, "Bandit5", AGENTS, n_episodes=9, seeds=2, checkpoints=3, n_jobs=1, progress_bar=False
)
DELETED = object()
VALUES = [DELETED, None, True, -1, 0, 1, 2, 3, 0.5, 1e308, 10**30, 10**400, math.nan, math.inf]
VALUES += ["", "x", "../x", "\ud800", [], [1], [[1]], [None], [3, 2, 1], {}, {"x": []}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    run(out=(path := tmp_path_factory.mktemp("results")))
    return path


@contextlib.contextmanager
def restored(folder):
    files = {path: path.read_bytes() for path in folder.glob("*/*.json")}
    try:
        yield sorted(files)
    finally:
        for path in folder.glob("*/*.json"):
            path.unlink()
        for path, content in files.items():
            path.write_bytes(content)


def places(content, trail=()):
    if isinstance(content, dict | list):
        for name in content if isinstance(content, dict) else range(len(content)):
            yield (*trail, name)
            yield from places(content[name], (*trail, name))


def edit(path, place, value):
    content = json.loads(path.read_text())
    parent = functools.reduce(lambda inner, name: inner[name], place[:-1], content)
    if value is DELETED:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    path.write_text(json.dumps(content))


def regrets(results):
    return {each["key"]: each["regret"] for each in results.runs}


@settings(max_examples=150)
@given(st.data())
def test_any_edit_works_or_is_named(folder, data):
    intact = regrets(Results.load(folder))
    with restored(folder) as files, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        path = data.draw(st.sampled_from(files[:2]))  # the comparison, or a run
        found = [each for each in places(json.loads(path.read_text())) if each[0] != "versions"]
        place, value = data.draw(st.sampled_from(found)), data.draw(st.sampled_from(VALUES))
        edit(path, place, value)
        if place == ("version",) and value == 3:
            with pytest.raises(ValueError, match=f"{path.name} has a 'version' newer"):
                Results.load(folder)
            return
        loaded = Results.load(folder)
        messages = [str(each.message) for each in caught]
        assert messages or path.stem not in intact or path.stem in regrets(loaded)
        for message in messages:
            assert path.name in message
            assert any(repr(name) in message for name in place)
        resumed = run(out=folder)
        intact.pop(path.stem, None)
        for results in (loaded, resumed):
            assert intact.items() <= regrets(results).items()
            assert results.summary().seeds.sum() == len(results.runs)
            results.to_csv(folder / "table.csv")
        assert len(resumed.runs) == 4
        loaded.plot()
        plt.close("all")


@pytest.mark.parametrize("kind", [0, 1], ids=["comparison", "run"])
@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"\xff", b"[]", b'{"version": 1, "runs": [1]}', b"[" * 10**5, "pipe"],
    ids=["empty", "cut", "binary", "list", "other", "deep", "pipe"],
)
def test_an_unreadable_file_hides_no_other_run(folder, kind, content):
    with restored(folder) as files:
        files[kind].unlink()
        os.mkfifo(files[kind]) if content == "pipe" else files[kind].write_bytes(content)
        with pytest.warns(UserWarning, match=f"{files[kind].name} is damaged"):
            assert len(Results.load(folder).runs) == 4 - kind


def test_a_run_copied_over_another_is_made_again(folder):
    intact = regrets(Results.load(folder))
    with restored(folder) as files:
        files[1].write_bytes(files[2].read_bytes())
        with pytest.warns(UserWarning, match=f"{files[1].name} is damaged.*'key'"):
            assert regrets(run(out=folder)) == intact

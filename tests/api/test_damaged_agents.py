"""An edited file loads and works, or is refused with its name and that of the member."""

import functools
import io
import json
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ots_agents import AGENTS

CASES = [
    ("OTSMDP", "FrozenLake-v1"),
    ("AdaptiveOTSMDP", "OTS/RiverSwim-v0"),
    ("FastTS", "OTS/SparseMDP-v0"),
    ("PSRL", "OTS/SparseMDP-v0"),
    ("UCBAdvantage", "OTS/SparseMDP-v0"),
    *((name, "OTS/Bandit5-v0") for name in ("BetaTS", "LazyDPTS", "Exp3", "KLUCB", "Gittins")),
]
NUMBERS = [-1, 0, 1, 0.5, 7, 2**31, 1e18, 1e300, -1e300, np.nan, np.inf]
JUNK = [*NUMBERS, None, True, False, "", "theory", [], {}, [1, 0]]


@functools.cache
def saved(name, env_id):
    AGENTS[name]("MlpPolicy", env_id, seed=0).learn(303).save(file := io.BytesIO())
    file.seek(0)
    arrays = dict(np.load(file))
    return arrays.pop("agent.json"), arrays


def write(path, header, arrays):
    with open(path, "wb") as file:
        np.savez(file, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("agent.json", json.dumps(header))


def edit_header(value, data):
    key = data.draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    if value[key] and isinstance(value[key], dict | list) and data.draw(st.integers(0, 4)):
        edit_header(value[key], data)
    elif data.draw(st.integers(0, 9)):
        value[key] = data.draw(st.sampled_from(JUNK))
    else:
        del value[key]


def edited_array(array, data):
    def with_entry(number):
        changed = array.copy()
        with np.errstate(all="ignore"):
            place = data.draw(st.integers(0, max(array.size - 1, 0)))
            changed.reshape(-1)[place : place + 1] = np.array(number).astype(array.dtype)
        return changed

    edits = [
        lambda: np.atleast_1d(array)[..., :1],
        lambda: np.atleast_1d(array)[:0],
        lambda: array[None],
        lambda: array.astype(str),
        lambda: array + 0.5,
        lambda: np.full(array.shape, data.draw(st.sampled_from(NUMBERS))),
        *[lambda: with_entry(data.draw(st.sampled_from(NUMBERS)))] * 6,
    ]
    return data.draw(st.sampled_from(edits))()


@pytest.mark.parametrize(
    ("name", "env_id"),
    [pytest.param(*case, marks=pytest.mark.xdist_group(case[0])) for case in CASES],
)
@settings(max_examples=100, phases=[Phase.generate])
@given(data=st.data())
def test_any_edit_works_or_is_named(name, env_id, tmp_path_factory, data):
    text, arrays = saved(name, env_id)
    header, arrays = json.loads(text), dict(arrays)
    member = data.draw(st.just("agent.json") | st.sampled_from(sorted(arrays)))
    if member == "agent.json":
        edit_header(header, data)
    elif data.draw(st.integers(0, 9)):
        arrays[member] = edited_array(arrays[member], data)
    else:
        del arrays[member]
    write(path := tmp_path_factory.getbasetemp() / f"{name}.zip", header, arrays)
    try:
        model = AGENTS[name].load(path)
    except ValueError as error:
        assert str(path) in str(error)
        # A header that is valid by itself can only be seen to disagree with an array.
        suspects = [member, *arrays] if member == "agent.json" else [member]
        assert any(suspect in str(error) for suspect in suspects)
        return
    before, start = model.counts.sum(), model.observation_space.start
    for _ in range(20):
        model.predict(start)
        model.observe(start, model.act(start), 1.0, start, terminated=True)
    assert model.counts.sum() == before + 20
    assert np.isfinite(model.q_values).all()


@pytest.mark.parametrize(
    ("member", "edit"),
    [
        ("counts/transitions", lambda array: array[:, :1]),
        ("counts/visits", lambda array: array * np.nan),
        ("scale", np.negative),
        ("lanes/0/noise/current", lambda array: array + 10**6),
    ],
)
def test_edits_that_would_reach_a_kernel_are_refused(member, edit, tmp_path):
    text, arrays = saved("OTSMDP", "FrozenLake-v1")
    write(tmp_path / "m.zip", json.loads(text), arrays | {member: edit(arrays[member])})
    with pytest.raises(ValueError, match=f"m.zip: {member}"):
        AGENTS["OTSMDP"].load(tmp_path / "m.zip")


def test_an_agent_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="too large"):
        AGENTS["OTS"](action_space=gym.spaces.Discrete(10**8))

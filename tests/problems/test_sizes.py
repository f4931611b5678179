import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

from ots_gym import TabularEnv, TabularMDP, checks

FAMILIES = [
    ("DeepSea", {"size": 8000}, {"size": 300}),
    ("BernoulliBandit", {"n_arms": 1e8}, {"n_arms": 10**5}),
    ("GaussianBandit", {"means": range(10**8)}, {"means": range(10**5)}),
    ("RiverSwim", {"n_states": 3e7, "horizon": 1}, {"n_states": 10**5, "horizon": 1}),
    ("RiverSwim", {"horizon": 10**400}, {"horizon": 10**5}),
    ("SparseMDP", {"n_states": 2000}, {"n_states": 100}),
    ("SparseMDP", {"n_states": 1, "n_actions": 1e7}, {"n_states": 1, "n_actions": 10**4}),
    ("Garnet", {"n_states": 10**7, "horizon": 1}, {"n_states": 2000, "horizon": 1}),
    ("Garnet", {"n_states": 5000, "branching": 5000}, {"n_states": 200, "branching": 200}),
    ("GridWorld", {"size": 5000, "horizon": 1}, {"size": 100, "horizon": 1}),
    ("GridWorld", {"map": ["SG" * 1000] * 2000, "horizon": 1}, {"size": 40}),
]


def peak_bytes(build):
    tracemalloc.start()
    try:
        build()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def refusal(build):
    def refused():
        with pytest.raises(ValueError, match=r"too large: .* GB"):
            build()

    return refused


def assert_limit_follows_the_peak(build, monkeypatch, slack=2):
    build()  # compiles
    peak = peak_bytes(build)
    monkeypatch.setattr(checks, "MAX_BYTES", slack * peak)
    build()
    monkeypatch.setattr(checks, "MAX_BYTES", 0.95 * peak)
    refusal(build)()


@pytest.mark.parametrize(("name", "huge", "small"), FAMILIES)
def test_a_family_is_limited_by_the_memory_it_takes(name, huge, small, monkeypatch):
    assert peak_bytes(refusal(lambda: gym.make(f"OTS/{name}-v0", **huge))) < 10**7
    assert_limit_follows_the_peak(lambda: gym.make(f"OTS/{name}-v0", **small), monkeypatch)


@pytest.mark.parametrize(
    ("transitions", "rewards", "layout"),
    [
        (np.full((200, 4, 200), 1 / 200), np.ones((200, 4)), None),
        (np.full((4, 200, 200), 1 / 200, "f4"), np.ones((200, 4)), "ASS"),
        (np.full((4, 200, 200), 1 / 200), np.ones((4, 200, 200)), "ASS"),
        (sparse.csr_array(np.full((800, 200), 1 / 200)), np.ones((200, 4)), None),
        (sparse.coo_array(np.full((800, 200), 1 / 200)), np.ones((200, 4)), "ASS"),
        (np.ones((1, 10**5, 1)), np.ones((1, 10**5)), None),
    ],
)
def test_an_mdp_is_limited_by_the_memory_it_takes(transitions, rewards, layout, monkeypatch):
    initial = np.arange(transitions.shape[-1]) == 0
    # The limit allows for the copies that another type or layout would need.
    assert_limit_follows_the_peak(
        lambda: TabularMDP(transitions, rewards, initial, 1, layout=layout).solve(), monkeypatch, 4
    )


def test_views_are_refused_before_they_are_copied():
    transitions, rewards = np.broadcast_to(1, (1, 10**8, 1)), np.broadcast_to(0, (1, 10**8))
    assert peak_bytes(refusal(lambda: TabularMDP(transitions, rewards, [1], 1))) < 10**6


def test_an_mdp_that_fits_may_be_too_large_for_an_env(monkeypatch):
    mdp = TabularMDP(np.full((200, 4, 200), 1 / 200), np.ones((200, 4)), np.eye(200)[0], 1)
    monkeypatch.setattr(checks, "MAX_BYTES", 3 * mdp.rows.nbytes)
    refusal(lambda: TabularEnv(mdp))()

import functools
import io

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ots_agents import AGENTS, OTS, OTSMDP, Results, compare, heatmap
from support import fork

run = functools.partial(compare, n_episodes=100, seeds=3, n_jobs=1, progress_bar=False)


def test_summary_pairs_by_seed_and_agrees_with_scipy():
    regrets = np.random.default_rng(0).exponential(100, 40)
    runs = [
        {
            "env": "e",
            "agent": agent,
            "seed": seed,
            "regret": [x + extra],
            "mean_return": [0],
            "seconds": 1,
        }
        for agent, extra in (("worse", 5), ("better", 0))
        for seed, x in enumerate(regrets)
    ]
    best, other = Results(runs).summary().itertuples()
    expected = stats.bootstrap(
        [regrets], np.mean, method="percentile", random_state=0
    ).confidence_interval
    assert (best.agent, best.regret) == ("better", pytest.approx(regrets.mean()))
    assert (best.low, best.high) == pytest.approx(expected, rel=0.02)
    assert (other.vs_best, other.vs_best_low, other.vs_best_high) == pytest.approx((5, 5, 5))


def test_reference_lines():
    ax = plt.subplots()[1]
    results = run(("OTS/BernoulliBandit-v0", {"means": [0.5, 0.25]}), OTS)
    assert results.plot(ax=ax, log_x=True) is ax
    # kl(0.25, 0.5) = 0.25 ln 0.5 + 0.75 ln 1.5 = 0.130812.
    assert ax.lines[-1].get_ydata()[-1] == pytest.approx(0.25 / 0.130812 * np.log(100), rel=1e-5)
    assert (ax.get_xscale(), len(ax.collections)) == ("log", 1)
    assert run(fork(), OTSMDP).plot("mean_return").lines[-1].get_ydata()[0] == pytest.approx(6.3)


def test_users_labels_stay_text(tmp_path):
    labels = ["=1+1", "_hidden", r"$\bad{$", "<b>../x"]
    results = run({"$a_$": fork()}, dict.fromkeys(labels, OTSMDP), out=tmp_path)
    ax = results.plot()
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == labels
    results.to_csv(tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").agent.unique().tolist() == ["'=1+1", *labels[1:]]
    assert "<b>" not in results._repr_html_()
    assert Results.load(tmp_path).frame.agent.unique().tolist() == labels


def test_a_panel_for_each_env_and_theory_in_the_legend():
    results = run({"a": fork(), "b": "RiverSwim"}, {"mine": (OTSMDP, {"constants": "theory"})})
    assert [ax.get_title() for ax in results.plot()] == ["a", "b"]
    assert results.plot(env="b").get_legend().get_texts()[0].get_text() == "mine (theory)"
    with pytest.raises(ValueError, match="2 envs and 1 axes"):
        results.plot(ax=plt.subplots()[1])


def test_heat_maps():
    def cells(model, *arguments):
        return heatmap(model, *arguments).images[0].get_array().filled(-1).tolist()

    env = gym.make("OTS/GridWorld-v0", map="S#\n.G", slip=0, horizon=5)
    model = AGENTS["UCBVI"]("MlpPolicy", env, seed=0).learn(1000)
    assert cells(model, "values") == [[3, -1], [4, 5]]
    assert cells(model, "policy")[0] == [1, -1]
    assert np.sum(cells(model)) == 1000 - 1
    assert np.sum(cells(OTS("MlpPolicy", "OTS/Bandit5-v0").learn(100))) == 100
    assert np.shape(cells(OTSMDP("MlpPolicy", "OTS/SparseMDP-v0").learn(100), "policy")) == (10, 5)


def test_summary_follows_its_confidence_and_reads_the_last_checkpoint():
    runs = [
        {
            "env": "e",
            "agent": "a",
            "seed": seed,
            "regret": [0, x],
            "mean_return": [0, 2 * x],
            "seconds": x,
        }
        for seed, x in enumerate([0, 0, 3])
    ]
    # A resample's mean is 0, 1, 2 or 3, with chances 8, 12, 6 and 1 in 27.
    for confidence, bounds in (0.2, (1, 1)), (0.8, (0, 2)), (0.99, (0, 3)):
        (row,) = Results(runs).summary(confidence).itertuples()
        assert (row.low, row.high) == bounds
    assert (row.regret, row.mean_return, row.seconds) == (1, 2, 0)


def test_a_curve_is_the_mean_over_seeds():
    results = run("OTS/Bandit5-v0", OTS)
    means = results.frame.groupby("episode").regret.mean()
    np.testing.assert_allclose(results.plot().lines[0].get_xydata(), means.reset_index())


def test_the_lower_bound_follows_gaussian_noise():
    results = run(("OTS/GaussianBandit-v0", {"means": [1, 0.5], "noise_scale": 3}), OTS)
    # The constant is 2 sigma^2 / gap.
    assert results.plot().lines[-1].get_ydata()[-1] == pytest.approx(36 * np.log(100))

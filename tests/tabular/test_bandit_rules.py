"""Each bandit rule against its formula in plain NumPy."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import ots_agents as ots
from ots_agents.tabular.bandits.divergence import kl_upper_bound
from support import kl, play

MEANS = [0.7, 0.6, 0.3, 0.1]


def kl_bound(p, budget):
    top = 1 - 1e-15
    return (
        1 if p == 1 or kl(p, top) < budget else optimize.brentq(lambda q: kl(p, q) - budget, p, top)
    )


def mots(mean, n, t, z):
    ceiling = mean + np.sqrt(2 / n * np.maximum(0, np.log(500 / (4 * n))))
    return np.minimum(mean + z / np.sqrt(0.9999 * n), ceiling)


INDICES = [
    (ots.UCB1, {}, lambda mean, n, t, z: mean + np.sqrt(2 * np.log(t) / n)),
    (ots.TS, {}, lambda mean, n, t, z: mean + z / np.sqrt(n)),
    (ots.TS, {"scale": 0.5}, lambda mean, n, t, z: mean + z / np.sqrt(4 * n)),
    (ots.OTS, {}, lambda mean, n, t, z: np.maximum(mean + z / np.sqrt(n), mean)),
    (
        ots.OTSPlus,
        {},
        lambda mean, n, t, z: mean + np.maximum(z, np.sqrt(1.5 * np.log(t))) / np.sqrt(n),
    ),
    (
        ots.OTSPlus,
        {"c": 0.1},
        lambda mean, n, t, z: mean + np.maximum(z, np.sqrt(0.1 * np.log(t))) / np.sqrt(n),
    ),
    (ots.EpsilonGreedy, {"epsilon": 0}, lambda mean, n, t, z: mean),
    (
        ots.KLUCB,
        {},
        lambda mean, n, t, z: np.array(list(map(kl_bound, mean, np.log(t) / n, strict=True))),
    ),
    (ots.IMED, {}, lambda mean, n, t, z: -n * kl(mean, mean.max()) - np.log(n)),
    (ots.MOTS, {"n_episodes": 500}, mots),
]


@pytest.mark.parametrize(("agent", "settings", "index"), INDICES)
def test_each_arm_once_and_then_the_highest_index(agent, settings, index):
    model = agent("MlpPolicy", gym.make("OTS/BernoulliBandit-v0", means=MEANS), seed=1, **settings)
    rng, pulls, wins = np.random.default_rng(1), np.zeros(4), np.zeros(4)
    for t in range(1, 501):
        arm = model.act(0)
        if t <= 4:
            assert pulls[arm] == 0
        else:
            noise = getattr(model._learner.cursors[0].lane, "noise", None)
            indices = index(wins / pulls, pulls, t, noise and noise.draws[noise.current[0], 0])
            assert indices[arm] == pytest.approx(indices.max(), abs=1e-5)
        reward = float(rng.random() < MEANS[arm])
        pulls[arm], wins[arm] = pulls[arm] + 1, wins[arm] + reward
        model.observe(0, arm, reward)


def after_log(agent, wins, losses, **settings):
    model = agent(action_space=gym.spaces.Discrete(len(wins)), seed=0, **settings)
    arms = np.arange(len(wins))
    model.observe(0, np.repeat(arms, wins), np.ones(sum(wins)))
    model.observe(0, np.repeat(arms, losses), np.zeros(sum(losses)))
    return model


def test_epsilon_greedy_mixes_and_breaks_ties_evenly():
    chances = after_log(
        ots.EpsilonGreedy, [1, 0, 1, 1], [0, 1, 0, 0], epsilon=0.2
    ).action_probabilities(0)
    assert chances == pytest.approx(
        [0.05 + 0.8 / 3, 0.05, 0.05 + 0.8 / 3, 0.05 + 0.8 / 3], abs=0.01
    )


def test_beta_ts_plays_an_arm_as_often_as_it_is_best():
    expected = integrate.quad(lambda x: stats.beta(4, 2).pdf(x) * stats.beta(6, 6).cdf(x), 0, 1)[0]
    assert after_log(ots.BetaTS, [3, 5], [1, 5]).action_probabilities(0)[0] == pytest.approx(
        expected, abs=0.01
    )


def test_optimistic_beta_ts_raises_draws_to_the_mean():
    draws = np.maximum(np.random.default_rng(0).beta([4, 6], [2, 6], (10**6, 2)), [4 / 6, 1 / 2])
    chances = after_log(ots.BetaTS, [3, 5], [1, 5], optimistic=True).action_probabilities(0)
    assert chances[1] == pytest.approx(draws.argmax(axis=1).mean(), abs=0.01)


def test_exp3_follows_its_weights():
    env = gym.make("OTS/BernoulliBandit-v0", means=MEANS, reward_noise="none")
    model, weights = ots.Exp3(env=env, seed=0, n_episodes=300, reward_range=(0, 1)), np.ones(4)
    gamma = np.sqrt(4 * np.log(4) / ((np.e - 1) * 300))
    for arm in play(model, env, 300):
        chance = (1 - gamma) * weights[arm] / weights.sum() + gamma / 4
        weights[arm] *= np.exp(gamma * MEANS[arm] / (4 * chance))
    expected = (1 - gamma) * weights / weights.sum() + gamma / 4
    assert model.action_probabilities(0) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("a", "b", "gamma", "index"),
    [(1, 1, 0.9, 0.7029), (2, 1, 0.9, 0.8001), (1, 2, 0.9, 0.5001), (1, 1, 0.99, 0.8699)],
)
def test_gittins_indices_match_the_tables(a, b, gamma, index):
    assert ots.gittins_index(a, b, gamma) == pytest.approx(index, abs=1e-4)


def test_gittins_prefers_the_unknown_to_a_slightly_better_known_coin():
    assert after_log(ots.Gittins, [0, 690], [0, 310], gamma=0.9).act(0) == 0  # 0.7029 > 0.69
    assert after_log(ots.Gittins, [0, 715], [0, 285], gamma=0.9).act(0) == 1


def test_lazy_dp_ts_uses_only_the_last_full_block():
    # Blocks of 1, 2 and 4 fill; the last holds one win and three losses, and two rewards wait.
    model = after_log(ots.LazyDPTS, [4], [5], epsilon=1e9)
    assert model.evidence(0) == pytest.approx((1, 3), abs=1e-6)


def test_lazy_dp_ts_adds_laplace_noise_and_never_widens_its_range():
    model = after_log(ots.LazyDPTS, [1] * 3000, [0] * 3000, epsilon=0.5)
    assert stats.kstest(model.noisy_sums, stats.laplace(1, 2).cdf).pvalue > 0.001
    with pytest.raises(ValueError, match="outside reward_range"):
        model.observe(0, 0, 1.5)


@given(st.sampled_from([0, 1e-4, 0.1, 0.5, 0.9, 0.9999, 1]), st.floats(1e-8, 30))
def test_kl_upper_bound(p, budget):
    assert kl_upper_bound(p, budget) == pytest.approx(kl_bound(p, budget), abs=1e-6)

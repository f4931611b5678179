"""The adaptive rules, against their formulas in plain NumPy and against hand calculations."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from scipy.special import rel_entr

import ots_agents as ots
from ots_agents.tabular.counts import EPISODES
from support import kl

START, POOR, FAIR, RICH = range(4)


def indices_after(rewards, **settings):
    """Log a list of rewards for each arm. Return the next round's indices and normals."""
    settings = settings or {"action_space": Discrete(len(rewards))}
    model = ots.AdaptiveOTS("MlpPolicy", **settings, seed=0)
    model.observe(0, np.repeat(range(len(rewards)), list(map(len, rewards))), np.hstack(rewards))
    arm, lane = model.act(0), model._learner.cursors[0].lane
    indices = lane.indices[: len(rewards)]
    assert indices[arm] == indices.max()
    return indices, lane.noise.draws[lane.noise.current[0], 0, : len(rewards)]


def documented_indices(rewards, z, sigma=None):
    mean, variance, n = (np.array(list(map(f, rewards))) for f in (np.mean, np.var, len))
    leader = np.lexsort((n, -mean))[0]
    m, others = mean[leader], np.arange(len(n)) != leader
    patience = 4.2 * max(n[leader], 100_000) / (len(n) + 20)
    if sigma:
        evidence, credit = n * (m - mean) ** 2 / (2 * sigma**2), np.inf
    else:
        low = mean - variance / (1 - mean)  # what the coin's tails pay
        p, q = (mean - low) / (1 - low), (m - low) / (1 - low)
        evidence, credit = n * kl(p, q), -n * rel_entr(p, q)
        odds, wins, shortfall = (1 - m) / m, n[others] @ mean[others] + 5 + 12 * m, n @ (m - mean)
        crowding = min(1, 1.25 * wins / (wins + min(shortfall, 40))) ** 8
        patience *= min(40 * odds, 1 + odds / 5) * crowding
    limit = np.maximum(np.log(1 + patience / (n + 2)), 4.6 - credit)
    floor = np.minimum(1.25 * np.log(n[leader] / (1.5 * n + 25)), limit)
    return (np.maximum(z**2 / 2 - 5.2, floor) - evidence) * others


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", ["coins", "rare", "near 1", "smooth", "gaussian"])
def test_bandit_indices_follow_the_documented_formula(kind, seed):
    rng = np.random.default_rng(seed)
    means = np.sort(rng.uniform(0.1, 0.9, 5))
    pulls = [*rng.integers(20, 400, 4), 10 ** rng.integers(2, 6) * 3]
    draw = {
        "coins": lambda mean, n: np.append(rng.random(n) < mean, 0),
        "rare": lambda mean, n: np.append(rng.random(n) < mean**2 / 5, 1),
        "near 1": lambda mean, n: np.append(rng.random(n) < 0.9 + mean / 10, 0),
        "smooth": lambda mean, n: rng.beta(3 * mean, 3 - 3 * mean, n),
        "gaussian": lambda mean, n: rng.normal(mean, 2, n),
    }[kind]
    rewards, sigma = list(map(draw, means, pulls)), 2 if kind == "gaussian" else None
    settings = {"env": gym.make("OTS/GaussianBandit-v0", n_arms=5, noise_scale=2)} if sigma else {}
    indices, z = indices_after(rewards, **settings)
    assert indices == pytest.approx(documented_indices(rewards, z, sigma), rel=1e-3, abs=1e-3)


def test_each_arm_is_played_once_first():
    model = ots.AdaptiveOTS(action_space=Discrete(20), seed=0)
    for _ in range(20):
        model.observe(0, model.act(0), 1.0)
        model.observe(0, model.counts.argmax(), 1.0)  # a leader that would otherwise be played
    assert model.counts.min() == 1


def test_the_evidence_between_close_arms_survives_float32():
    # 4,000,000 pulls at a gap of 0.001 from 0.3: blame and credit are both near 4,000.
    rewards = [np.arange(4_000_000) % 1000 < wins for wins in (300, 301)]
    indices, z = indices_after(rewards)
    assert indices == pytest.approx(documented_indices(rewards, z), abs=5e-3)


@pytest.mark.parametrize("reward", [0.0, 0.4, 1.0])
def test_arms_that_always_pay_alike_take_turns(reward):
    model = ots.AdaptiveOTS(action_space=Discrete(3), seed=0)
    for _ in range(300):
        model.observe(0, model.act(0), reward)
    assert model.counts.min() > 80


def after_episodes(episodes):
    """Log two-step episodes of (first action, state reached, its reward), on every action there."""
    spaces = {"observation_space": Discrete(4), "action_space": Discrete(2)}
    model = ots.AdaptiveOTSMDP(**spaces, horizon=2, stationary=False, seed=0)
    for number, (action, state, reward) in enumerate(episodes):
        model.observe(START, action, 0.0, state, False, False)
        model.next_survey[0] = 0
        model.observe(state, number % 2, reward, state, False, True)
    return model


@pytest.mark.parametrize(("episode", "square"), [(10**4, 7), (10**9, 0.6 * np.log(10**9))])
def test_the_floor_of_a_neglected_action_stops_at_its_ceiling(episode, square):
    # One failure against 20,000 rounds: with no ceiling x^2 would be over 12 and over 27.
    model = ots.AdaptiveOTSMDP(observation_space=Discrete(1), action_space=Discrete(2), horizon=1)
    model.observe(0, np.arange(20_000).clip(0, 1), np.zeros(20_000))
    model.chance[0], model.stats.totals[EPISODES] = 0.5, episode - 1
    model.act(0)
    prior = (0.25 + 14 / 3) * 0.5 * np.log(episode + 3) / 9
    assert model._learner.cursors[0].lane.q[0, 0] == pytest.approx(
        np.sqrt(square * prior), rel=1e-4
    )


def test_the_survey_counts_varied_pairs_and_their_variance():
    # Five pairs are repeated. The first move has two successors, and one reward alternates.
    model = after_episodes([(0, POOR, 0.0)] * 4 + [(0, RICH, r) for r in (1.0, 1.0, 0.0, 1.0)])
    assert model.chance[0] == pytest.approx((2 + 1) / (5 + 2))
    assert model.noise[0] == pytest.approx(0.25 / (1 + 7 / 8 + 4 * 1 / 2))


@pytest.mark.parametrize(
    ("failures", "fair_reward", "due"),
    [(8, 0.2, True), (9, 0.2, False), (6, 0.9, False), (5, 0.9, True)],
)
def test_an_unlucky_action_is_retried_for_longer_when_little_luck_is_needed(
    failures, fair_reward, due
):
    # With chance 1/2 and about 10,000 visits, the limit is 1.5 + 9.21 - 2.08 = 8.63. The top
    # outcome is 1 + 1, so p is about 0.12 or 0.47, and -2.5 ln(1 - p) 0.31 or 1.56.
    model = after_episodes([(0, POOR, 0.0)] * failures + [(1, FAIR, fair_reward)] * 10_000)
    model.chance[0], lane = 0.5, model._learner.cursors[0].lane
    lane.values[1, :4], lane.values[2, START] = (0, 0, fair_reward, 1), fair_reward + 0.03
    lane.q[1, 0] = 0
    assert model.unlucky_action(lane, 0, START, 1) == (0 if due else 1)

"""The adaptive rule, against its formula in plain NumPy."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import ots_agents as ots
from support import own_env, random_mdp


def documented(outcomes, variances, top, z, traffic, busy, n_actions, floor, urgency, reach):
    """Rate pairs from the list of each one's outcomes. All have been tried at least twice."""
    n, means = (np.array(list(map(f, outcomes))) for f in (len, np.mean))
    # One imaginary pair pays the top, or 1 less, with a uniform chance.
    centre = np.mean([*means, top - 0.5])
    within = np.mean([*(variances * n / (n - 1)), 1 / 6])
    total = max(
        np.mean([*(variances + (means - centre) ** 2), 0.25 + (top - 0.5 - centre) ** 2]), within
    )
    m = within / (total - within + total / (len(n) + 1))
    mean = (n * means + m * centre) / (n + m)
    variance = (n * (variances + (means - mean) ** 2) + m * (total + (centre - mean) ** 2)) / (
        n + m
    )
    least = np.sqrt(floor * (1 + busy) * np.log(1 + urgency * traffic / (n_actions * (n + 1))))
    x = np.maximum(0.5 * z, least)
    return np.minimum(
        top, mean + x * np.sqrt(variance / (n + m + 1)) + reach * x**2 * (top - mean) / (n + 1)
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("smooth", [False, True])
def test_bandit_indices_follow_the_formula(seed, smooth):
    rng = np.random.default_rng(seed)
    rewards = [
        rng.beta(3 * mean, 3 - 3 * mean, n) if smooth else 1.0 * (rng.random(n) < mean)
        for mean, n in zip(rng.uniform(0.1, 0.9, 5), rng.integers(5, 400, 5), strict=True)
    ]
    model = ots.AdaptiveOTS(action_space=Discrete(5), reward_range=(0, 1), seed=seed)
    model.observe(0, np.repeat(range(5), list(map(len, rewards))), np.hstack(rewards))
    arm, lane = model.act(0), model._learner.cursors[0].lane
    z, variances = (
        lane.noise.draws[lane.noise.current[0], 0, :5],
        np.array(list(map(np.var, rewards))),
    )
    expected = documented(rewards, variances, 1, z, model.num_timesteps, 1, 5, 0.4, 25, 0.6)
    assert lane.indices[:5] == pytest.approx(expected, abs=1e-3)
    assert lane.indices[arm] == lane.indices[:5].max()


@pytest.mark.parametrize("seed", range(5))
def test_mdp_values_follow_the_formula(seed):
    rng, shape = np.random.default_rng(seed), (3, 4, 2)
    model = ots.AdaptiveOTSMDP("MlpPolicy", own_env(random_mdp(seed), reward_noise="bernoulli"))
    log = {}
    for step, state, action in np.ndindex(shape):
        n = rng.integers(4, 60)
        paid, reached = log[step, state, action] = (
            rng.random(n) ** 2,
            np.arange(n) % 4 // (1 + action * state % 2),
        )
        model.observe(4 * step + state, action, paid, 4 * step + 4 + reached, step == 2)
    model.act(0)
    lane, values, episode = model._learner.cursors[0].lane, np.zeros(4), model.counts[2].sum() + 1
    for step in (2, 1, 0):
        pairs = [log[step, state, action] for action, state in np.ndindex(2, 4)]
        outcomes = [paid + values[reached] for paid, reached in pairs]
        variances = np.array([paid.var() + values[reached].var() for paid, reached in pairs])
        visits, z = (
            np.tile(model.counts[step].sum(axis=1), 2),
            lane.noise.draws[lane.noise.current[0], step, :8],
        )
        traffic, busy = visits + episode / 4, np.minimum(visits / episode, 1)
        q = documented(outcomes, variances, 1 + values.max(), z, traffic, busy, 2, 0.4, 12, 0.35)
        assert lane.q[2 - step, :8] == pytest.approx(q, abs=2e-3)
        values = q.reshape(2, 4).max(axis=0)


@pytest.mark.parametrize("by_predict", [False, True])
def test_a_batch_is_shared_among_close_arms(by_predict):
    model = ots.AdaptiveOTS(action_space=Discrete(4), seed=0)
    for arm, wins in enumerate([15, 16, 18, 21]):
        model.observe(0, arm, np.arange(500) < wins)
    arms = (
        model.predict(np.zeros(2000, int))[0] if by_predict else [model.act(0) for _ in range(2000)]
    )
    assert 0.3 < np.mean(np.equal(arms, 3)) < 0.95


def test_outcomes_that_never_come_are_given_up():
    env = gym.make("OTS/BernoulliBandit-v0", means=[0.5, 0.6])
    model = ots.AdaptiveOTS("MlpPolicy", env, seed=0).learn(4)
    for _ in range(20_000):
        model.act(0)
    model.learn(100)
    assert model._learner.cursors[0].own["decisions"].sum() == 104

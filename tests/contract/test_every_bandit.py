"""What a live service needs from every bandit agent, with or without contexts."""

import io

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from scipy.stats import beta

from ots_agents import AGENTS, AdaptiveOTS, BetaTS, LinOTS
from support import BANDIT_AGENTS, each

every_bandit = each(BANDIT_AGENTS + AGENTS.able(observations="features"))


def new(agent, n_arms=2, **settings):
    """Return an agent, and a function that makes a batch of observations for it."""
    if agent in BANDIT_AGENTS:
        return agent(action_space=Discrete(n_arms), seed=0, **settings), lambda n: np.zeros(n, int)
    spaces = {"observation_space": Box(1, 2, (1,)), "action_space": Discrete(n_arms)}
    rng = np.random.default_rng(1)
    return agent(**spaces, seed=0, **settings), lambda n: 1 + rng.random((n, 1))


def serve(model, visitors, means, n_batches, size=10):
    rng, played = np.random.default_rng(2), []
    for _ in range(n_batches):
        played.append(arms := model.act(shown := visitors(size)))
        model.observe(shown, arms, rng.random(size) < np.take(means, arms))
    return np.ravel(played)


@every_bandit
def test_a_new_arm_is_found_and_nothing_is_lost(agent):
    model, visitors = new(agent)
    serve(model, visitors, [0.1, 0.3], 30)
    before = model.counts.ravel().tolist()
    model.add_arms(2).save(file := io.BytesIO())
    model = agent.load(file)
    assert model.counts.ravel().tolist() == [*before, 0, 0]
    assert (model.action_space, model.num_timesteps) == (Discrete(4), 300)
    assert np.mean(serve(model, visitors, [0.1, 0.3, 0.1, 0.9], 200)[-500:] == 3) > 0.7


@every_bandit
def test_logged_probabilities_give_each_arms_true_value(agent):
    (model, visitors), rng = new(agent, 4), np.random.default_rng(3)
    means, estimates, mask = np.array([0.2, 0.5, 0.7, 1]), [], [True, True, True, False]
    for _ in range(30):
        arms, chances = model.act_with_probability(shown := visitors(50), mask, uniform_share=0.3)
        model.observe(shown, arms, rewards := rng.random(50) < means[arms])
        estimates.extend(np.eye(4)[arms] * (rewards / chances)[:, None])
    errors = np.abs(np.mean(estimates, axis=0) - means * mask)
    assert (errors <= 3.5 * np.std(estimates, axis=0) / np.sqrt(1500)).all()
    arm, chance = model.act_with_probability(visitors(1)[0], uniform_share=1)
    assert (type(arm), chance) == (int, 0.25)


@each([BetaTS, AdaptiveOTS, LinOTS])
def test_a_half_life_follows_a_change(agent):
    model, visitors = new(agent, 3, half_life=2000)
    serve(model, visitors, [0.6, 0.5, 0.4], 2000)
    model.save(file := io.BytesIO())
    assert np.mean(serve(agent.load(file), visitors, [0.6, 0.5, 0.7], 2000)[-10_000:] == 2) > 0.8


@each([BetaTS, AdaptiveOTS])
def test_a_round_counts_half_after_a_half_life(agent):
    model, _ = new(agent, half_life=10)
    model.observe(0, [0] + [1] * 9 + [0], [1] + [0] * 10)
    assert model.q_values.ravel() == pytest.approx([0.5 / 1.5, 0])
    model.observe(0, 1, np.ones(2000))  # until nothing is left of arm 0
    assert model.counts.ravel().tolist() == [0, 14]  # the sum of 2^(-k / 10) from k = 1
    assert model.action_probabilities(0).sum() == 1


@each([BetaTS])
@pytest.mark.parametrize("prior", [(2, 30), (0.05, 0.05)])
def test_a_beta_prior(agent, prior):
    model, _ = new(agent, prior=prior)
    model.observe(0, 0, [1, 0, 0])
    draws = beta.rvs(*np.add(prior, [[1, 2], [0, 0]]).T, size=(10**5, 2), random_state=0)
    assert model.action_probabilities(0)[1] == pytest.approx(draws.argmax(axis=1).mean(), abs=0.015)
    with pytest.raises(ValueError, match="prior must be"):
        new(agent, prior=(1, 0))

"""What the adaptive agents estimate for themselves, against hand calculations."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete

import ots_agents as ots

START, POOR, FAIR, RICH = range(4)


@pytest.mark.parametrize("seed", range(5))
def test_scatter_is_the_sum_of_squares_about_each_mean_on_any_scale(seed):
    rng = np.random.default_rng(seed)
    arms, rewards = rng.integers(3, size=60), rng.normal(size=60) * np.linspace(0.1, 9, 60)
    model = ots.AdaptiveOTS(action_space=Discrete(3))
    model.observe(0, arms, rewards)
    expected = sum(np.var(rewards[arms == arm]) * np.sum(arms == arm) for arm in range(3))
    assert model.scatter[0] * model.stats.width**2 == pytest.approx(expected)


def after_episodes(episodes):
    """Log two-step episodes of (first action, state reached, its reward), on every action there."""
    spaces = {"observation_space": Discrete(4), "action_space": Discrete(2)}
    model = ots.AdaptiveOTSMDP(**spaces, horizon=2, stationary=False, seed=0)
    for number, (action, state, reward) in enumerate(episodes):
        model.observe(START, action, 0.0, state, False, False)
        model.next_survey[0] = 0
        model.observe(state, number % 2, reward, state, False, True)
    return model


def test_the_survey_counts_varied_pairs_and_their_variance():
    # Five pairs are repeated. The first move has two successors, and one reward alternates.
    model = after_episodes([(0, POOR, 0.0)] * 4 + [(0, RICH, r) for r in (1.0, 1.0, 0.0, 1.0)])
    assert model.chance[0] == pytest.approx((2 + 1) / (5 + 2))
    assert model.noise[0] == pytest.approx(0.25 / (1 + 7 / 8 + 4 * 1 / 2))


@pytest.mark.parametrize(
    ("failures", "fair_reward", "due"),
    [(6, 0.2, True), (8, 0.2, False), (6, 0.9, False), (4, 0.9, True)],
)
def test_an_unlucky_action_is_retried_for_longer_when_little_luck_is_needed(
    failures, fair_reward, due
):
    # With chance 1/2 and about 10,000 visits, the limit is 1.3 + 7.37 - 1.39 = 7.28. The top
    # outcome is 1 + 1, so p is about 0.1 or 0.45, and -2 ln(1 - p) about 0.2 or 1.2.
    model = after_episodes([(0, POOR, 0.0)] * failures + [(1, FAIR, fair_reward)] * 10_000)
    model.chance[0], lane = 0.5, model._cursors[0].lane
    lane.values[1, :4], lane.values[2, START] = (0, 0, fair_reward, 1), fair_reward + 0.03
    lane.q[1, 0] = 0
    assert model.is_due(lane, 0, START, 0) == due

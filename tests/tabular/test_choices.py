"""What agents choose after a log of transitions, against their formulas."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize, stats

import ots_agents as ots
from transcriptions import PRACTICAL, gittins_by_retirement, step_statistics

N_DRAWS = 200_000
WINS, PULLS = np.array([60, 8]), np.array([100, 20])
COINS = [np.arange(pulls) < wins for wins, pulls in zip(WINS, PULLS, strict=True)]


def blank(agent, n_observations=1, n_actions=2, seed=0, **settings):
    spaces = gym.spaces.Discrete(n_observations), gym.spaces.Discrete(n_actions)
    return agent(observation_space=spaces[0], action_space=spaces[1], seed=seed, **settings)


def after_pulls(agent, rewards, **settings):
    """Return an agent that has seen each arm's list of rewards."""
    model = blank(agent, n_actions=len(rewards), horizon=1, **settings)
    for arm, paid in enumerate(rewards):
        for reward in paid:
            model.observe(0, arm, float(reward), 0, True)
    return model


def assert_chances(model, indices):
    """Check that the second action is played as often as it tops the `indices` [draw, action]."""
    chance = model.action_probabilities(0, n_samples=20_000)[1]
    assert chance == pytest.approx(np.mean(indices[..., 1] > indices[..., 0]), abs=0.012)


def normals(*shape):
    return np.random.default_rng(0).standard_normal((N_DRAWS, *shape))


def ubev(factor, delta=0.1):
    log_term = np.log(27 * 2 / delta)
    return lambda mean, n: mean + factor * np.sqrt((2 * np.log(np.log(n)) + log_term) / n)


def q_learning(mean, n):
    doubt = (1 + np.log(221)) / n
    return mean + 2 * (0.03 * np.sqrt(doubt) + 0.3 * doubt)


def ucbvi(mean, n):
    return mean + 0.01 * 7 * np.log(5 * 2 * 1000 / 1e-4) / np.sqrt(n)


THEORY = {"constants": "theory", "n_episodes": 1000, "delta": 1e-4}


@pytest.mark.parametrize(
    ("agent", "settings", "index"),
    [
        (ots.UBEV, {}, ubev(0.4)),
        (ots.UBEV, {"scale": 0.5, "delta": 1e-4}, ubev(0.2, 1e-4)),
        (ots.UCBVI, {"scale": 0.01, **THEORY}, ucbvi),
        (ots.QLearning, {"optimistic": True, "scale": 2}, q_learning),
    ],
)
def test_a_bonus_is_worth_what_its_formula_says(agent, settings, index):
    even = optimize.brentq(lambda mean: index(mean, 200) - index(0.2, 20), 0, 1)
    for margin, best in ((0.003, 0), (-0.003, 1)):
        assert after_pulls(agent, [[even + margin] * 200, [0.2] * 20], **settings).act(0) == best


def test_ucb_advantage_scales_its_bonus():
    # Stages of 1, 2, 4, ... end after 15 and 127 visits. Sure rewards leave only 4 / n.
    even = 0.2 + 0.5 * 4 * (1 / 15 - 1 / 127)
    for margin, best in ((0.003, 0), (-0.003, 1)):
        model = after_pulls(ots.UCBAdvantage, [[even + margin] * 127, [0.2] * 15], scale=0.5)
        assert model.act(0) == best


@pytest.mark.parametrize(
    ("name", "settings", "formula"), [each for each in PRACTICAL if "Adaptive" not in each[0]]
)
def test_scale_multiplies_the_noise_or_the_bonus(name, settings, formula):
    x = step_statistics(WINS[None], WINS[None], PULLS[None, :, None], np.zeros(1))
    x.k, x.left, x.z = 121, 1, normals(1 if name == "SSR" else 2)
    if name == "NARL":
        x.z, settings = normals(2, 3).max(axis=-1), {"n_draws": 3}
    model = after_pulls(ots.AGENTS[name], COINS, scale=2.5, **settings)
    assert_chances(model, x.r + 2.5 * (formula(x)[0] - x.r))


@pytest.mark.parametrize(("threshold", "best"), [(4.1, 0), (4.2, 1)])  # 20 / ln 121 = 4.17
def test_clipped_rlsvi_trusts_a_pair_past_its_threshold(threshold, best):
    assert after_pulls(ots.RLSVI, COINS, clipped=True, scale=0, threshold=threshold).act(0) == best


def test_mots_follows_its_settings_and_counts_rounds_if_given_no_length():
    ceiling = np.sqrt(3 * np.log(121 / (2 * PULLS)).clip(0))
    indices = WINS / PULLS + 0.7 * np.minimum(normals(2) / np.sqrt(0.25), ceiling) / np.sqrt(PULLS)
    assert_chances(after_pulls(ots.MOTS, COINS, rho=0.25, alpha=3, scale=0.7), indices)


@pytest.mark.parametrize("scale", [0.7, 3])
def test_scale_divides_a_posteriors_counts_by_its_square(scale):
    posterior = stats.beta(1 + WINS / scale**2, 1 + (PULLS - WINS) / scale**2)
    draws = posterior.rvs((N_DRAWS, 2), random_state=0)
    assert_chances(after_pulls(ots.PSRL, COINS, scale=scale), draws)


def test_opsrl_weighs_its_prior_against_the_moves_seen():
    model = blank(
        ots.OPSRL,
        3,
        horizon=2,
        clocked=True,
        stationary=False,
        n_models=1,
        scale=2,
        prior_visits=3,
        prior_reward=1.5,
    )
    for action in np.repeat([0, 1], PULLS):
        model.observe(0, action, 0.8 - 0.4 * action, 1)
        model.observe(1, action, 0.0, 2, True)
    rng, n, size, paid = np.random.default_rng(0), PULLS / 4, (N_DRAWS, 2), np.array([0.8, 0.4])
    ahead, imaginary = rng.beta(1, 1 + n, size).max(axis=1, keepdims=True), rng.beta(3, n, size)
    rewards = rng.beta(1 + PULLS * n * paid, 0.25 + PULLS * n * (1 - paid), size)  # steady
    assert_chances(model, rewards + 1.5 * imaginary + (1 - imaginary) * ahead)


def test_lazy_dp_ts_shifts_its_means_up():
    blocks, means, rng = np.array([512, 64]), np.array([0.5, 0.4]), np.random.default_rng(0)
    rewards = [[mean] * (2 * block - 1) for mean, block in zip(means, blocks, strict=True)]
    sums = blocks * means + (rng.laplace(size=(N_DRAWS, 2)) + 3 * np.log2(1151)) / 5
    draws = rng.beta(1 + sums, 1 + blocks - sums)
    models = (after_pulls(ots.LazyDPTS, rewards, seed=seed, epsilon=5) for seed in range(10))
    chance = np.mean([model.action_probabilities(0, n_samples=2000)[1] for model in models])
    assert chance == pytest.approx(draws.argmax(axis=1).mean(), abs=0.03)


@pytest.mark.parametrize(("a", "b"), [(80, 70), (30, 170), (400, 100)])
def test_gittins_indices_past_the_table_keep_a_bonus_for_learning(a, b):
    mean, n = a / (a + b), a + b
    spread = n * np.sqrt((2 * np.log(1 / 0.99) + 1 / n) * mean * (1 - mean))
    whittle = mean * (1 - mean) / (spread + mean - 0.5)
    bonus = ots.gittins_index(a, b, 0.99) - mean
    assert bonus == pytest.approx(whittle)
    assert bonus == pytest.approx(gittins_by_retirement(a, b, 0.99) - mean, rel=0.25)


def test_gittins_counts_part_of_a_success():
    # Half a success lies midway between the tables' 0.5001 and 0.8001.
    for mean, best in ((0.66, 0), (0.64, 1)):
        assert after_pulls(ots.Gittins, [[mean] * 1000, [0.5]], gamma=0.9).act(0) == best


def test_exp3_counts_rounds_and_rescales_its_gains():
    def chances(gains, round):
        mix = min(1, np.sqrt(2 * np.log(2) / ((np.e - 1) * round)))
        weights = np.exp(mix * gains / 2)
        return (1 - mix) * weights / weights.sum() + mix / 2

    model, gains, top = blank(ots.Exp3), np.zeros(2), 1
    for round, (arm, reward) in enumerate([(0, 1.0), (1, 0.0)] * 100 + [(0, 3.0)], 1):
        model.observe(0, arm, reward)
        top = max(top, reward)
        gains[arm] += reward / chances(gains / top, round)[arm]
    assert model.action_probabilities(0) == pytest.approx(chances(gains / top, 202), abs=0.012)


GREEDY = [
    (ots.QLearning, {"epsilon": 0}),
    (ots.UCBAdvantage, {"scale": 0}),
    (ots.FastTS, {"scale": 0}),
    (ots.UCBVI, {"scale": 0}),
]


def two_steps(agent, **settings):
    """Return an agent that starts at observation 0, and takes its last step from 3, 4 or 5."""
    return blank(agent, 9, horizon=2, clocked=True, stationary=False, **settings)


def show_last_step(model, observation, reward, times=3):
    for action in [0, 1] * times:
        model.observe(observation, action, reward, 6, True)


def first_choices(model, first_ends=False):
    """Show that action 0 leads to 3 and action 1 to 4, and return the chance of each."""
    for _ in range(2):
        model.observe(0, 0, 0.0, 3, first_ends)
        model.observe(0, 1, 0.0, 4)
    return model.action_probabilities(0, n_samples=20).tolist()


@pytest.mark.parametrize("times_again", [0, 2])
@pytest.mark.parametrize(("agent", "settings"), GREEDY)
def test_values_keep_their_worth_when_the_reward_range_widens(agent, settings, times_again):
    for rival, expected in ((0.19, [1, 0]), (0.21, [0, 1])):
        model = two_steps(agent, **settings)
        show_last_step(model, 3, 0.2)
        show_last_step(model, 5, -1.0)
        show_last_step(model, 3, 0.2, times_again)
        show_last_step(model, 4, rival)
        assert first_choices(model) == expected


@pytest.mark.parametrize(("agent", "settings"), GREEDY)
def test_an_early_end_is_worth_nothing(agent, settings):
    for rival, expected in ((-0.01, [1, 0]), (0.01, [0, 1])):
        model = two_steps(agent, reward_range=(-1, 2), **settings)
        show_last_step(model, 4, rival)
        assert first_choices(model, first_ends=True) == expected


def test_variances_survive_a_wider_reward_range():
    rewards = [*COINS, [-1] * 100]
    model = after_pulls(ots.TSMDP, rewards)
    wins, squares = (PULLS + WINS) / 2, (PULLS + 3 * WINS) / 4  # 0 and 1 become 1/2 and 1
    x = step_statistics(wins[None], squares[None], PULLS[None, :, None], np.zeros(1))
    assert_chances(model, x.r + normals(2) * x.error)


def test_untried_pairs_are_shown_at_the_least_possible():
    q = two_steps(ots.UCBVI, reward_range=(-3, 1)).q_values
    assert q[:, 0, 0].tolist() == [-6, -3]


def test_a_pooled_plan_is_renewed_when_a_pairs_visits_double():
    model, actions = blank(ots.UCBVI, horizon=12, stationary=True, scale=0), []
    for action, reward in [(0, 0.1)] * 2 + [(1, 0.06)] * 10:
        model.observe(0, action, reward, 0)
    for _ in range(5):
        actions.append(model.act(0))
        model.observe(0, actions[-1], 0.06 * actions[-1], 0)
    assert actions == [0, 0, 1, 1, 1]  # two more visits halve the mean to 0.05


@pytest.mark.parametrize(("chances", "n_layers"), [((0.3, 0.3), 1), ((0.1, 0.7), 2)])
def test_steps_are_pooled_unless_their_moves_differ(chances, n_layers):
    for seed in range(10):
        model, rng = blank(ots.UCBVI, 2, horizon=2), np.random.default_rng(seed)
        for middle, last in (rng.random((300, 2)) < chances).astype(int):
            model.observe(0, 0, 0.0, middle)
            model.observe(middle, 0, 0.0, last, False, True)
        assert len(model.counts) == n_layers


@pytest.mark.parametrize("reward", [-1.1, 2.1])
def test_a_declared_reward_range_holds_at_both_ends(reward):
    with pytest.raises(ValueError, match="outside reward_range"):
        blank(ots.LazyDPTS, reward_range=(-1, 2)).observe(0, 0, reward)


def test_ucb_advantages_references_follow_a_wider_reward_range():
    # True references leave no advantage: action 0's extra bonus is 3 scale deviation / sqrt(n).
    even = 0.4 + 3 * 0.1 * 0.3 / np.sqrt(2)
    for margin, best in ((-0.003, 0), (0.003, 1)):
        model = two_steps(ots.UCBAdvantage, scale=0.1, reference_visits=4)
        for observation, reward in ((3, 0.1), (4, 0.7), (5, even + margin)):
            show_last_step(model, observation, reward, times=2)
        model.observe(1, 0, -1.0, 3)
        for action, reached in ((0, 3), (0, 4), (1, 5), (1, 5)):
            model.observe(0, action, 0.0, reached)
        assert model.act(0) == best

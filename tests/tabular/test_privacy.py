import io
import math
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from stable_baselines3.common.env_util import make_vec_env

from ots_agents import LazyDPTS, PrivateOTSMDP, PrivateUCBVI, compare
from ots_agents.tabular.private import calibration, denoising
from support import each, play, regret

both = each([PrivateOTSMDP, PrivateUCBVI])
SPACES = {"observation_space": Discrete(2), "action_space": Discrete(2)}


def new(agent, **options):
    return agent(**SPACES | {"horizon": 2, "reward_range": (0, 1), "n_episodes": 10**5} | options)


def teach(model, n_people, state=0, action=0, reward=1.0):
    """Show it people who stay in one state for the whole horizon."""
    n_steps = n_people * model.horizon
    model.observe(np.full(n_steps, state), action, reward, state)


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-6), (0.1, 1e-9), (8, 1e-3)])
def test_the_noise_spends_exactly_the_budget(epsilon, delta):
    s = calibration.noise_multiplier(epsilon, delta)

    def excess(x):
        return stats.norm.pdf(x, 1, s) - math.exp(epsilon) * stats.norm.pdf(x, 0, s)

    start = 0.5 + epsilon * s * s  # where the excess becomes positive
    assert integrate.quad(excess, start, start + 20 * s, epsabs=0)[0] == pytest.approx(delta, 1e-6)


STEPS = st.lists(
    st.tuples(st.integers(0, 1), st.sampled_from([-5.0, 0.0, 0.3, 1.0, 9.0]), st.integers(0, 1)),
    min_size=1,
    max_size=3,
)


@pytest.mark.xdist_group("PrivateOTSMDP")
@given(STEPS, STEPS, st.booleans())
def test_no_episode_moves_the_sums_by_more_than_the_sensitivity(first, second, pooled):
    def sums(steps):
        model, state = new(PrivateOTSMDP, horizon=3, stationary=pooled), 0
        for number, (action, reward, after) in enumerate(steps, 1):
            model.observe(state, action, reward, state := after, number == len(steps))
        assert model.num_timesteps == 3  # whatever its length
        return model.raw

    assert np.linalg.norm(sums(first) - sums(second)) <= calibration.sensitivity(3, pooled) + 1e-9


def audited_epsilon(statistic, n_trials=1000):
    """Return a 99% lower bound on epsilon, from how well a threshold tells two data sets apart."""
    high, low = ([statistic(side, 2 * i + side) for i in range(n_trials)] for side in (1, 0))
    # The first fifth sets the threshold, and the rest judge it.
    n_first, n = n_trials // 5, n_trials - n_trials // 5
    threshold = np.quantile(low[:n_first], 0.97)
    hits, alarms = (np.sum(np.array(each[n_first:]) > threshold) for each in (high, low))
    power = stats.beta.ppf(0.005, hits, n - hits + 1) if hits else 1e-6
    return math.log(max(power - 1e-6, 1e-9) / stats.beta.ppf(0.995, alarms + 1, n - alarms))


@both
@pytest.mark.parametrize("share_of_noise", [1, 0.1])
def test_an_audit_finds_a_leak_only_where_there_is_one(agent, share_of_noise, monkeypatch):
    multiplier = share_of_noise * calibration.noise_multiplier(1, 1e-6)
    monkeypatch.setattr(calibration, "noise_multiplier", lambda *_: multiplier)
    n_people = new(agent, horizon=1).next_release(0) if agent is PrivateOTSMDP else 2

    def statistic(side, seed):
        """The first person differs in both the reward and the next state."""
        model, total = new(agent, horizon=1, n_episodes=3, seed=seed), 0.0
        model.observe(0, 0, float(side), 1 - side)
        for n_more in (0, n_people - 1):
            if agent is PrivateOTSMDP and n_more:  # the same as that many people with reward 0.5
                model.raw[0, 0, 0, 0, 0] += n_more - 1
                model.stats.totals[:] += n_more - 1
            if n_more:
                model.observe(0, 0, 0.5, 0)
            to_first, to_second, _, paid = model.get_parameters()["sums"][0, 0, 0]
            total += to_first - to_second + paid
        return total

    assert (audited_epsilon(statistic, 500) > 1) == (share_of_noise < 1)


@each([LazyDPTS])
@pytest.mark.parametrize("share_of_noise", [1, 0.1])
def test_an_audit_of_the_bandit_agent(agent, share_of_noise):
    def statistic(side, seed):
        model = agent(action_space=Discrete(2), epsilon=1 / share_of_noise, seed=seed)
        model.observe(0, 0, float(side))
        return model.noisy_sums[0]

    assert (audited_epsilon(statistic) > 1) == (share_of_noise < 1)


def all_that_shows(model):
    return [
        *(model.counts, model.transition_counts, model.q_values, model.greedy_policy),
        *(model.action_probabilities([0, 1], n_samples=50), model.num_timesteps),
        *(model.predict([0, 1] * 10, deterministic=each)[0] for each in (False, True)),
        [model.act(0) for _ in range(20)],
        model.get_parameters(),
    ]


@both
def test_raw_data_change_nothing_that_shows(agent):
    models = new(agent, seed=0), new(agent, seed=0)
    for model in models:
        teach(model, 4096)
    teach(models[0], 3)
    models[1].observe(1, 1, 1e9, 0, terminated=True, action_masks=[False, True])
    models[1].observe(0, 1, -1e9, 1, truncated=True)
    teach(models[1], 1, state=1, action=1)
    assert models[0].counts.any() and not np.array_equal(models[0].raw, models[1].raw)
    np.testing.assert_equal(*map(all_that_shows, models))


@both
def test_a_released_copy_holds_no_raw_data_and_goes_on(agent):
    def members(model):
        model.save(file := io.BytesIO())
        archive = zipfile.ZipFile(file)
        return {name: archive.read(name) for name in archive.namelist() if "lanes" not in name}

    models = new(agent, seed=0), new(agent, seed=0)
    for state, model in enumerate(models):
        teach(model, 4096)
        teach(model, 3, state)
    assert members(models[0]) != members(models[1])
    copies = [model.released() for model in models]
    first, second = map(members, copies)
    assert [name for name in first if first[name] != second[name]] == ["agent.json"]  # new entropy
    assert copies[0].seed is None and np.array_equal(copies[0].counts, models[0].counts)
    teach(copies[0], 12_000)
    assert 9000 < copies[0].counts[0, 0, 0] < 17_500


@both
def test_without_a_seed_even_copies_draw_other_noise(agent):
    new(agent).save(file := io.BytesIO())
    models = agent.load(file), agent.load(file)
    for model in models:
        teach(model, 4096)
    assert not np.array_equal(*(model.get_parameters()["sums"] for model in models))


@pytest.mark.xdist_group("PrivateUCBVI")
def test_the_tree_keeps_each_nodes_noise():
    model, noises = new(PrivateUCBVI, observation_space=Discrete(20), n_episodes=15, seed=0), [0]
    for _ in range(7):
        teach(model, 1)
        noises.append(model.get_parameters()["sums"] - model.raw[0])
    sigma = calibration.noise_multiplier(1, 1e-6) * math.sqrt(3 * 2 * 4)  # 2 steps and 4 levels
    for k, nodes in ((4, 1), (6, 2), (7, 3)):
        assert noises[k].std() == pytest.approx(sigma * math.sqrt(nodes), rel=0.06)
    assert (noises[7] - noises[6]).std() == pytest.approx(sigma, rel=0.06)
    with pytest.raises(ValueError, match="budget is spent"):
        teach(model, 9)


@both
def test_what_would_leak_is_refused(agent):
    with pytest.raises(ValueError, match="pass reward_range"):
        agent("MlpPolicy", "FrozenLake-v1")
    with pytest.raises(ValueError, match="on one env"):
        agent("MlpPolicy", make_vec_env("FrozenLake-v1", 2), reward_range=(0, 1)).learn(400)
    assert agent("MlpPolicy", make_vec_env("OTS/Garnet-v0", 2)).learn(400).num_timesteps == 400
    new(agent).save(file := io.BytesIO())
    with pytest.raises(ValueError, match="cannot change"):
        agent.load(file, epsilon=5)


@both
def test_logs_show_neither_rewards_nor_lengths(agent, capsys):
    def log(**arguments):
        env = gym.make("FrozenLake-v1", max_episode_steps=8, **arguments)
        agent("MlpPolicy", env, reward_range=(0, 1), verbose=1).learn(8 * 1000)
        return [line.split() for line in capsys.readouterr().out.splitlines() if "|" in line]

    first, second = log(desc=["SG"]), log(desc=["SFFFFFFFFG"])
    assert first == second != []


@both
def test_it_learns_with_early_ends_and_masks(agent):
    grid = gym.make("OTS/GridWorld-v0", map=["S.H", "..G"], horizon=5)
    shop = gym.make("OTS/Inventory-v0", capacity=3, mean_demand=2, order_cost=1, horizon=3)
    for env, n_episodes in ((grid, 20_000), (shop, 2000)):
        options = {"epsilon": 1000, "seed": 0}
        model = agent("MlpPolicy", env, **options).learn_episodes(n_episodes)
        before, uniform = env.cumulative_regret, type(env)(env.mdp)
        model.learn_episodes(500)
        play(agent("MlpPolicy", uniform, epsilon=0.01, seed=0), uniform, 500 * env.mdp.horizon)
        assert env.cumulative_regret - before < 0.1 * uniform.cumulative_regret


@pytest.mark.xdist_group("PrivateOTSMDP")
def test_compare_counts_real_steps_and_regret_flattens():
    grid = "GridWorld", {"map": ["SH", ".G"], "horizon": 4}
    results = compare(grid, PrivateOTSMDP, n_steps=301, seeds=1, progress_bar=False)
    assert results.frame.step.max() == 301
    runs = [regret(PrivateOTSMDP, gym.make("OTS/Bandit5-v0"), n) for n in (1e5, 1e6)]
    assert runs[1] < 2 * runs[0]


@given(st.lists(st.floats(-10, 10), min_size=2, max_size=5))
def test_counts_are_the_nearest_with_the_same_sum(noisy):
    total = max(sum(noisy), 0)
    nearest = optimize.minimize(
        lambda x: np.sum((x - noisy) ** 2),
        np.full(len(noisy), total / len(noisy)),
        bounds=[(0, None)] * len(noisy),
        constraints={"type": "eq", "fun": lambda x: x.sum() - total},
        tol=1e-10,
    )
    assert denoising._projected(np.array(noisy)) == pytest.approx(nearest.x, abs=1e-3)

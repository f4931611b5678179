"""Regret against independent implementations, and against what the docs promise.

`python tests/plain_agents.py` prints the reference figures, but for two that were measured on the
same problem with other libraries: statisticalrl's IMED (101 ± 4) and SMPyBandits' klUCB (172 ± 11).
"""

import functools

import gymnasium as gym
import numpy as np
import pytest

import ots_agents as ots
from ots_agents.experiments.thesis import MDP_ALGORITHMS
from ots_gym import TabularMDP
from support import BANDIT_AGENTS, MDP_AGENTS, fork, own_env, regret

THESIS_MDP_AGENTS = [ots.AGENTS[name] for name in MDP_ALGORITHMS]
LINEAR = (ots.EpsilonGreedy, ots.Gittins, ots.QLearning)


def regrets(agent, name, n_episodes, n_seeds, **settings):
    """Return the regret for each seed, on that seed's instance."""
    envs = (gym.make(f"OTS/{name}-v0", instance_seed=seed) for seed in range(n_seeds))
    return np.array(
        [regret(agent, env, n_episodes, seed, **settings) for seed, env in enumerate(envs)]
    )


def late_regret(agent, env, n_episodes, n_last, seed=0, **settings):
    """Return the regret an episode over the last few."""
    model = agent("MlpPolicy", env, seed=seed, **settings).learn_episodes(n_episodes - n_last)
    before = env.cumulative_regret
    model.learn_episodes(n_last)
    return (env.cumulative_regret - before) / n_last


@pytest.mark.parametrize(
    ("agent", "settings", "expected", "tolerance"),
    [
        (ots.UCB1, {}, 1850, 0.03),
        (ots.TS, {}, 933, 0.03),
        (ots.OTS, {}, 870, 0.03),
        (ots.OTSPlus, {}, 1481, 0.03),
        (ots.OTSPlus, {"c": 3}, 2448, 0.03),
        (ots.BetaTS, {}, 112, 0.06),
        (ots.IMED, {}, 101, 0.06),
        (ots.KLUCB, {}, 172, 0.06),
    ],
)
def test_bandit10_matches_independent_implementations(agent, settings, expected, tolerance):
    assert regrets(agent, "Bandit10", 100_000, 100, **settings).mean() == pytest.approx(
        expected, rel=tolerance
    )


def test_psrl_matches_independent_implementations():
    assert regrets(ots.PSRL, "SparseMDP", 10_000, 20).mean() == pytest.approx(496, rel=0.1)


@pytest.mark.parametrize("agent", THESIS_MDP_AGENTS)
def test_the_thesis_agents_learn_and_keep_flattening(agent):
    limit = 800 if agent in (ots.OTSMDP, ots.OTSMDPPlus, ots.FastTS) else 2500
    results = ots.compare("SparseMDP", agent, n_episodes=1e6, seeds=10, checkpoints=[1e4, 1e5])
    early, middle, late = results.frame.groupby("episode").regret.mean()
    assert early < limit
    assert (late - middle) / 9e5 < (middle - early) / 9e4 / 3


@pytest.mark.parametrize("agent", [*THESIS_MDP_AGENTS, ots.AdaptiveOTSMDP])
def test_no_seed_is_stuck_on_the_fork(agent):
    assert (
        max(late_regret(agent, own_env(fork()), 20_000, 1000, seed) for seed in range(200))
        < 1.8 / 2
    )


@pytest.mark.parametrize("agent", [ots.OTSMDP, ots.PSRL, ots.AdaptiveOTSMDP])
def test_deep_sea_of_size_20(agent):
    assert late_regret(agent, gym.make("OTS/DeepSea-v0", size=20), 20_000, 1000) < 0.1 * 0.99


MDPS = [
    ("SparseMDP", {"n_states": 3, "horizon": 4}),
    ("RiverSwim", {"n_states": 4, "horizon": 8}),
    ("DeepSea", {"size": 4}),
    ("GridWorld", {"size": 2}),
    ("Garnet", {"n_states": 4, "n_actions": 2, "horizon": 4}),
]
BANDITS = [("Bandit5", {}), ("BernoulliBandit", {}), ("GaussianBandit", {"means": [0, 0.5, 1]})]


@pytest.mark.parametrize(
    ("agent", "settings"),
    [(agent, {}) for agent in (*BANDIT_AGENTS, *MDP_AGENTS) if agent not in LINEAR]
    + [(ots.QLearning, {"optimistic": True}), (ots.RLSVI, {"clipped": True})],
)
def test_regret_is_sublinear_on_every_family(agent, settings):
    for name, arguments in BANDITS + (MDPS if agent in MDP_AGENTS else []):
        if name != "GaussianBandit" or not agent.capabilities.bounded_rewards:
            early, late = (
                regret(agent, gym.make(f"OTS/{name}-v0", **arguments), n, **settings)
                for n in (3000, 30_000)
            )
            assert late < 6 * early, name


def test_adaptive_ots_beats_beta_ts_with_a_like_tail():
    ours, theirs = (regrets(a, "Bandit10", 100_000, 100) for a in (ots.AdaptiveOTS, ots.BetaTS))
    assert ours.mean() < 0.75 * theirs.mean()
    assert np.quantile(ours, 0.99) < 1.5 * np.quantile(theirs, 0.99)


def test_adaptive_ots_does_not_lock_in_among_noisy_arms():
    # Staying on a wrong arm for a tenth of the run would cost 500.
    envs = (gym.make("OTS/BernoulliBandit-v0", means=[0.5] + [0.45] * 4) for _ in range(300))
    totals = [regret(ots.AdaptiveOTS, env, 100_000, seed) for seed, env in enumerate(envs)]
    assert np.quantile(totals, 0.99) < 500


def test_adaptive_ots_mdp_explores_below_a_neglected_branch():
    """Three sure moves down a tree lead to eight arms, whose noise the root never sees itself."""
    transitions, rewards = np.zeros((4, 8, 2, 8)), np.zeros((4, 8, 2))
    for state, action in np.ndindex(8, 2):
        transitions[:, state, action, (2 * state + action) % 8] = 1
    rewards[-1], rewards[-1, 5] = 0.6, (0.8, 0.2)
    tree = TabularMDP(transitions, rewards, np.arange(8) == 0)
    envs = (own_env(tree, reward_noise="bernoulli") for _ in range(100))
    late = [
        late_regret(ots.AdaptiveOTSMDP, env, 20_000, 2000, seed) for seed, env in enumerate(envs)
    ]
    assert max(late) < 0.2 / 2


def test_adaptive_ots_mdp_retries_the_one_risky_move_in_a_sure_world():
    """DeepSea's last move finds the treasure half of the time. Giving up costs 0.49 an episode."""
    transitions, rewards = np.zeros((11, 11, 2, 11)), np.zeros((11, 11, 2))
    for state, right in np.ndindex(11, 2):
        transitions[:, state, right, np.clip(state + 2 * right - 1, 0, 9)] = 1
    transitions[9, 9, 1, 9:], rewards[:, :, 0], rewards[10, 10] = 0.5, 0.001, 1
    sea = TabularMDP(transitions, rewards, np.arange(11) == 0)
    late = [late_regret(ots.AdaptiveOTSMDP, own_env(sea), 5000, 1000, seed) for seed in range(100)]
    assert max(late) < 0.49 / 2


@pytest.mark.xdist_group("ratios")
def test_adaptive_ots_mdp_beats_psrl():
    assert max(ratios_to_psrl()) < 1


@pytest.mark.xdist_group("ratios")
@pytest.mark.xfail(strict=True, reason="it is 0.65: settings that reach 0.6 give up on a hard fork")
def test_adaptive_ots_mdp_reaches_its_target():
    assert np.exp(np.log(ratios_to_psrl()).mean()) < 0.6


@functools.cache
def ratios_to_psrl():
    return [
        regrets(ots.AdaptiveOTSMDP, name, 10_000, 6).mean()
        / regrets(ots.PSRL, name, 10_000, 6).mean()
        for name, _ in MDPS
    ]

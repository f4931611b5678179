"""Discounts, the average reward and masks, on envs written as a user would write them."""

import io
import math

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.wrappers import ActionMasker
from scipy.stats import poisson
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor

import ots_agents as ots
from ots_gym import TabularMDP
from support import HiddenClock, own_env

STOCKS, ORDERS = np.arange(13), np.arange(7)


class Shop(gym.Env):
    """Orders cost 20 each and 30 to place. A sale earns 50, and a unit left over costs 2."""

    observation_space, action_space = gym.spaces.Discrete(13), gym.spaces.Discrete(7)

    def fits(self):
        return self.stock + ORDERS <= 12

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = 0
        return 0, {}

    def step(self, order):
        assert self.fits()[order]
        sold = min(self.stock + order, self.np_random.poisson(3))
        self.stock = int(self.stock + order - sold)
        return (
            self.stock,
            50.0 * sold - 20 * order - 30 * (order > 0) - 2 * self.stock,
            False,
            False,
            {},
        )


def shop():
    return gym.wrappers.TimeLimit(ActionMasker(Shop(), Shop.fits), 30)


def earnings(policy=None):
    """Return what a policy, or the best, earns in 365 days."""
    moves, profits, values = np.zeros((13, 7, 13)), np.full((13, 7), -np.inf), np.zeros(13)
    for stock, order in zip(*np.nonzero(STOCKS[:, None] + ORDERS <= 12), strict=True):
        sold = np.arange(stock + order + 1)
        chances = np.append(poisson.pmf(sold[:-1], 3), poisson.sf(sold[-1] - 1, 3))
        moves[stock, order, sold[::-1]] = chances
        profits[stock, order] = (
            chances @ (50 * sold - 2 * sold[::-1]) - 20 * order - 30 * (order > 0)
        )
    for _ in range(365):
        q = profits + moves @ values
        values = q.max(axis=1) if policy is None else q[STOCKS, policy]
    return values[0]


@pytest.mark.parametrize("n_envs", [None, 3])
def test_a_time_limit_only_cuts_the_data(n_envs):
    env = make_vec_env(shop, n_envs) if n_envs else shop()
    model = ots.AdaptiveOTSMDP("MlpPolicy", env, gamma=0.99, seed=0).learn(50_000)
    assert earnings(model.predict(STOCKS, deterministic=True)[0]) > 0.99 * earnings()
    assert evaluate_policy(model, Monitor(shop()), 3)[0] > 0


def test_discounted_values_are_those_of_the_geometric_series():
    model = ots.OTSMDP(
        observation_space=gym.spaces.Discrete(2), action_space=gym.spaces.Discrete(2), gamma=0.9
    )
    model.observe(
        [0, 1, 1], [0, 0, 1], [2, 1, 5], [1, 1, 1], [False, False, True], [False, True, False]
    )
    # Staying in state 1 pays 1 / (1 - 0.9), although its episode was truncated. Leaving pays 5.
    assert model.q_values[1].tolist() == pytest.approx([10, 5])
    assert model.q_values[0, 0] == pytest.approx(2 + 9)


def test_gamma_decides_between_now_and_later():
    mdp = TabularMDP([[[1, 0], [0, 1]], [[1, 0], [1, 0]]], [[0.3, 0], [1, 1]], [1, 0], math.inf)
    for gamma, action in ((0.2, 0), (0.9, 1), (1, 1)):
        model = ots.OTSMDP("MlpPolicy", own_env(mdp), gamma=gamma, seed=0).learn(3000)
        assert model.greedy_policy[0] == model.counts[0, 0].argmax() == action


def test_an_env_without_a_time_limit_is_discounted_as_in_sb3():
    model = ots.OTSMDP("MlpPolicy", "CliffWalking-v1", seed=0).learn(10_000)
    model.save(file := io.BytesIO())
    loaded = ots.OTSMDP.load(file, gym.make("CliffWalking-v1", max_episode_steps=50))
    assert loaded.objective == (math.inf, 0.99)
    assert loaded.q_values[36, 0] == pytest.approx(-(1 - 0.99**13) / 0.01)


def test_a_users_rule_needs_no_change():
    class Bonus(ots.MDPAgent):
        def rule(self, pair):
            return pair.mean + pair.steps_left / pair.visits

    env = gym.make("OTS/RiverSwim-v0", horizon=math.inf)
    Bonus("MlpPolicy", env, seed=0).learn(20_000)
    assert env.cumulative_reward > 0.95 * 20_000 * env.mdp.solve().gain


def test_past_its_horizon_an_agent_looks_far_ahead():
    model = ots.OTSMDP("MlpPolicy", HiddenClock(), horizon=4, seed=0).learn(8000)
    state, actions = None, []
    for _ in range(7):
        action, state = model.predict(0, state, deterministic=True)
        actions.append(action)
    assert actions == [0, 1, 0, 1, 0, 0, 0]


@pytest.mark.parametrize("make", [gym.make, make_vec_env])
def test_taxis_masks_are_read_from_info(make):
    model, taxi = ots.OTSMDP("MlpPolicy", make("Taxi-v4"), gamma=0.99, seed=0), gym.make("Taxi-v4")
    allowed = np.array([taxi.unwrapped.action_mask(state) for state in range(500)])
    assert model.learn(1000).counts[0][allowed == 0].sum() == 0


def test_an_unavailable_arm_is_back_in_the_next_round():
    model = ots.OTS(action_space=gym.spaces.Discrete(2), seed=0)
    model.observe(0, [0, 1] * 500, [0, 1] * 500)
    assert (model.act(0, action_masks=[1, 0]), model.act(0)) == (0, 1)


def test_each_part_of_an_action_has_its_own_mask():
    model = ots.OTS(action_space=gym.spaces.MultiDiscrete([2, 3]), seed=0)
    assert model.act(0, action_masks=[0, 1, 1, 0, 0]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.act(3, action_masks=[0] * 7), "state 3 has no allowed action"),
        (lambda model: model.predict(3, action_masks=[1, 1]), "must have 7 entries"),
        (lambda model: model.observe(3, 0, 1, 3, action_masks=ORDERS > 0), "forbidden by its mask"),
        (lambda _: ots.OTSMDP("MlpPolicy", "OTS/Inventory-v0").learn_episodes(1), "never ends"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(ots.OTSMDP("MlpPolicy", shop(), gamma=0.9))

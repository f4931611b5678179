"""The suite that every agent in the registry passes, as far as its capabilities go."""

import copy
import io
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.callbacks import (
    CheckpointCallback,
    EvalCallback,
    StopTrainingOnMaxEpisodes,
)
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from ots_agents import AGENTS
from ots_gym import TabularMDP
from support import (
    BANDIT_AGENTS,
    MDP_AGENTS,
    HiddenClock,
    Spy,
    assert_same_learning,
    each,
    own_env,
    play,
)

every_agent, every_mdp_agent = each(BANDIT_AGENTS + MDP_AGENTS), each(MDP_AGENTS)
private_too = each(BANDIT_AGENTS + AGENTS.able(observations="discrete", finite_horizon=True))


def id_for(agent):
    if agent.capabilities.observations == "features":
        return "OTS/LinearBandit-v0"
    return "OTS/BernoulliBandit-v0" if agent in BANDIT_AGENTS else "OTS/SparseMDP-v0"


def new(agent, env=None, **options):
    if agent.capabilities.private and agent not in BANDIT_AGENTS:  # so that short runs release
        options = {"epsilon": 1e5, "reward_range": (0, 1)} | options
    return agent("MlpPolicy", env or gym.make(id_for(agent)), **{"seed": 0} | options)


def assert_loops_agree(agent, make_env):
    fused, stepped, by_hand = make_env(), make_env(), make_env()
    spy = Spy(stepped)
    models = new(agent, fused).learn(1505), new(agent, spy).learn(1505), new(agent, by_hand)
    assert play(models[2], by_hand, 1505) == spy.actions
    assert fused.cumulative_regret == stepped.cumulative_regret == by_hand.cumulative_regret
    assert_same_learning(*models[:2])
    action = models[1].act(stepped.observation)
    assert models[0].act(fused.observation) == action
    np.testing.assert_equal(fused.step(action), stepped.step(action))


@private_too
def test_every_loop_gives_the_same_run(agent):
    assert_loops_agree(agent, lambda: gym.make(id_for(agent)))


@every_mdp_agent
def test_loops_agree_with_pooling_and_early_ends(agent):
    assert_loops_agree(agent, lambda: gym.make("OTS/GridWorld-v0", map=["S..H", ".H..", "...G"]))


@every_agent
def test_gaussian_rewards_are_learned_or_refused(agent):
    def make_env():
        return gym.make("OTS/GaussianBandit-v0", means=[200, 203, 197], noise_scale=2)

    if agent.capabilities.bounded_rewards:
        with pytest.raises(ValueError, match="needs bounded rewards"):
            new(agent, make_env())
    else:
        assert_loops_agree(agent, make_env)
        assert new(agent, make_env()).learn(20_000).predict(0, deterministic=True)[0] == 1


@private_too
def test_split_training_is_one_run(agent):
    split = new(agent).learn(207).learn(113, reset_num_timesteps=False)
    split.learn(80, callback=lambda *_: True, reset_num_timesteps=False)
    assert split.num_timesteps == 400
    assert_same_learning(split, new(agent).learn(400))


@every_agent
def test_seeds_differ(agent):
    assert new(agent).learn(500).counts.tolist() != new(agent, seed=1).learn(500).counts.tolist()


@private_too
def test_copies_go_on_alike(agent):
    model, file = new(agent).learn(507), io.BytesIO()
    model.save(file)
    copies = agent.load(file), copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    assert_same_learning(model, copies[0])
    runs = [play(each, gym.make(id_for(agent)), 50, seed=5) for each in (model, *copies)]
    assert runs[1:] == [runs[0]] * 3


@private_too
def test_looking_changes_nothing(agent, tmp_path):
    evaluation = EvalCallback(
        Monitor(gym.make(id_for(agent))), eval_freq=97, deterministic=False, verbose=0
    )
    watched = new(agent).learn(300, callback=[evaluation, CheckpointCallback(150, tmp_path)])
    assert watched.action_probabilities(0, n_samples=20).sum() == pytest.approx(1)
    watched.predict(np.zeros(3, int), deterministic=True)
    assert_same_learning(watched.learn(100, reset_num_timesteps=False), new(agent).learn(400))
    assert np.isfinite(evaluation.last_mean_reward)
    assert_same_learning(agent.load(tmp_path / "rl_model_150_steps"), new(agent).learn(150))


@every_agent
def test_several_sub_envs(agent):
    model = new(agent, make_vec_env(id_for(agent), 3)).learn(1e6, StopTrainingOnMaxEpisodes(20))
    assert model.num_timesteps == model.counts.sum() == 3 * 20 * model.horizon
    assert 0 <= evaluate_policy(model, make_vec_env(id_for(agent), 2), 4)[0] <= model.horizon


@every_agent
def test_rewards_between_zero_and_one(agent):
    env = gym.make("OTS/BernoulliBandit-v0", means=[0.3, 0.7], reward_noise="none")
    model = new(agent, env, reward_range=(0, 1)).learn(5000)
    assert model.counts[0, 0, 1] > 4000
    noise = 0.05 if agent.capabilities.private else None
    assert model.q_values.ravel() == pytest.approx([0.3, 0.7], abs=noise)


@every_agent
def test_a_declared_range_makes_the_scale_irrelevant(agent):
    scaled = gym.wrappers.TransformReward(gym.make(id_for(agent)), lambda r: 10 * r - 5)
    model = new(agent, scaled, reward_range=(-5, 5)).learn(1000)
    assert np.array_equal(model.counts, new(agent).learn(1000).counts)
    for reward, message in ((5.1, "outside reward_range"), (np.nan, "finite")):
        with pytest.raises(ValueError, match=message):
            model.observe(0, [0, 0], [1, reward], 0, True)
        with pytest.raises(ValueError, match=message):
            model.observe(0, 0, reward, 0, True)
    assert model.counts.sum() == 1000


@each([agent for agent in BANDIT_AGENTS + MDP_AGENTS if not agent.capabilities.private])
def test_an_undeclared_range_widens(agent):
    env = gym.make("OTS/BernoulliBandit-v0", means=[0.8, 0.2, 0.7])
    model = new(agent, gym.wrappers.TransformReward(env, lambda r: 30 - 100 * r)).learn(5000)
    assert model.counts.argmax() == 1
    assert model.q_values[0, 0, 1] == pytest.approx(10, abs=3)


@every_agent
def test_a_loop_of_predict_and_observe_learns(agent):
    horizon = 1 if agent in BANDIT_AGENTS else 2
    env = own_env(
        TabularMDP(np.ones((horizon, 1, 2, 1)), np.tile([0.1, 0.9], (horizon, 1, 1)), [1])
    )
    model, observation = new(agent, env), env.reset(seed=0)[0]
    for _ in range(2000):
        action = model.predict(observation)[0]
        after, reward, terminated, truncated, _ = env.step(action)
        model.observe(observation, action, reward, after, terminated, truncated)
        observation = env.reset()[0] if terminated else after
    assert env.cumulative_regret < 0.2 * 0.8 * 2000


@every_mdp_agent
def test_a_hidden_step_is_found_from_the_data(agent):
    spy = Spy(HiddenClock())
    model = new(agent, spy, horizon=4).learn(12_000)
    assert not model.stationary
    assert model.greedy_policy.ravel().tolist() == [0, 1, 0, 1]
    assert np.mean(np.equal(spy.actions[-2000:], [0, 1] * 1000)) > 0.8


class Restricted(gym.Wrapper):
    """Forbids other actions at every step, and shows its mask in `info`."""

    def reset(self, **arguments):
        return self.env.reset(**arguments)[0], self.new_mask()

    def step(self, action):
        assert self.mask[action]
        return *self.env.step(action)[:4], self.new_mask()

    def new_mask(self):
        self.mask = self.np_random.permutation(np.arange(self.action_space.n) % 2).astype(np.int8)
        return {"action_mask": self.mask}


@private_too
def test_a_mask_that_keeps_changing_is_obeyed(agent):
    model = new(agent, Restricted(gym.make(id_for(agent)))).learn(600)
    for allowed in range(3):
        mask = np.arange(model.action_space.n) == allowed
        assert model.act(0, action_masks=mask) == allowed
        for deterministic in (False, True):
            assert model.predict(0, deterministic=deterministic, action_masks=mask)[0] == allowed


@every_agent
def test_forbidden_actions_are_never_played_nor_planned_with(agent):
    horizon = 1 if agent in BANDIT_AGENTS else 3
    mdp = TabularMDP(np.ones((1, 3, 1)), [[-np.inf, 0.2, 0.8]], [1], horizon=horizon)
    assert_loops_agree(agent, lambda: own_env(mdp, reward_noise="bernoulli"))
    new(agent, own_env(mdp, reward_noise="bernoulli")).learn(3000).save(file := io.BytesIO())
    model = agent.load(file)
    assert model.predict(0, deterministic=True)[0] == 2
    assert model.action_probabilities(0, n_samples=50)[0] == 0


# Each objective is compiled apart, so this takes one agent for each way of planning.
@each(
    [
        AGENTS[name]
        for name in ("AdaptiveOTSMDP", "OTSMDP", "PSRL", "FastTS", "QLearning", "UCRL2", "IMEDRL")
    ]
)
def test_a_task_without_end(agent):
    def make_env():
        return gym.make("OTS/Garnet-v0", n_states=5, n_actions=2, horizon=math.inf)

    assert_loops_agree(agent, make_env)
    model, file = new(agent, env := make_env()).learn(20_000), io.BytesIO()
    assert model.greedy_policy.tolist() == env.mdp.solve().policy.tolist()
    model.save(file)
    assert play(agent.load(file), make_env(), 300, seed=5) == play(model, make_env(), 300, seed=5)


@each([agent for agent in AGENTS.able(endless=False) if agent.__name__ != "Gittins"])
def test_an_agent_that_cannot_discount_names_one_that_can(agent):
    with pytest.raises(ValueError, match="such as") as error:
        new(agent, gamma=0.9)
    assert AGENTS[str(error.value).split()[-1]].capabilities.endless


@each(BANDIT_AGENTS)
def test_a_bandit_agent_refuses_states(agent):
    with pytest.raises(ValueError, match="use an MDP agent, such as") as error:
        agent("MlpPolicy", "OTS/SparseMDP-v0")
    assert AGENTS[str(error.value).split()[-1]] in MDP_AGENTS

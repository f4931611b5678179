import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from ots_agents import OTS, OTSMDP, AdaptiveOTSMDP
from ots_agents.api.spaces import Codec, from_json, to_json
from ots_gym import TabularMDP
from support import HiddenClock, Spy, assert_same_learning, play

leaves = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-3, 3)),
    st.just(spaces.MultiDiscrete([2, 3], start=[-1, 4])),
    st.just(spaces.MultiDiscrete([[2, 1], [1, 2]])),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 2, (2, 1)])),
)
discrete_spaces = st.recursive(
    leaves,
    lambda parts: (
        st.builds(spaces.Tuple, st.lists(parts, min_size=1, max_size=2))
        | st.builds(spaces.Dict, st.dictionaries(st.sampled_from("ab"), parts, min_size=1))
    ),
    max_leaves=3,
)


@given(discrete_spaces)
def test_a_codec_numbers_every_element_once(space):
    codec = Codec(space, "observation")
    numbers = list(range(codec.size))
    elements = [codec.decode_one(number) for number in numbers]
    assert all(element in space for element in elements)
    assert [codec.encode_one(element) for element in elements] == numbers
    assert codec.encode(codec.decode(np.array(numbers))).tolist() == numbers
    space.seed(0)
    sample = space.sample()
    assert data_equivalence(
        spaces.flatten(space, codec.decode_one(codec.encode_one(sample))),
        spaces.flatten(space, sample),
    )
    assert from_json(to_json(space)) == space


class Echo(gym.Env):
    """Pays 1 for repeating the observation."""

    def __init__(self, space):
        self.observation_space = self.action_space = space

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.shown = self.observation_space.sample()
        return self.shown, {}

    def step(self, action):
        same = np.array_equal(*(spaces.flatten(self.action_space, x) for x in (action, self.shown)))
        return self.shown, float(same), True, False, {}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([2, 2], start=[1, 5]),
        spaces.MultiBinary(2),
        spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)]),
        spaces.Dict(a=spaces.Discrete(2, start=7), b=spaces.Discrete(2)),
    ],
)
@pytest.mark.parametrize("n_envs", [None, 2])
def test_every_kind_of_space_is_learned(space, n_envs):
    env = make_vec_env(lambda: Echo(space), n_envs) if n_envs else Echo(space)
    model, test = OTSMDP("MultiInputPolicy", env, horizon=1, seed=0).learn(300), Echo(space)
    for seed in range(20):
        assert test.step(model.predict(test.reset(seed=seed)[0], deterministic=True)[0])[1] == 1


def train(agent, env_id, n_steps, horizon=None):
    """Return the model, and its mean return over the last tenth of training."""
    spy = Spy(gym.make(env_id))
    model = agent("MlpPolicy", spy, seed=0, horizon=horizon).learn(n_steps)
    return model, np.mean([total for step, total in spy.episodes if step > 0.9 * n_steps])


@pytest.mark.parametrize("agent", [OTSMDP, AdaptiveOTSMDP])
@pytest.mark.parametrize(
    ("env_id", "n_steps", "horizon", "greedy", "training"),
    [
        ("FrozenLake-v1", 100_000, None, 0.72, 0.4),
        ("Taxi-v4", 300_000, None, 7.9, 5),
        ("CliffWalking-v1", 20_000, 50, -13, -20),
    ],
)
def test_toy_text_under_defaults(agent, env_id, n_steps, horizon, greedy, training):
    n_steps = min(n_steps, 80_000) if agent is AdaptiveOTSMDP and "Taxi" in env_id else n_steps
    model, earned = train(agent, env_id, n_steps, horizon)
    mdp = TabularMDP.from_gymnasium(gym.make(env_id), horizon)
    policy = [model.predict(state, deterministic=True)[0] for state in range(mdp.n_states - 1)]
    assert mdp.initial @ mdp.evaluate([*policy, 0])[0] >= greedy
    assert earned >= training
    assert model.stationary


def test_blackjack():
    model, _ = train(OTSMDP, "Blackjack-v1", 100_000, horizon=10)
    assert evaluate_policy(model, make_vec_env("Blackjack-v1", 20, seed=0), 150_000)[0] >= -0.06
    several = OTSMDP("MlpPolicy", make_vec_env("Blackjack-v1", 3), horizon=10, seed=0).learn(300)
    assert several.counts.sum() == 300


def test_learn_and_a_hand_loop_agree():
    model, by_hand = (OTSMDP("MlpPolicy", "FrozenLake-v1", seed=0) for _ in range(2))
    play(by_hand, gym.make("FrozenLake-v1"), 1000)
    assert_same_learning(model.learn(1000), by_hand)


def test_predict_counts_hidden_steps_through_its_state():
    model = OTSMDP("MlpPolicy", HiddenClock(), horizon=4, seed=0).learn(8000)
    assert evaluate_policy(model, make_vec_env(HiddenClock, 3, seed=0), 600)[0] == pytest.approx(
        3.2, abs=0.15
    )


def test_the_everyday_loop_does_not_put_off_its_reward():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    model, observation = OTSMDP("MlpPolicy", env, seed=0).learn(5000), env.reset()[0]
    for _ in range(6):
        observation, reward, *_ = env.step(model.predict(observation, deterministic=True)[0])
    assert reward == 1


def test_learning_from_a_shuffled_log_without_an_env():
    env, log = gym.make("CliffWalking-v1"), []
    for state in range(37):
        log += [
            (state, a, r, after, ends, False)
            for a in range(4)
            for _, after, r, ends in env.unwrapped.P[state][a]
        ]
    model = OTSMDP(
        observation_space=env.observation_space, action_space=env.action_space, horizon=50
    )
    model.observe(*np.random.default_rng(0).permutation(log).T)
    assert model.q_values[0, 36].tolist() == pytest.approx([-13, -113, -14, -14])
    assert model.greedy_policy[0, 36] == 0


@given(st.permutations([(0, 0.5), (1, -3.0), (1, 8.0), (2, 2.0), (0, 1.0)]))
def test_late_bandit_outcomes_in_any_order(outcomes):
    model = OTS(action_space=spaces.Discrete(4))
    for arm, reward in outcomes:
        model.observe(0, arm, reward)
    assert model.counts.ravel().tolist() == [2, 2, 1, 0]
    assert model.q_values.ravel()[:3] == pytest.approx([0.75, 2.5, 2])
    assert model.action_probabilities(0, n_samples=10).tolist() == [0, 0, 0, 1]
    assert model.predict(0, deterministic=True)[0] == 1

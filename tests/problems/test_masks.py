import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from quantecon import markov
from scipy import sparse

from ots_gym import TabularEnv, TabularMDP, planning

MOVES = np.eye(2)[[[0, 1], [0, 1]]]  # action a leads to state a


def masked_model(seed):
    rng = np.random.default_rng(seed)
    transitions, rewards = rng.dirichlet(np.ones(6), (6, 4)), rng.normal(size=(6, 4))
    forbidden = rng.random((6, 4)) < 0.5
    forbidden[np.arange(6), rng.integers(4, size=6)] = False
    rewards[forbidden], transitions[forbidden] = -np.inf, 0
    return transitions, rewards


@pytest.mark.parametrize("name", ["value_iteration", "policy_iteration", "linear_program"])
@pytest.mark.parametrize("seed", range(3))
def test_discounted_planners_agree_with_quantecon(name, seed):
    transitions, rewards = masked_model(seed)
    expected = markov.DiscreteDP(rewards, transitions, 0.9).solve("policy_iteration")
    for given in (transitions, sparse.csr_array(transitions.reshape(24, 6))):
        best = getattr(planning, name)(given, rewards, 0.9)
        assert best.v == pytest.approx(expected.v, abs=1e-7)
        assert (best.policy == expected.sigma).all()
        assert ((best.q == -np.inf) == (rewards == -np.inf)).all()


@pytest.mark.filterwarnings("ignore:infinite horizon")
@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_backward_induction_agrees_with_quantecon(gamma):
    transitions, rewards = masked_model(0)
    v, policy = markov.backward_induction(markov.DiscreteDP(rewards, transitions, gamma), 80)
    best = planning.backward_induction(transitions, rewards, 80, gamma=gamma)
    assert best.v == pytest.approx(v, abs=1e-11)
    assert (best.policy == policy).all()


def test_allowed_and_minus_infinity_mean_the_same():
    transitions, rewards = masked_model(1)
    allowed, initial = rewards > -np.inf, np.eye(6)[0]
    by_next_state = np.repeat(rewards[..., None], 6, axis=2)
    expected = TabularMDP(transitions, np.where(allowed, rewards, 9), initial, 5, allowed=allowed)
    for given in (rewards, by_next_state):
        mdp = TabularMDP(transitions, given, initial, 5)
        assert mdp.solve().q == pytest.approx(expected.solve().q)
        assert mdp.evaluate(mdp.solve().policy) == pytest.approx(mdp.solve().v)


def test_a_state_with_no_action_is_named_unless_it_is_terminal():
    rewards = [[0, 1], [-np.inf, -np.inf]]
    with pytest.raises(ValueError, match="state 1 has no allowed action"):
        planning.value_iteration(MOVES, rewards, 0.5)
    with pytest.raises(ValueError, match="state 1 has no allowed action at step 1"):
        TabularMDP([MOVES, MOVES], [np.zeros((2, 2)), rewards], [1, 0])
    mdp = TabularMDP(MOVES, rewards, [1, 0], 3, terminal=[1])
    assert mdp.solve().v[0].tolist() == mdp.evaluate([1, 0])[0].tolist() == [1, 0]


def test_a_policy_may_not_play_a_forbidden_action():
    mdp = TabularMDP(MOVES, [[0, 1], [-np.inf, 0]], [1, 0], 3)
    with pytest.raises(ValueError, match="action 0 in state 1"):
        mdp.evaluate([0, 0])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_env_shows_its_mask_and_refuses_the_rest(clone):
    allowed = np.ones((2, 2, 2), bool)
    allowed[0, 0, 0] = allowed[1, 1, 1] = False
    rewards = [[[9, 1], [2, 2]], [[2, 2], [3, -9]]]
    env = clone(TabularEnv(TabularMDP([MOVES, MOVES], rewards, [1, 0], allowed=allowed)))
    assert env.structure.reward_range == (1, 3)
    shown = env.reset(seed=0)[1]["action_mask"]
    assert (shown.dtype, shown.tolist()) == (np.int8, [0, 1])
    shown[:] = 1
    with pytest.raises(ValueError, match="action 0 is not allowed in state 0"):
        env.step(0)
    assert (env.observation, env.cumulative_regret) == (0, 0)
    info = env.step(1)[4]
    assert (info["regret"], info["action_mask"].tolist()) == (0, [1, 0])
    assert (env.action_masks().dtype, env.action_masks().tolist()) == (bool, [True, False])


def test_an_unmasked_env_shows_no_mask():
    env = gym.make("OTS/RiverSwim-v0")
    assert not env.has_wrapper_attr("action_masks")
    assert "action_mask" not in env.reset(seed=0)[1] | env.step(0)[4]

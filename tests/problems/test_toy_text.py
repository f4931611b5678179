import gymnasium as gym
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from stable_baselines3.common.monitor import Monitor

from ots_gym import RecordRegret, TabularMDP


@pytest.mark.parametrize(
    ("env_id", "horizon", "optimum"),
    [
        ("FrozenLake-v1", None, 0.7442),
        ("FrozenLake8x8-v1", None, 0.9132),
        ("Taxi-v4", None, 7.93),
        ("CliffWalking-v1", 50, -13),
        ("CliffWalkingSlippery-v1", 100, -63.01),
    ],
)
def test_known_optimal_returns(env_id, horizon, optimum):
    mdp = TabularMDP.from_gymnasium(gym.make(env_id), horizon)
    assert mdp.initial @ mdp.solve().v[0] == pytest.approx(optimum, rel=1e-4)


def test_regret_of_walking_into_a_wall():
    env = RecordRegret(gym.make("CliffWalking-v1"), horizon=20)
    env.reset(seed=0)
    steps = [env.step(3) for _ in range(20)]
    assert [step[3] for step in steps] == [False] * 19 + [True]
    assert sum(step[4]["regret"] for step in steps) == env.cumulative_regret == -13 - -20
    assert env.cumulative_reward == -20
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize(
    ("env_id", "arguments", "horizon", "message"),
    [
        ("CliffWalking-v1", {}, None, "pass horizon="),
        ("Blackjack-v1", {}, 10, "publishes no model"),
        ("Taxi-v4", {"fickle_passenger": True}, None, "fickle_passenger"),
        ("FrozenLake-v1", {}, 500, "cut off after 100"),
        ("OTS/Bandit5-v0", {}, None, "records its own regret"),
    ],
)
def test_envs_without_an_exact_regret_are_refused(env_id, arguments, horizon, message):
    with pytest.raises(ValueError, match=message):
        RecordRegret(gym.make(env_id, **arguments), horizon)


@pytest.mark.parametrize("reader", [RecordRegret, TabularMDP.from_gymnasium])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, lambda reward: -reward),
        lambda env: wrappers.StickyAction(env, 0.5),
        lambda env: wrappers.TransformAction(env, lambda action: 3 - action, None),
        lambda env: wrappers.TransformObservation(env, lambda state: 15 - state, None),
        wrappers.NormalizeReward,
        wrappers.Autoreset,
    ],
)
def test_a_wrapper_that_may_change_the_problem_is_named(reader, wrap):
    env = wrap(gym.make("FrozenLake-v1"))
    with pytest.raises(ValueError, match=f"{type(env).__name__} may change"):
        reader(Monitor(env))


def test_a_subclass_with_its_own_step_is_refused():
    class Mirrored(FrozenLakeEnv):
        def step(self, action):
            return super().step(3 - action)

    with pytest.raises(ValueError, match=r"replaces FrozenLakeEnv\.step"):
        RecordRegret(Mirrored(), 10)


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [("FrozenLake-v1", {}), ("Taxi-v4", {"is_rainy": True}), ("CliffWalkingSlippery-v1", {})],
)
def test_honest_envs_pass_under_wrappers_that_only_watch(env_id, arguments):
    env = RecordRegret(Monitor(wrappers.RecordEpisodeStatistics(gym.make(env_id, **arguments))), 30)
    env.action_space.seed(0)
    for seed in range(30):
        env.reset(seed=seed)
        while not any(env.step(env.action_space.sample())[2:4]):
            pass
    assert env.cumulative_regret > 0


class Corridor(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)
    initial_state_distrib = (1, 0)

    def __init__(self, *outcome):
        self.P = {0: {0: [(1, 1, 0.5, False), (0, 0, 0.5, False)]}, 1: {0: [(1, 1, 0, True)]}}
        self.outcome = outcome

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return *self.outcome, {}


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ((0, 0.5, False, False), "no move to 0"),
        ((1, 5, False, False), "reward 5"),
        ((1, 0.5, True, False), "terminated=True"),
        ((1, 0.5, False, True), "off after 1 steps"),
    ],
)
def test_a_step_that_the_table_rules_out_is_refused(outcome, message):
    env = RecordRegret(Corridor(*outcome), 5)
    env.reset()
    with pytest.raises(ValueError, match=message):
        env.step(0)


def test_a_table_that_changes_is_refused():
    env = RecordRegret(gym.make("FrozenLake-v1"))
    env.reset(seed=0)
    env.unwrapped.P[0][1][:] = [(1.0, 4, 0, False)]
    with pytest.raises(ValueError, match=r"P\[0\]\[1\] has changed"):
        env.step(1)

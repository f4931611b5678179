import gymnasium as gym
import pytest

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

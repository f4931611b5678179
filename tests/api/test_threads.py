"""One agent, used from several threads."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import pytest

from ots_agents import OTSMDP, BetaTS

ENVS = [("OTS/Garnet-v0", {"n_states": 40}, 400_000), ("FrozenLake-v1", {}, 10_000)]


@pytest.mark.parametrize(("env_id", "options", "n_steps"), ENVS)
def test_two_calls_of_learn_take_turns(env_id, options, n_steps):
    model = OTSMDP("MlpPolicy", gym.make(env_id, **options), seed=0)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(model.learn, [n_steps] * 2))
    assert model.counts.sum() == 2 * n_steps


@pytest.mark.parametrize(("env_id", "options", "n_steps"), ENVS)
def test_readers_get_in_during_learn_and_change_nothing(env_id, options, n_steps):
    model, alone = (OTSMDP("MlpPolicy", gym.make(env_id, **options), seed=0) for _ in range(2))
    model.learn(1).predict(0)
    learning, seen = threading.Thread(target=model.learn, args=(3 * n_steps,)), set()
    learning.start()
    while learning.is_alive():
        model.predict([0, 1])
        model.predict(0, deterministic=True)
        model.save(file := io.BytesIO())
        seen.add(OTSMDP.load(file).counts.sum())
    assert seen - {1, 3 * n_steps + 1}
    assert model.counts.tolist() == alone.learn(1).learn(3 * n_steps).counts.tolist()


def test_no_outcome_is_lost_between_the_threads_of_a_service():
    model = BetaTS(action_space=gym.spaces.Discrete(3), seed=0)

    def serve(request):
        model.observe(0, model.act(0), request)  # each reward widens the range

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, range(2000)))
    assert model.counts.sum() == 2000
    assert (model.counts * model.q_values).sum() == pytest.approx(sum(range(2000)))

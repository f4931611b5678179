import gymnasium as gym
import numpy as np
import pytest

from ots_agents import BanditAgent, MDPAgent, Table


class Spy(MDPAgent):
    told: Table  # [step, state, action]: visits and state visits, as the last plan saw them
    strays: Table

    def setup(self):
        super().setup()
        self.told = np.zeros((self.horizon, self.stats.n_states, self.stats.n_actions, 2))
        self.strays = np.zeros(1)

    def rule(self, pair):
        n_steps, n_states, n_actions, _ = self.told.shape
        inside = 0 <= pair.step < n_steps and 0 <= pair.state < n_states
        if not (inside and 0 <= pair.action < n_actions):
            self.strays[0] += 1
        elif pair.visits:
            self.told[pair.step, pair.state, pair.action, 0] = pair.visits
            self.told[pair.step, pair.state, pair.action, 1] = pair.state_visits
        return pair.mean + pair.z


@pytest.mark.parametrize("stationary", [False, True])
def test_a_pair_tells_its_place_and_its_states_visits(stationary, tmp_path):
    env = gym.make("OTS/SparseMDP-v0", n_states=7, n_actions=3, horizon=4)  # 11 of 32 are padding
    trained = Spy("MlpPolicy", env, seed=0, stationary=stationary).learn_episodes(100)
    trained.save(tmp_path / "spy")
    for model in (trained, Spy.load(tmp_path / "spy")):
        model.told[...] = 0
        model.predict(0)
        counts = np.broadcast_to(model.counts, (4, 7, 3))
        assert np.array_equal(model.told[..., 0], counts)
        assert np.array_equal(model.told[..., 1], counts.sum(2, keepdims=True) * (counts > 0))
        assert model.strays[0] == 0


def test_an_arm_tells_its_number_and_all_pulls():
    class InTurn(BanditAgent):
        def rule(self, pair):
            return pair.action + pair.state + pair.step == pair.state_visits % 3

    counts = InTurn("MlpPolicy", "OTS/Bandit5-v0", seed=0).learn(5 + 30).counts
    assert counts.ravel().tolist() == [11, 11, 11, 1, 1]

import gymnasium as gym
import optuna
import pytest
from optuna.trial import TrialState

from ots_agents import AGENTS, BanditAgent, Results, tune
from ots_agents.api.settings import checked_settings
from ots_agents.cli import main
from ots_agents.experiments.entries import agent_entries
from ots_agents.experiments.search_spaces import search_space

pytestmark = pytest.mark.xdist_group("tune")
QUICK = {"n_episodes": 100, "seeds": 4, "n_jobs": 1, "progress_bar": False}
LADDER = "BernoulliBandit", {"means": [0, 1]}


class Erring:
    """Finds the paying arm, and then errs in a share of the rounds that is least at knob = 0.5."""

    def __init__(self, env, seed, knob=2.0):
        if knob > 15:
            raise ValueError("the knob is too large")
        self.share, self.debt, self.arm = min(abs(knob - 0.5), 1), 0.0, 0

    def act(self, observation):
        self.debt += self.share
        errs, self.debt = divmod(self.debt, 1)
        return self.arm ^ int(errs)

    def observe(self, observation, action, reward, *_):
        self.arm = action if reward else 1 - action


def test_it_finds_a_known_optimum_prunes_and_reports_fresh_seeds():
    found = tune(LADDER, Erring, n_trials=40, **QUICK)
    assert found.best_params["knob"] == pytest.approx(0.5, abs=0.1)
    assert found.study.trials[0].params == {"knob": 2}
    assert found.study.get_trials(states=[TrialState.PRUNED])
    assert sorted(set(found.results.frame.seed)) == [4, 5, 6, 7]
    assert found.results.summary().regret.item() <= 11


def test_a_resumed_search_is_the_unbroken_one(tmp_path):
    def trials(n_trials, **options):
        study = tune(LADDER, Erring, n_trials=n_trials, **QUICK | options).study
        return [(trial.params, trial.value, trial.datetime_start) for trial in study.trials]

    folder = tmp_path / "50% of a?b"
    first, resumed = trials(11, out=folder), trials(14, out=folder)
    assert resumed[:11] == first and (folder / "tuning.db").exists()
    assert [each[:2] for each in resumed] == [each[:2] for each in trials(14)]
    assert len(trials(2, out=folder, n_episodes=50)) == 2  # another question, so another search
    assert Results.load(folder).runs


def test_returns_are_maximised_and_envs_count_alike():
    def scaled(seed, factor):
        env = gym.make("OTS/BernoulliBandit-v0", means=[0, 1])
        return gym.wrappers.TransformReward(env, lambda reward: factor * reward)

    envs = [(scaled, {"factor": factor}) for factor in (1, 1000)]
    found = tune(envs, (Erring, {}), {"knob": [0.5, 1.0]}, n_trials=6, **QUICK)
    assert found.best_params == {"knob": 0.5}


def test_a_users_rule_and_an_sb3_agent():
    class Bonus(BanditAgent):
        width = 30

        def rule(self, pair):
            return pair.mean + self.width * pair.shrink

    assert tune(LADDER, Bonus, n_trials=8, **QUICK).best_params["width"] < 30
    space = {"learning_rate": optuna.distributions.FloatDistribution(1e-4, 1e-2, log=True)}
    options = QUICK | {"n_episodes": None, "n_steps": 30, "seeds": 1, "n_trials": 2}
    assert list(tune("CartPole-v1", "A2C", space, **options).best_params) == ["learning_rate"]
    assert "exploration_fraction" in tune("CartPole-v1", "DQN", **options).best_params


@pytest.mark.parametrize("name", AGENTS)
def test_every_default_space_is_valid_and_leaves_privacy_alone(name):
    agent, space = AGENTS[name], search_space(*agent_entries(name), None)
    if agent.capabilities.observations == "any":
        assert "learning_rate" in space
        return
    for key, each in space.items():
        for value in getattr(each, "choices", None) or (each.low, each.high):
            checked_settings(agent, {key: value})
    assert not (agent.capabilities.private and {"epsilon", "delta"} & space.keys())


@pytest.mark.parametrize(
    ("agent", "space", "message"),
    [
        (Erring, {"knob": (20.0, 30.0)}, "every trial failed.*too large"),
        ("OTS", {"scael": (1.0, 2.0)}, "Did you mean 'scale'"),
        ("OTS", {"scale": 2}, "a range"),
        (("OTS", {"scale": 1}), {"scale": [2]}, "both fixed"),
        (["OTS", "TS"], None, "one agent"),
    ],
)
def test_mistakes_are_named(agent, space, message):
    with pytest.raises(ValueError, match=message):
        tune(LADDER, agent, space, n_trials=2, **QUICK)


def test_the_command(tmp_path, capsys):
    command = "tune --env Bandit5 --agent OTS --space scale=(1,4) --episodes 200 --trials 3 --out"
    assert main([*command.split(), str(tmp_path)]) == 0
    assert "Best settings: scale=" in capsys.readouterr().out
    assert (tmp_path / "regret.png").exists()

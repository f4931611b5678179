import math
import statistics

import numpy as np
import pytest

from ots_agents import BanditAgent, MDPAgent, PerLane, Table


class Misspelt(BanditAgent):
    def rule(self, pair):
        return pair.mean + self.bonus(pair)

    def bonus(self, pair):
        return 1 / pair.vists


class MisspeltSetting(BanditAgent):
    width: float = 1.0

    def rule(self, pair):
        return pair.mean + self.widht


class Undeclared(BanditAgent):
    def setup(self):
        self.extra = np.zeros(5)

    def rule(self, pair):
        return self.extra[pair.action]


class Unset(BanditAgent):
    extra: Table


class NoArray(BanditAgent):
    member: PerLane

    def setup(self):
        self.member = 0


class NoSuper(MDPAgent):
    def setup(self):
        pass


class NoRule(BanditAgent):
    pass


class NoReturn(BanditAgent):
    def rule(self, pair):
        math.sqrt(pair.mean)


def helper(x):
    return x


class PlainHelper(BanditAgent):
    def rule(self, pair):
        return helper(pair.mean)


class Library(BanditAgent):
    def rule(self, pair):
        return statistics.fmean((pair.mean, pair.z))


class Super(BanditAgent):
    def rule(self, pair):
        return super().rule(pair)


class Allocates(BanditAgent):
    def rule(self, pair):
        return np.zeros(3)[0]


class Assigns(BanditAgent):
    last: float = 0.0

    def rule(self, pair):
        self.last = pair.mean
        return pair.mean


MISTAKES = {
    Misspelt: ("no field 'vists'. Did you mean 'visits'?", "return 1 / pair.vists"),
    MisspeltSetting: ("Did you mean 'width'?", "return pair.mean + self.widht"),
    Undeclared: ("self.extra is not declared", "return self.extra[pair.action]"),
    Unset: ("extra is declared but never set",),
    NoArray: ("member must be a NumPy array, not int", "def setup"),
    NoSuper: ("super().setup()", "def setup"),
    NoRule: ("NoRule must define rule(self, pair)",),
    NoReturn: ("returns nothing", "def rule"),
    PlainHelper: ("cannot use helper", "@njit", "return helper(pair.mean)"),
    Library: ("cannot use fmean", "return statistics.fmean"),
    Super: ("cannot call super()", "return super().rule(pair)"),
    Allocates: ("cannot make arrays", "return np.zeros(3)[0]"),
    Assigns: ("cannot assign to last", "def rule"),
}


@pytest.mark.parametrize("agent", MISTAKES, ids=lambda agent: agent.__name__)
def test_a_mistake_gets_a_few_lines_with_its_cause_and_place(agent):
    for _ in range(2):  # numba remembers a failure, and must not hide its cause the second time
        with pytest.raises(TypeError) as caught:
            agent("MlpPolicy", "OTS/Bandit5-v0").learn(10)
        message = str(caught.value)
        assert all(part in message for part in MISTAKES[agent]), message
        assert len(message.splitlines()) <= 3
        assert caught.value.__context__ is None


@pytest.mark.parametrize(
    "name", ["count", "index", "seed", "horizon", "counts", "stats", "plan", "learn", "capped"]
)
def test_a_setting_may_not_take_a_name_in_use(name):
    with pytest.raises(TypeError, match=rf"Mine\.{name} clashes with .*rename it"):
        type("Mine", (MDPAgent,), {name: 1.0, "__annotations__": {name: float}})


@pytest.mark.parametrize("name", ["index", "counts", "clip", "score", "n_episodes"])
def test_a_helper_may_not_take_a_name_in_use(name):
    with pytest.raises(TypeError, match=r"clashes with .*rename it"):
        type("Mine", (MDPAgent,), {name: lambda self, pair: 0.0})


def test_a_helper_may_share_its_name_with_a_field():
    class Shares(BanditAgent):
        def mean(self, pair):
            return pair.mean

        def rule(self, pair):
            return self.mean(pair) + pair.shrink

    assert Shares("MlpPolicy", "OTS/Bandit5-v0").learn(10).counts.sum() == 10

import doctest
import inspect
import re

import gymnasium as gym
import pytest

import ots_agents
import ots_gym
from ots_agents import AGENTS
from ots_agents.api import registry
from ots_agents.api.settings import defaults

EXPORTED = [
    *(getattr(ots_agents, name) for name in registry.HOMES),
    *(getattr(module, name) for module in (ots_gym, ots_gym.planning) for name in module.__all__),
    *(gym.envs.registration.load_env_creator(gym.spec(i).entry_point) for i in ots_gym.ENV_IDS),
]
PUBLIC = {
    each.__name__: each
    for each in EXPORTED
    if (inspect.isclass(each) or inspect.isfunction(each)) and each.__module__.startswith("ots_")
}


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_a_docstring_of_its_own(name):
    text = PUBLIC[name].__doc__
    assert text and not text.startswith(f"{name}(")  # which a named tuple writes for itself


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_describes_its_settings_and_has_an_example(name):
    text = inspect.cleandoc(AGENTS[name].__doc__)
    described = dict(re.findall(r"^(\w+) : .*, default (.+)\n    \S", text, re.M))
    if AGENTS[name].capabilities.observations == "any":
        parameters = inspect.signature(AGENTS[name]).parameters.values()
        settings = {each.name: each.default for each in parameters if each.default != each.empty}
    else:
        settings = defaults(AGENTS[name])
    assert described == {key: repr(value).replace("'", '"') for key, value in settings.items()}
    assert re.search(rf">>> .*\b{name}\(", text)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in PUBLIC]
)
def test_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False)
    for examples in doctest.DocTestFinder().find(PUBLIC[name]):
        assert runner.run(examples).failed == 0, examples.name

import collections

import numpy as np

from support import call, copy_of_the_packages, run_python

LEARN = "print(ots_agents.OTS('MlpPolicy', 'OTS/Bandit5-v0').learn(100).counts.sum())"


def test_importing_and_learning_load_nothing_heavy():
    heavy = {"torch", "pandas", "matplotlib"}
    code = f"import sys, ots_agents; {LEARN}; print(set(sys.modules) & {heavy})"
    assert run_python(code).split() == ["100", "set()"]


def test_problems_do_not_import_agents():
    assert run_python("import sys, ots_gym; print('ots_agents' in sys.modules)") == "False"


def test_a_read_only_install_and_home_still_learn(tmp_path):
    variables = copy_of_the_packages(tmp_path) | {"HOME": str(tmp_path / "home")}
    # A file in the place of each cache folder stops even root from writing there.
    for path in [
        tmp_path / "home",
        *(file.with_name("__pycache__") for file in tmp_path.rglob("__init__.py")),
    ]:
        path.touch()
    code = f"import ots_agents; {LEARN}; print(ots_agents.__file__)"
    output = run_python(code, cwd=tmp_path, env=variables).splitlines()
    assert output == ["100", str(tmp_path / "ots_agents" / "__init__.py")]


def test_each_kind_of_array_gets_its_own_code():
    def last(parts):
        return parts[0].flat[parts[0].size - 1] + parts[1]

    table = np.arange(6.0).reshape(2, 3)
    for array in (table, table.astype(np.int32), table[:, ::2], table[1], table.T):
        for extra in (1, 0.5, True):
            assert call(last, (array, extra)) == 5 + extra


def test_each_value_of_a_switch_gets_its_own_code():
    def read(settings):
        return 10 if settings.on else 20

    settings = collections.namedtuple("Settings", "on")
    settings.switches = {"on"}
    assert [call(read, settings(on)) for on in (True, False, 1, 0)] == [10, 20, 10, 20]

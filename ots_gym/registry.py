"""The `OTS/` ids."""

from typing import Any

import gymnasium as gym

from ots_gym.tabular.families.bandits import BANDIT5, BANDIT10

_BANDIT = "tabular.families.bandits:bandit"
_BERNOULLI = {"reward_noise": "bernoulli"}
_FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "Bandit5": (_BANDIT, {"means": BANDIT5, **_BERNOULLI}),
    "Bandit10": (_BANDIT, {"means": BANDIT10, **_BERNOULLI}),
    "BernoulliBandit": (_BANDIT, _BERNOULLI),
    "GaussianBandit": (_BANDIT, {"reward_noise": "gaussian"}),
    "SparseMDP": ("tabular.families.random_mdps:sparse_mdp", _BERNOULLI),
    "Garnet": ("tabular.families.random_mdps:garnet", _BERNOULLI),
    "RiverSwim": ("tabular.families.chains:river_swim", {}),
    "DeepSea": ("tabular.families.chains:deep_sea", {}),
    "GridWorld": ("tabular.families.grid_world:grid_world", {}),
    "Inventory": ("tabular.families.inventory:inventory", {}),
    "LinearBandit": ("contextual.linear:LinearBandit", {}),
    "ClassificationBandit": ("contextual.classification:ClassificationBandit", {}),
    "TabularMDP": ("tabular.env:TabularEnv", {}),
}
ENV_IDS = tuple(f"OTS/{name}-v0" for name in _FAMILIES)


def register_envs() -> None:
    """Add the ids to Gymnasium's registry."""
    for env_id, (builder, defaults) in zip(ENV_IDS, _FAMILIES.values(), strict=True):
        # The env checks its own input and call order, so gym.make need not wrap it.
        gym.register(
            env_id,
            f"ots_gym.{builder}",
            kwargs=defaults,
            order_enforce=False,
            disable_env_checker=True,
        )

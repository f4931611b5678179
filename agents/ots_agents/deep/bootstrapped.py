"""Bootstrapped DQN with randomised priors."""

from typing import Any

import numpy as np

from ots_agents.deep.base import EnsembleDQN
from ots_agents.deep.replay import Stretches
from ots_agents.deep.returns import traced_returns
from ots_gym import checks

_BSUITE = {
    "buffer_size": 10_000,
    "batch_size": 128,
    "learning_starts": 128,
    "train_freq": 1,
    "target_update_interval": 4,
}


class BootstrappedDQN(EnsembleDQN):
    """An ensemble of Q-networks. Each episode follows one member, drawn at random.

        Q_k = network_k + prior_scale * prior_k

    Each prior is a random network that is never trained. Each member learns from every step,
    against its own target. As in bsuite, whose settings these are, observations and rewards are
    not scaled. It takes the arguments of SB3's `DQN`, with bsuite's defaults: layers of [50, 50],
    a buffer of 10,000, a batch of 128 at every step, new targets every 4, and no epsilon.

    Parameters
    ----------
    learning_rate : float or schedule, default 0.001
        Adam's.
    n_members : int, default 20
        The size of the ensemble.
    prior_scale : float, default 5.0
        How far members disagree where they have seen nothing. It should match the returns.

    References
    ----------
    Osband, Aslanides and Cassirer (2018), "Randomized Prior Functions for Deep Reinforcement
    Learning".

    Examples
    --------
    >>> from ots_agents import BootstrappedDQN
    >>> BootstrappedDQN("MlpPolicy", "CartPole-v1", seed=0).learn(150).num_timesteps
    150
    """

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: Any = 1e-3,
        *,
        n_members: int = 20,
        prior_scale: float = 5.0,
        **options: Any,
    ) -> None:
        self.n_members = checks.whole_number("n_members", n_members)
        self.prior_scale = checks.number("prior_scale", prior_scale, low=0)
        super().__init__(policy, env, learning_rate, **_BSUITE | options)

    def _design(self) -> dict[str, Any]:
        sizes = {"n_members": self.n_members, "n_values": self.n_members, "net_arch": [50, 50]}
        return sizes | {"prior_scale": self.prior_scale}

    def _draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return rng.integers(self.n_members, size=size)

    def _rate(self, inputs: Any, draws: np.ndarray) -> np.ndarray:
        return self.policy.outputs(self.q_net, inputs).cpu().numpy()[draws, np.arange(len(draws))]

    def _targets(self, batch: Stretches, next_inputs: Any, ahead: np.ndarray) -> np.ndarray:
        return traced_returns(batch, batch.rewards, self.gamma, ahead)

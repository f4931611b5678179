"""SB3's DQN policies, with several networks that run as one batched product."""

import copy
import itertools
from typing import Any

import torch
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.utils import polyak_update
from stable_baselines3.dqn import policies
from torch import Tensor, nn

from ots_agents.deep.scaling import Scalers


class Members(nn.Module):
    """Separate MLPs with one input. They map [batch, features] to [member, batch, action]."""

    def __init__(
        self, n_members: int, sizes: list[int], activation: Any, layer_norm: bool, dueling: bool
    ) -> None:
        super().__init__()
        sizes = [*sizes[:-1], sizes[-1] + dueling]  # one more output is shared by all actions
        self.weights = nn.ParameterList(
            torch.randn(n_members, n_in, n_out) / n_in**0.5
            for n_in, n_out in itertools.pairwise(sizes)
        )
        self.biases = nn.ParameterList(torch.zeros(n_members, 1, size) for size in sizes[1:])
        self.activation, self.layer_norm, self.dueling = activation(), layer_norm, dueling
        if layer_norm:  # it hides the scale of its input, so biases must tell near from far
            nn.init.normal_(self.biases[0], std=(2 / sizes[0]) ** 0.5)
            self.weights[-1].data *= 0.1
        self.layers = list(zip(self.weights, self.biases, strict=True))  # far quicker to go through

    def forward(self, features: Tensor) -> Tensor:
        (weight, bias), *later = self.layers
        x = torch.baddbmm(bias, features.expand(len(weight), -1, -1), weight)
        for weight, bias in later:
            x = torch.layer_norm(x, x.shape[-1:]) if self.layer_norm else x
            x = torch.baddbmm(bias, self.activation(x), weight)
        return x[..., 1:] + x[..., :1] if self.dueling else x


class EnsemblePolicy(policies.DQNPolicy):
    """Members on one feature extractor, each with a frozen random prior if `prior_scale` is set.

    The first `n_values` members estimate action values, and the greedy policy follows their mean.
    It uses `q_net_mean`, an average of recent weights, which is steadier than the last ones.
    """

    q_net: Any

    def __init__(
        self,
        *arguments: Any,
        n_members: int = 1,
        n_values: int = 1,
        prior_scale: float = 0.0,
        layer_norm: bool = False,
        dueling: bool = False,
        **options: Any,
    ) -> None:
        self.design: dict[str, Any] = {
            "n_members": n_members,
            "n_values": n_values,
            "prior_scale": prior_scale,
            "layer_norm": layer_norm,
            "dueling": dueling,
        }
        if options.get("optimizer_class", torch.optim.Adam) is torch.optim.Adam:
            options["optimizer_kwargs"] = {"fused": True} | (options.get("optimizer_kwargs") or {})
        super().__init__(*arguments, **options)
        self.q_net_mean = copy.deepcopy(self.q_net).requires_grad_(False).eval()
        self.scalers = Scalers(self.observation_space)
        self.prior = self.make_q_net().eval().requires_grad_(False) if prior_scale else None

    def make_q_net(self) -> Any:
        extractor, design = self.make_features_extractor(), self.design
        sizes = [extractor.features_dim, *self.net_arch, int(self.action_space.n)]  # type: ignore[attr-defined]
        members = Members(
            design["n_members"], sizes, self.activation_fn, design["layer_norm"], design["dueling"]
        )
        return _Network(extractor, members)

    def preprocess(self, observations: Any) -> Any:
        """Return SB3's float form of a batch, before scaling."""
        return preprocess_obs(observations, self.observation_space, self.normalize_images)

    def outputs(self, network: Any, inputs: Any) -> Tensor:
        """Return [member, batch, action] for a preprocessed batch."""
        inputs = self.scalers.forward(inputs)
        learned = network(inputs)
        if self.prior is None:
            return learned
        return learned + self.design["prior_scale"] * self.prior(inputs)

    def mean_values(self, observations: Any) -> Tensor:
        """Return [batch, action]."""
        return self.outputs(self.q_net_mean, self.preprocess(observations))[
            : self.design["n_values"]
        ].mean(0)

    def average_in(self, weight: float) -> None:
        """Move the greedy policy's network towards the one being trained."""
        polyak_update(self.q_net.parameters(), self.q_net_mean.parameters(), weight)
        polyak_update(self.q_net.buffers(), self.q_net_mean.buffers(), 1.0)

    def _predict(self, obs: Any, deterministic: bool = True) -> Tensor:
        return self.mean_values(obs).argmax(1)

    def set_training_mode(self, mode: bool) -> None:
        if mode != self.training:  # SB3 asks twice for each update, and it is slow
            self.training = self.q_net[0].train(mode).training

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self.design


class CnnPolicy(EnsemblePolicy, policies.CnnPolicy):
    """With SB3's extractor for images."""


class MultiInputPolicy(EnsemblePolicy, policies.MultiInputPolicy):
    """With SB3's extractor for Dict observations."""


class _Network(nn.Sequential):
    def set_training_mode(self, mode: bool) -> None:
        self.train(mode)

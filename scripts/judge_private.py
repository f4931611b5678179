"""Measures the private agents, for docs/privacy.md, and draws its figure.

Usage: python scripts/judge_private.py [regrets] [figure] [accounting]
The last needs `pip install --no-deps dp-accounting absl-py attrs`.
Constants were fitted on small Garnets, GridWorld, DeepSea and uniform bandits, not on these envs.
"""

from collections.abc import Iterator
from pathlib import Path

from tables import Row, print_sections

from ots_agents import LazyDPTS, PrivateOTSMDP, PrivateUCBVI, compare
from ots_agents.experiments.plots import save_figure
from ots_agents.tabular.private.calibration import noise_multiplier

FIGURE = Path(__file__).parents[1] / "docs/images/privacy.png"


def regrets() -> Iterator[Row]:
    yield ["Env", "Agent", "Regret after 5,000,000 episodes", "After 10,000,000"]
    for env, rival, n_seeds in (
        ("RiverSwim", PrivateUCBVI, 3),
        ("SparseMDP", PrivateUCBVI, 3),
        ("Bandit10", LazyDPTS, 20),
    ):
        results = compare(env, [PrivateOTSMDP, rival], n_episodes=1e7, seeds=n_seeds, checkpoints=2)
        means = results.frame.pivot_table("regret", "agent", "episode", sort=False)
        for agent, *values in means.itertuples():
            yield [env, f"`{agent}`", *(f"{value:,.0f}" for value in values)]


def figure() -> Iterator[Row]:
    agents = [
        (agent, {"epsilon": epsilon})
        for agent in (PrivateOTSMDP, PrivateUCBVI)
        for epsilon in (0.3, 1, 3, 10, 100)
    ]
    results = compare("RiverSwim", [*agents, "OTSMDP"], n_episodes=1e6, seeds=3, checkpoints=1)
    save_figure(results.plot(x="epsilon", log_x=True, log_y=True), FIGURE)
    yield [FIGURE.name]


def accounting() -> Iterator[Row]:
    from dp_accounting.pld import privacy_loss_distribution as losses

    yield ["epsilon", "delta", "Noise multiplier", "dp-accounting's epsilon for it"]
    for epsilon, delta in ((1, 1e-6), (0.1, 1e-9), (8, 1e-3)):
        noise = noise_multiplier(epsilon, delta)
        theirs = losses.from_gaussian_mechanism(noise).get_epsilon_for_delta(delta)
        yield [str(epsilon), str(delta), noise, f"{theirs:.5f}"]


if __name__ == "__main__":
    print_sections(regrets, figure, accounting)

"""Prints rlberry's seconds an episode. rlberry needs Gymnasium 0.29, so it has a venv of its own.

Usage: python time_rlberry.py UCBVI|QL|SARSA N_STATES
"""

import sys
import time

import numpy as np
from rlberry.envs import FiniteMDP
from rlberry.utils.logging import set_level
from rlberry_scool import agents

HORIZON = 10


class Episodic(FiniteMDP):
    """Ends each episode after HORIZON steps."""

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple:
        self.clock = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: int) -> tuple:
        state, reward, _, _, info = super().step(action)
        self.clock += 1
        return state, reward, self.clock == HORIZON, False, info


def main(name: str, n_states: int) -> None:
    set_level("ERROR")
    rng, pairs = np.random.default_rng(0), (n_states, 3)
    rewards = rng.random(pairs) * (rng.random(pairs) < 0.15)
    env = Episodic(
        rewards, rng.dirichlet(np.full(n_states, 0.1), pairs), np.full(n_states, 1 / n_states)
    )
    if name == "UCBVI":
        agent = agents.UCBVIAgent(env, horizon=HORIZON, stage_dependent=True, gamma=1.0)
        n_episodes = budget = 2500 // n_states
    else:
        agent, n_episodes, budget = getattr(agents, f"{name}Agent")(env), 2000, 2000 * HORIZON
    agent.fit(2)
    start = time.perf_counter()
    agent.fit(budget)
    print((time.perf_counter() - start) / n_episodes)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

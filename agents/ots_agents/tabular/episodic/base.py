"""Backward induction through the estimated model, with a rule in place of each backup."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy import float32, uint64

from ots_agents.api.settings import Switch
from ots_agents.tabular import endless
from ots_agents.tabular.agent import TabularAgent
from ots_agents.tabular.backups import clear, settle, sweep
from ots_agents.tabular.counts import (
    BLOCK,
    EPISODES,
    SHRINK,
    VISITS,
    layer_of,
    padded,
    pair_of,
    value_after_the_end,
    vectors,
)
from ots_agents.tabular.masks import maximise
from ots_agents.tabular.noise import Noise, advance, new_noise
from ots_agents.tabular.pair import Outlook, Pair, describe
from ots_agents.tabular.retries import counts_as_untried, is_unproven, least_visits
from ots_gym.jit.interpreted import INTERPRETED


class Plan(NamedTuple):
    """A lane with one episode's plan. Rows go by steps left: LLVM vectorises only rising loops."""

    rng: np.ndarray
    noise: Noise
    q: np.ndarray  # [steps left - 1, pair]
    values: np.ndarray  # [steps left, state]
    totals: np.ndarray  # [2, pair], for `sweep`
    visits: np.ndarray  # of each pooled pair, when the plan was made


class MDPAgent(TabularAgent, endless=True):
    """The base class of agents that plan in the estimated model. A subclass writes `rule`.

    Before each episode it works backwards from the last step:

        Q(step, state, action) = rule(pair)
        V(step, state) = min(max over actions of Q, steps left)

    where `pair.mean` is the mean reward plus the mean V of the next states seen; see `Pair`. It
    then plays untried actions first, and otherwise the action with the highest Q. When steps are
    pooled it also plans again, with the same random draws, rather than repeat a pair whose visits
    have doubled within the episode. With `gamma` below 1 or an infinite horizon it repeats the
    backup until the values settle, and draws again at growing intervals.

    A class attribute with a default becomes a keyword of the constructor. The other parameters
    are those of `Agent` and `TabularAgent`.

    Examples
    --------
    >>> class Bonus(MDPAgent):
    ...     width: float = 1.0
    ...
    ...     def rule(self, pair):
    ...         return pair.mean + self.width / pair.visits**0.5
    >>> Bonus("MlpPolicy", "FrozenLake-v1", width=0.5, seed=0).learn(100).num_timesteps
    100
    """

    replans: Switch
    untried_first: Switch
    capped: Switch
    retries: Switch

    endless_hooks: ClassVar[dict[str, Any]] = {"plan": endless.plan, "outdated": endless.outdated}

    def setup(self) -> None:
        self.replans = self.untried_first = self.capped = True
        self.retries = False

    def rule(self, pair: Pair) -> Any:
        """Return the value of a pair that has been tried."""
        raise NotImplementedError("a subclass of MDPAgent must define rule(self, pair)")

    def untried(self, pair: Pair) -> Any:
        """Return the value of a pair that has not."""
        return pair.steps_left

    def clip(self, value: Any, steps_left: Any) -> Any:
        """Return a state's value, given that of its best action."""
        return steps_left if self.capped and steps_left < value else value

    def new_lane(self, rng: np.ndarray) -> Any:
        stats = self.stats
        n_layers, _, n_pairs = stats.sums.shape
        q = vectors(stats.horizon, n_pairs)
        q.fill(math.inf)
        values = vectors(stats.horizon + 1, padded(stats.n_states + 1, BLOCK))
        scratch = vectors(2, n_pairs), np.zeros(n_pairs * stats.pooled)
        plan = Plan(rng, new_noise(n_layers, n_pairs), q, values, *scratch)
        return (
            endless.EndlessPlan(*plan, np.zeros(2, np.int64), vectors(1)) if stats.endless else plan
        )

    def draw(self, lane: Any) -> None:
        advance(lane.noise, lane.rng)

    def plan(self, lane: Any, step: int) -> None:
        stats, origin, episode = self.stats, float32(0), float(self.stats.totals[EPISODES] + 1)
        for pair in range(len(lane.visits)):
            lane.visits[pair] = stats.sums[0, VISITS, pair]
        clear(lane.totals)
        least = least_visits(stats) if self.retries else float32(0)
        for after in range(stats.horizon - step):
            layer, ahead = layer_of(stats, stats.horizon - 1 - after), lane.values[after]
            worst = best = float32(0)
            if after:
                worst, best = settle(
                    stats, layer, ahead, float32(value_after_the_end(stats, after))
                )
                sweep(stats, layer, ahead, origin, lane.totals)
            outlook = Outlook(layer, float32(after + 1), episode, origin, worst, best, least)
            z = lane.noise.draws[lane.noise.current[0], layer]
            self.rate(outlook, lane.totals, z, lane.q[after])
            maximise(self, outlook, lane.q[after], lane.values[after + 1])
            origin = best  # the last step's, so that the sweep need not wait for this one's

    def back_up(self, lane: Any, outlook: Outlook, ahead: np.ndarray, q: np.ndarray) -> None:
        """Set `q` from the values `ahead`, where there is no horizon."""
        sweep(self.stats, outlook.layer, ahead, outlook.origin, lane.totals)
        self.rate(outlook, lane.totals, lane.noise.draws[lane.noise.current[0], 0], q)

    def rate(self, outlook: Outlook, totals: np.ndarray, z: np.ndarray, q: np.ndarray) -> None:
        """Set the value of each pair of one step, from its `sweep` totals and its normal."""
        for i in range(len(q)):
            pair = describe(self.stats, outlook, i, totals[0, i], totals[1, i], z[i], q[i])
            # Rating untried pairs too lets the loop vectorise, but Python would raise at log(0).
            value = float32(0) if INTERPRETED and not pair.shrink else float32(self.rule(pair))
            is_new = counts_as_untried(self.stats, outlook, i) if self.retries else pair.shrink == 0
            q[i] = float32(self.untried(pair)) if is_new else value

    def is_due(self, lane: Any, step: int, state: int, action: int) -> bool:
        """Return whether an action goes first, whatever the plan says."""
        layer, pair = layer_of(self.stats, step), pair_of(self.stats, state, action)
        least = least_visits(self.stats) if self.retries else float32(0)
        if least and is_unproven(self.stats, layer, pair, least):
            return True
        return self.untried_first & (self.stats.estimates[layer, SHRINK, pair] == 0)

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        value = lane.q[uint64(self.stats.horizon - 1 - step), pair_of(self.stats, state, action)]
        return float32(math.inf) if self.is_due(lane, step, state, action) else value

    def outdated(self, lane: Any, step: int, state: int, action: int) -> bool:
        if not (self.stats.pooled and self.replans):
            return False
        pair = pair_of(self.stats, state, action)
        return self.stats.sums[0, VISITS, pair] >= max(2 * lane.visits[pair], 1)

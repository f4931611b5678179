"""The three ways into an agent's compiled hooks. The fused loop is made of the other two."""

from typing import Any

from ots_agents.tabular.counts import EPISODES, STEPS, has_room, stored_reward
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.masks import is_forbidden, note_mask
from ots_gym.jit.compiled import kernel
from ots_gym.notes import note_step
from ots_gym.tabular.simulator import Simulator, start_episode, take_step


@kernel
def act(agent: Any, lane: Any, step: int, state: int, fresh: bool) -> int:
    """Choose an action. `fresh` says that the episode has no plan yet."""
    if fresh:
        agent.draw(lane)
        agent.begin_episode(lane)
    while True:
        if fresh:
            agent.plan(lane, step)
        action = agent.choose(lane, step, state)
        fresh = agent.outdated(lane, step, state, action)
        if not fresh:
            break
    if is_forbidden(agent.stats, step, state, action):
        raise ValueError("the agent's choose returned a forbidden action: write score instead")
    return action


@kernel
def observe(
    agent: Any,
    lane: Any,
    step: int,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    ended: bool,
    done: bool,
) -> bool:
    """Learn from a transition. Return False, with nothing changed, if it cannot be counted."""
    if not agent.count_move(step, state, action, reward, next_state, ended):
        return False
    stored = stored_reward(agent.stats, reward)
    agent.update(lane, Move(step, state, action, stored, next_state, ended))
    agent.stats.totals[EPISODES] += done
    return True


def sample_scores(agent: Any, lane: Any, out: Any) -> None:
    """Fill `out` [arm] with a bandit's scores under a fresh draw."""
    agent.draw(lane)
    agent.begin_episode(lane)
    agent.plan(lane, 0)
    for action in range(len(out)):
        out[action] = agent.score(lane, 0, 0, action)


def run_fused(
    agent: Any, lane: Any, simulator: Simulator, fresh: bool, last_step: int, last_episode: int
) -> tuple[int, int, int, float, int, bool]:
    """Act and observe until a total is reached, the counts are full, or `observe` refuses.

    Return a refused transition, from step to terminated, for Python to deal with; else step -1.
    """
    totals, status = agent.stats.totals, simulator.status[0]
    step, state = status.step, status.state
    while (
        totals[STEPS] < last_step
        and totals[EPISODES] < last_episode
        and has_room(agent.stats, step)
    ):
        if simulator.masked:
            first = step * simulator.rows_per_step + state * simulator.n_actions
            note_mask(agent.stats, step, state, simulator.allowed[first:])
        action = act(agent, lane, step, state, fresh)
        next_state, reward, done, regret = take_step(simulator, action)
        note_step(simulator.notes, regret, reward, done)
        ended = done and step + 1 < simulator.horizon
        if not observe(agent, lane, step, state, action, reward, next_state, ended, done):
            return step, state, action, reward, next_state, done
        step, state = (0, start_episode(simulator)) if done else (status.step, next_state)
        fresh = done
    return -1, 0, 0, 0.0, 0, False

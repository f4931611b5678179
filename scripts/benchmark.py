"""Times every interface beside its peers, on one core, and prints Markdown tables.

Usage: python scripts/benchmark.py [SECTION ...] [--rlberry-python PATH]
It needs the `dev` extra and river. docs/performance.md says how to install rlberry.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import argparse
import math
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import plain_loops

import ots_agents as ots
from ots_gym import planning

Row = tuple[Any, ...]
SPARSE, BANDIT, LINEAR = "OTS/SparseMDP-v0", "OTS/Bandit10-v0", "OTS/LinearBandit-v0"
VERSUS = "Case", "Ours", "Peer", "Theirs", "Ratio"


def seconds(run: Callable[[], Any], repeats: int = 3) -> float:
    """Return the best time of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def per_episode(agent: Any, env: gym.Env, n_episodes: int, repeats: int = 3) -> float:
    """Time `learn`, with the agent's construction, once it is compiled."""
    agent("MlpPolicy", env).learn(1)
    n_steps = n_episodes * env.unwrapped.mdp.horizon
    return seconds(lambda: agent("MlpPolicy", env, seed=0).learn(n_steps), repeats) / n_episodes


def per_call(run: Callable[[int], Any], n: int) -> float:
    """Time `run(n)` for each of its n steps, once it is compiled."""
    run(2)
    return seconds(partial(run, n), 2) / n


def show(duration: float) -> str:
    unit, name = next(
        each for each in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns")) if duration >= each[0]
    )
    return f"{duration / (unit or 1e-9):.3g} {name}"


def versus(case: str, ours: float, peer: str, theirs: float) -> Row:
    return case, show(ours), peer, show(theirs), f"{theirs / ours:,.1f}x"


def hand_loop(model: Any, n_steps: int) -> None:
    env = model.env
    observation = env.reset()[0]
    for _ in range(n_steps):
        action = model.act(observation)
        after, reward, terminated, truncated, _ = env.step(action)
        model.observe(observation, action, reward, after, terminated, truncated)
        observation = env.reset()[0] if terminated or truncated else after


def loops(options: argparse.Namespace) -> Iterator[Row]:
    """An episode or a round of `learn`, against a plain compiled loop"""
    yield VERSUS
    usual = [(5, 3, 10), (20, 3, 10), (50, 3, 10)]
    odd = [(2, 2, 1), (2, 2, 200), (2, 50, 5), (9, 7, 30), (37, 2, 200), (300, 5, 4), (2000, 2, 2)]
    for agent, shapes in ((ots.OTSMDP, usual + odd), (ots.PSRL, usual)):
        for n_states, n_actions, horizon in shapes:
            env = gym.make(SPARSE, n_states=n_states, n_actions=n_actions, horizon=horizon)
            cost, psrl = horizon * n_actions * n_states * (n_states + 15), agent is ots.PSRL
            n = max(50, min(10**6, int((1e7 if psrl else 4e8) / cost)))
            theirs = per_call(partial(plain_loops.run_mdp, env.mdp, psrl=psrl), n)
            case = f"`{agent.__name__}`, S={n_states} A={n_actions} H={horizon}"
            yield versus(case, per_episode(agent, env, n), "plain loop", theirs)
    for agent in (ots.OTS, ots.BetaTS):
        for n_arms in (2, 10, 10_000):
            env = (
                gym.make(BANDIT)
                if n_arms == 10
                else gym.make("OTS/BernoulliBandit-v0", n_arms=n_arms)
            )
            beta, n = agent is ots.BetaTS, max(20_000, 5_000_000 // n_arms)
            run = partial(plain_loops.run_bandit, env.mdp.rewards.ravel(), beta=beta)
            theirs = per_call(run, n // 10 if beta else n)
            yield versus(
                f"`{agent.__name__}`, {n_arms:,} arms",
                per_episode(agent, env, n, 2),
                "plain loop",
                theirs,
            )
    env = gym.make(SPARSE, n_states=200)
    yield versus(
        "`FastTS`, S=200",
        per_episode(ots.FastTS, env, 20_000),
        "`OTSMDP`",
        per_episode(ots.OTSMDP, env, 20_000, 1),
    )


def peers(options: argparse.Namespace) -> Iterator[Row]:
    """Against other libraries"""
    from quantecon.markov import DiscreteDP, backward_induction
    from river import bandit, proba
    from stable_baselines3.common.monitor import Monitor

    def steps(env: gym.Env, n: int) -> None:
        env.reset(seed=0)
        for _ in range(n):
            if any(env.step(1)[2:4]):
                env.reset()

    def rounds(choose: Callable[[], int], update: Callable[[int, bool], Any], n: int) -> None:
        for i in range(n):
            update(choose(), i % 10 == 0)

    def rlberry(name: str, n_states: int) -> float:
        command = (
            options.rlberry_python,
            Path(__file__).with_name("time_rlberry.py"),
            name,
            str(n_states),
        )
        return float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])

    yield VERSUS
    ours, theirs = (
        per_call(partial(steps, gym.make(name)), 50_000) for name in (SPARSE, "FrozenLake-v1")
    )
    yield versus("`env.step`", ours, "FrozenLake-v1", theirs)
    model, river = ots.BetaTS("MlpPolicy", BANDIT), bandit.ThompsonSampling(proba.Beta(), seed=0)
    ours = per_call(partial(rounds, partial(model.act, 0), partial(model.observe, 0)), 50_000)
    theirs = per_call(partial(rounds, partial(river.pull, list(range(10))), river.update), 20_000)
    yield versus("`BetaTS` `act` + `observe`, 10 arms", ours, "river ThompsonSampling", theirs)
    yield versus(
        "`BetaTS` `learn`, 10 arms",
        per_episode(ots.BetaTS, gym.make(BANDIT), 10**6),
        "the same",
        theirs,
    )
    if options.rlberry_python:
        for size in (5, 20, 50):
            ours = per_episode(ots.UCBVI, gym.make(SPARSE, n_states=size), 20_000)
            yield versus(
                f"`UCBVI` episode, S={size}", ours, "rlberry UCBVI", rlberry("UCBVI", size)
            )
        ours = per_episode(ots.OTSMDP, Monitor(gym.make(SPARSE)), 5000)
        yield versus(
            "`OTSMDP` episode under `Monitor`",
            ours,
            "rlberry's fastest (QL, SARSA)",
            min(rlberry("QL", 5), rlberry("SARSA", 5)),
        )
    warnings.filterwarnings("ignore", "infinite horizon")
    for n_states, n_actions in ((10, 3), (200, 50), (500, 10), (2000, 2)):
        rng = np.random.default_rng(0)
        p, r = (
            rng.dirichlet(np.full(n_states, 0.1), (n_states, n_actions)),
            rng.random((n_states, n_actions)),
        )
        solvers = {
            "backward_induction": (50, lambda p, r: backward_induction(DiscreteDP(r, p, 1.0), 50)),
            "policy_iteration": (0.95, lambda p, r: DiscreteDP(r, p, 0.95).solve("pi")),
            "value_iteration": (0.95, lambda p, r: DiscreteDP(r, p, 0.95).solve("vi")),
        }
        for name, (last, solve) in solvers.items():
            ours, theirs = (
                seconds(run)
                for run in (partial(getattr(planning, name), p, r, last), partial(solve, p, r))
            )
            yield versus(f"`{name}`, S={n_states} A={n_actions}", ours, "quantecon", theirs)


def endless(options: argparse.Namespace) -> Iterator[Row]:
    """A step on a RiverSwim that never ends, against statisticalrl-learners"""
    setattr(np, "infty", np.inf)  # noqa: B010 (the package predates NumPy 2)
    from statisticalrl_learners.MDPs_discrete.IMED_RL import IMEDRL
    from statisticalrl_learners.MDPs_discrete.UCRL2 import UCRL2

    def their_loop(agent: Any, env: gym.Env, n_steps: int) -> None:
        agent.reset(state := env.reset(seed=0)[0])
        for _ in range(n_steps):
            after, reward, *_ = env.step(action := agent.play(state))
            agent.update(state, action, reward, after)
            state = after

    def learn(agent: Any, env: gym.Env, n_steps: int) -> None:
        agent("MlpPolicy", env, seed=0).learn(n_steps)

    yield VERSUS
    for size in (6, 25):
        env = gym.make("OTS/RiverSwim-v0", n_states=size, horizon=math.inf)
        for agent, rival in (
            (ots.AdaptiveOTSMDP, IMEDRL(size, 2)),
            (ots.OTSMDP, UCRL2(size, 2, 0.05)),
        ):
            ours, theirs = (
                per_call(run, 20_000)
                for run in (partial(learn, agent, env), partial(their_loop, rival, env))
            )
            yield versus(f"`{agent.__name__}`, S={size}", ours, type(rival).__name__, theirs)


def contexts(options: argparse.Namespace) -> Iterator[Row]:
    """A round with 20 features and 10 arms, against river's LinUCB"""
    from river.bandit import LinUCBDisjoint

    rows, river = np.random.default_rng(0).normal(size=(2000, 20)), LinUCBDisjoint(seed=0)
    dicts, arms = [dict(enumerate(row)) for row in rows.tolist()], list(range(10))
    new = partial(ots.LinOTS, "MlpPolicy", LINEAR, seed=0)
    model = new().learn(100_000)

    def their_loop(n: int) -> None:
        for row in dicts[:n]:
            arm = river.pull(arms, context=row)
            river.update(arm, row, row[arm])

    def our_loop(n: int) -> None:
        for row in rows[:n]:
            arm = model.act(row)
            model.observe(row, arm, row[arm])

    yield VERSUS
    theirs = per_call(their_loop, 2000)
    for n in (5000, 200_000):
        ours = per_call(lambda n: new().learn(n), n)
        yield versus(f"`LinOTS` `learn`, {n:,} rounds", ours, "river", theirs)
    yield versus("`LinOTS` `act` + `observe`", per_call(our_loop, 2000), "river", theirs)


def privacy(options: argparse.Namespace) -> Iterator[Row]:
    """A private episode"""
    yield VERSUS
    for name in ("RiverSwim", "SparseMDP", "Bandit10"):
        env = gym.make(f"OTS/{name}-v0")
        ours, plain = (per_episode(a, env, 300_000, 2) for a in (ots.PrivateOTSMDP, ots.OTSMDP))
        yield versus(f"`PrivateOTSMDP`, {name}", ours, "`OTSMDP`", plain)


def callbacks(options: argparse.Namespace) -> Iterator[Row]:
    """A step under a callback, against a `DummyVecEnv` and the callback with no agent"""
    from stable_baselines3.common.callbacks import ConvertCallback
    from stable_baselines3.common.vec_env import DummyVecEnv

    def alone(env: Any, n: int) -> None:
        actions = np.zeros(1, int)
        for _ in range(n):
            new_obs, rewards, dones, infos = env.step(actions)
            callback.update_locals(locals())
            callback.on_step()

    yield VERSUS
    callback = ConvertCallback(lambda *_: True)
    for agent, env_id in ((ots.OTS, BANDIT), (ots.OTSMDP, SPARSE), (ots.LinOTS, LINEAR)):
        vec_env = DummyVecEnv([partial(gym.make, env_id)])
        for kind, env in (("an env", gym.make(env_id)), ("a VecEnv", vec_env)):
            ours = per_call(partial(agent("MlpPolicy", env).learn, callback=callback), 20_000)
            vec_env.reset()
            theirs = per_call(partial(alone, vec_env), 20_000)
            yield versus(f"`{agent.__name__}`, given {kind}", ours, "no agent", theirs)


def doors(options: argparse.Namespace) -> Iterator[Row]:
    """A step of every agent through every interface (Bandit10; SparseMDP; LinearBandit)"""
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.monitor import Monitor

    def predictions(model: Any, deterministic: bool, n: int) -> None:
        observation = model.env.reset()[0]
        for _ in range(n):
            model.predict(observation, deterministic=deterministic)

    def single_steps(model: Any, n: int) -> None:
        for _ in range(n):
            model.learn(1, reset_num_timesteps=False)

    yield (
        "Agent",
        "`learn`",
        "`learn(1)`",
        "large",
        "`Monitor`",
        "callback",
        "8 sub-envs",
        "FrozenLake",
        "hand loop",
        "`predict`",
    )
    problems = {
        "none": (BANDIT, partial(gym.make, "OTS/BernoulliBandit-v0", n_arms=1000)),
        "discrete": (SPARSE, partial(gym.make, SPARSE, n_states=50)),
        "features": (LINEAR, partial(gym.make, LINEAR, n_features=100)),
    }
    for agent in [ots.AGENTS[name] for name in options.agents] or ots.AGENTS.able(
        finite_horizon=True
    ):
        (env_id, make_large), sees = problems[agent.capabilities.observations], agent.capabilities
        new, large = partial(agent, "MlpPolicy", seed=0), make_large()
        on_lake = sees.observations == "discrete" and not sees.private
        times = [
            per_call(new(env_id).learn, 20_000),
            per_call(partial(single_steps, new(env_id)), 2000),
            per_call(new(large).learn, 2000),
            per_call(new(Monitor(gym.make(env_id))).learn, 2000),
            per_call(partial(new(env_id).learn, callback=lambda *_: True), 2000),
            per_call(new(make_vec_env(env_id, 8)).learn, 2000),
            per_call(new("FrozenLake-v1").learn, 2000) if on_lake else None,
            per_call(partial(hand_loop, new(env_id)), 2000),
            per_call(partial(predictions, new(env_id).learn(1000), True), 2000),
        ]
        yield f"`{agent.__name__}`", *(show(each) if each else "" for each in times)


def scaling(options: argparse.Namespace) -> Iterator[Row]:
    """Whole processes, with Python's start-up"""

    def process(case: str, code: str, **variables: str) -> Row:
        peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        command, start = [sys.executable, "-c", f"{code}\n{peak}"], time.perf_counter()
        output = subprocess.run(
            command, env=os.environ | variables, capture_output=True, check=True
        ).stdout
        return case, show(time.perf_counter() - start), f"{int(output.split()[-1]) / 1000:.0f} MB"

    def learn(family: str, arguments: str, n_episodes: float) -> str:
        env = f"gym.make('OTS/{family}-v0', {arguments})"
        run = f"ots.OTSMDP(env={env}, seed=0).learn_episodes({n_episodes})"
        return f"import gymnasium as gym, ots_agents as ots; {run}"

    yield "Case", "Time", "Peak memory"
    yield process("`import ots_agents`", "import ots_agents")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("nothing compiled", "cached"):
            yield process(
                f"first `OTSMDP` result, {state}",
                learn("SparseMDP", "", 1000),
                NUMBA_CACHE_DIR=cache,
            )
        for state in ("nothing compiled", "cached"):
            arguments = ["compare", "--out", f"{cache}/{state}"]
            code = f"from ots_agents.cli import main; main({arguments})"
            yield process(f"`ots compare`, {state}", code, NUMBA_CACHE_DIR=f"{cache}/cli")
    for family, arguments, n in (
        ("SparseMDP", "n_states=20", 1e5),
        ("SparseMDP", "n_states=20", 1e6),
        ("SparseMDP", "n_states=20, horizon=100", 1e5),
        ("SparseMDP", "n_states=200", 1e5),
        ("GridWorld", "size=100", 50),
    ):
        yield process(f"{family}, `{arguments}`, {n:,.0f} episodes", learn(family, arguments, n))


def experiments(options: argparse.Namespace) -> Iterator[Row]:
    """A run of `compare`, with `OTSMDP` on SparseMDP"""

    def bare(n_episodes: int, n_seeds: int) -> None:
        for seed in range(n_seeds):
            env = gym.make(SPARSE, instance_seed=seed)
            ots.OTSMDP(env=env, seed=seed).learn_episodes(n_episodes)

    yield VERSUS
    run = partial(ots.compare, SPARSE, ots.OTSMDP, progress_bar=False)
    for n_episodes, n_seeds in ((100, 500), (500_000, 4)):
        alone = per_call(partial(bare, n_episodes), n_seeds)
        one, two = (
            seconds(partial(run, n_episodes=n_episodes, seeds=n_seeds, n_jobs=n_jobs), 2) / n_seeds
            for n_jobs in (1, 2)
        )
        yield versus(f"{n_episodes:,} episodes, one core", one, "bare `learn`", alone)
        yield versus(f"{n_episodes:,} episodes, two cores", two, "one core", one)


def main() -> None:
    sections = {
        section.__name__: section
        for section in (
            loops,
            peers,
            endless,
            contexts,
            privacy,
            callbacks,
            experiments,
            scaling,
            doors,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--rlberry-python", help="the interpreter of a venv that has rlberry")
    parser.add_argument("--agents", nargs="+", default=[], help="for doors (default: all)")
    options = parser.parse_args()
    for name in options.sections or sections:
        print(f"\n## {sections[name].__doc__}\n")
        for number, row in enumerate(sections[name](options)):
            print(
                f"| {' | '.join(row)} |" + (f"\n|{'---|' * len(row)}" if number == 0 else ""),
                flush=True,
            )


if __name__ == "__main__":
    main()

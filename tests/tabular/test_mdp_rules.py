"""Each MDP rule against a transcription that keeps its own counts and gets the agent's normals."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import ots_agents as ots
from ots_agents.tabular.backups import sum_one
from support import assert_same_learning, call, own_env, random_mdp
from transcriptions import PRACTICAL, THEORY, A, H, K, S, step_statistics


class Run:
    """Plays an agent, and counts beside it."""

    def __init__(self, name, pooled=False, **settings):
        self.env = own_env(random_mdp(2, H, S, A), reward_noise="bernoulli")
        self.model = ots.AGENTS[name](
            "MlpPolicy", self.env, seed=0, n_episodes=K, stationary=pooled, **settings
        )
        self.layers = [0] * H if pooled else range(H)
        self.rewards, self.moves = np.zeros((H, S, A)), np.zeros((H, S, A, S))
        self.observation = self.env.reset(seed=0)[0]

    @property
    def lane(self):
        return self.model._learner.cursors[0].lane

    def normals(self):
        return self.lane.noise.draws[self.lane.noise.current[0]]

    def statistics(self, step, ahead):
        rewards = self.rewards[self.layers[step]]
        return step_statistics(rewards, rewards, self.moves[self.layers[step]], ahead)

    def steps(self, n_episodes):
        """Yield each choice, and then its outcome, before the counts here change."""
        for k in range(1, n_episodes + 1):
            for step in range(H):
                state, action = self.observation % S, self.model.act(self.observation)
                after, reward, done, _, _ = self.env.step(action)
                yield k, step, state, action, reward, after % S
                self.model.observe(self.observation, action, reward, after, done)
                self.rewards[self.layers[step], state, action] += reward
                self.moves[self.layers[step], state, action, after % S] += 1
                self.observation = self.env.reset()[0] if done else after


def by_state(rows):
    return rows[:, : S * A].reshape(-1, A, S).swapaxes(1, 2)


def assert_greedy(q, action):
    assert q[action] == pytest.approx(q.max(), rel=1e-4, abs=2e-3)


def retries(run, step, state):
    may_retry = hasattr(run.model, "unlucky_action") and step + 1 < H
    return may_retry and run.model.unlucky_action(run.lane, step, state, None) is not None


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize(
    ("name", "settings", "formula"),
    [(name, {"constants": "theory", **rest}, rule) for name, rest, rule in THEORY] + PRACTICAL,
)
def test_plans_match(name, settings, formula, pooled):
    run, q = Run(name, pooled, **settings), np.full((H, S, A), np.inf)
    for k, step, state, action, _, _ in run.steps(150):
        if step == 0:
            z, v = by_state(run.normals()), np.zeros(S)
            for h in reversed(range(H)):
                x = run.statistics(h, v)
                vars(x).update(z=z[run.layers[h]], k=k, left=H - h, previous=q[h], pooled=pooled)
                x.scale = settings.get("scale", 1)
                x.chance, x.noise = (getattr(run.model, each, 0) for each in ("chance", "noise"))
                q[h], v = formula(x)
                planned = by_state(run.lane.q)[H - 1 - h]
                rounding = 1e-3 + 1e-5 * np.abs(q[h]).max()
                assert planned == pytest.approx(q[h], rel=2e-4, abs=rounding)
        untried = run.statistics(step, np.zeros(S)).n[state] == 0
        if untried.any() and run.model.untried_first:
            assert untried[action]
        elif not pooled and not retries(run, step, state):
            assert_greedy(q[step, state], action)


@pytest.mark.parametrize("constants", ["theory", "practical"])
def test_fast_ts_matches_algorithm_6_1(constants):
    run, v = (
        Run("FastTS", constants=constants),
        np.repeat(np.arange(H, -1.0, -1)[:, None], S, axis=1),
    )
    for _, step, state, action, _, _ in run.steps(300):
        assert run.model.values[:, :S] == pytest.approx(v, abs=2e-3)
        x, z = run.statistics(step, v[step + 1]), np.maximum(run.normals()[0], 0)
        sigma = np.sqrt(S * H * (H - step) ** 2 / x.m) if constants == "theory" else 1.1 * x.error
        q = np.where(x.n > 0, x.r + x.pv + sigma * z, np.inf)[state]
        assert_greedy(q, action)
        v[step, state] = min(v[step, state] if constants == "theory" else H - step, q[action])


@pytest.mark.parametrize("optimistic", [False, True])
def test_q_learning_matches(optimistic):
    run, left = Run("QLearning", optimistic=optimistic), np.arange(H, -1.0, -1)
    q = np.ones((H + 1, S, A)) * left[:, None, None] * optimistic
    v, n = q.max(axis=2), np.zeros((H, S, A))
    for k, step, state, action, reward, after in run.steps(300):
        assert run.model.q == pytest.approx(q, abs=1e-4)
        n[step, state, action] += 1
        rate = (H + 1) / (H + n[step, state, action])
        q[step, state, action] += rate * (reward + v[step + 1, after] - q[step, state, action])
        with np.errstate(divide="ignore"):
            doubt = (1 + np.log(k)) / n[step, state]
        bonus = left[step] * (0.03 * np.sqrt(doubt) + 0.3 * doubt) if optimistic else 0
        v[step, state] = min(left[step], (q[step, state] + bonus).max())


def test_ucb_advantage_matches():
    run, left = Run("UCBAdvantage", reference_visits=40), np.arange(H, -1.0, -1)
    q = np.ones((H + 1, S, A)) * left[:, None, None]
    reference, history, stages = q.max(axis=2), {}, {}
    for _, step, state, action, reward, after in run.steps(400):
        assert run.model.q == pytest.approx(q, abs=1e-3)
        pair = step, state, action
        seen = history.setdefault(pair, [])
        seen.append(
            (
                reward + reference[step + 1, after],
                q[step + 1, after].max() - reference[step + 1, after],
            )
        )
        start, length = stages.get(pair, (0, H))
        if len(seen) == start + length:
            whole, stage = np.array(seen)[:, 0], np.array(seen[start:])
            plain = stage.sum(axis=1).mean() + np.sqrt(left[step] / length)
            spread = np.sqrt(whole.var() / len(whole)) + np.sqrt(stage[:, 1].var() / length)
            split = whole.mean() + stage[:, 1].mean() + 3 * spread
            q[pair] = min(min(plain, split) + 4 * left[step] / len(seen), left[step])
            stages[pair] = len(seen), int((1 + 1 / H) * length)
        if sum(len(history.get((step, state, a), [])) for a in range(A)) == 40:
            reference[step, state] = q[step, state].max()


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize(
    ("name", "settings", "prior", "n_models", "rank"),
    [
        ("PSRL", {}, 1 / S, 1, 0),
        ("PSRL", {"prior": 0.1}, 0.1, 1, 0),
        ("PSRL", {"prior": 2}, 2, 1, 0),
        ("SOSOPSRL", {}, 1 / S, 4, 3),
        ("OPSRL", {}, 0, 8, 7),
        ("BayesUCBVI", {"n_models": 20}, 0, 20, 16),
    ],
)
def test_posterior_samplers_draw_from_numpys_posterior(
    name, settings, prior, n_models, rank, pooled
):
    run, rng, n = Run(name, pooled, **settings), np.random.default_rng(0), 4000
    for _ in run.steps(4):
        pass
    ours = []
    for _ in range(n):
        run.model.act(0)
        ours.append(by_state(run.lane.q)[H - 1].copy())
    v = np.zeros((n, S))
    for step in reversed(range(H)):
        if step == H - 1 or not pooled:
            moves, wins = run.moves[run.layers[step]], run.rewards[run.layers[step]]
            weights = np.dstack([moves + prior, np.full((S, A), 0 if prior else 1)])
            p = rng.gamma(weights, size=(n, n_models, S, A, S + 1))
            r = rng.beta(1 + wins, 1 + moves.sum(axis=-1) - wins, (n, n_models, S, A))
        ahead = np.column_stack([v, np.full(n, H - 1 - step)])
        q = np.sort(r + np.einsum("nmsat,nt->nmsa", p, ahead) / p.sum(axis=-1), axis=1)[:, rank]
        v = q.max(axis=-1)
    assert stats.ks_2samp(np.array(ours), q, axis=0).pvalue.min() > 1e-4


def test_psrl_survives_a_tiny_prior():
    model = ots.PSRL("MlpPolicy", "OTS/SparseMDP-v0", seed=0, prior=1e-4)
    for _ in range(200):
        model.learn_episodes(1)
        assert np.isfinite(model._learner.cursors[0].lane.q).all()


def test_ssr_shares_one_normal_and_narl_takes_the_best_of_ten():
    ssr, narl, shared, best = Run("SSR"), Run("NARL"), [], []
    for _ in range(2000):
        ssr.model.act(0), narl.model.act(0)
        shared.append(np.unique(ssr.normals()).item())
        best.append(narl.normals()[2, 3])
    assert stats.kstest(shared, "norm").pvalue > 0.001
    assert stats.kstest(best, lambda x: stats.norm.cdf(x) ** 10).pvalue > 0.001


@pytest.mark.parametrize("stationary", [False, True])
@pytest.mark.parametrize("name", ["UCBVI", "NARL", "UBEV"])
def test_capped_rules_start_at_the_steps_left(name, stationary):
    run = Run(name, stationary, constants="theory")
    run.model.act(0)
    assert run.lane.values[::-1, :S].T.tolist() == [[4, 3, 2, 1, 0]] * S


def test_sparse_and_dense_counts_give_the_same_plan(monkeypatch):
    env = gym.make("OTS/SparseMDP-v0", n_states=20)
    dense = ots.UCBVI("MlpPolicy", env, seed=0, bonus="bernstein").learn(30_000)
    monkeypatch.setattr("ots_agents.tabular.counts._DENSE_LIMIT", 0)
    sparse = ots.UCBVI("MlpPolicy", env, seed=0, bonus="bernstein")
    sparse.set_parameters(dense.get_parameters())
    dense.act(0), sparse.act(0)
    assert dense.stats.dense.size > 0 == sparse.stats.dense.size
    assert sparse._learner.cursors[0].lane.q == pytest.approx(
        dense._learner.cursors[0].lane.q, abs=1e-3
    )


class HalfNormal(ots.MDPAgent):
    width = 1

    def rule(self, pair):
        return pair.mean + self.width * abs(pair.z) * np.sqrt((pair.variance + 1) / pair.visits)


def test_a_users_rule_gets_settings_learning_and_saving(tmp_path):
    env = gym.make("OTS/SparseMDP-v0")
    HalfNormal("MlpPolicy", env, seed=0, width=0.5).learn(100_000).save(tmp_path / "own")
    assert env.cumulative_regret < 2500
    assert HalfNormal.load(tmp_path / "own").width == 0.5


def test_a_rule_that_returns_nan_is_reported():
    class Broken(ots.BanditAgent):
        def rule(self, pair):
            return np.sqrt(pair.mean - 2)

    with pytest.raises(ValueError, match="rule returned NaN"):
        Broken("MlpPolicy", "OTS/Bandit5-v0").learn(10)


def test_fast_ts_sums_long_rows_alike_in_both_loops_and_as_numpy_does():
    fused, stepped = (
        ots.FastTS("MlpPolicy", gym.make("OTS/SparseMDP-v0", n_states=70, horizon=2), seed=0)
        for _ in range(2)
    )
    fused.learn(20_000), stepped.learn(20_000, callback=lambda *_: True)
    assert_same_learning(fused, stepped)
    values = fused.values[1]
    sums = call(sum_one, fused.stats, np.uint64(0), np.uint64(5), values, np.float32(0.5))
    step, state, action, after, count = fused.transition_counts.T
    seen = (step == 0) & (state == 5) & (action == 0)
    ahead = values[after[seen]] - 0.5
    expected = count[seen] @ ahead, count[seen] @ ahead**2
    assert sums == pytest.approx(expected, 1e-4)

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.quiver import Quiver

from ots_agents import IMED, OTS, OTSMDP, BetaTS, Results, compare, heatmap, plot_beliefs
from ots_agents.experiments.latex import escaped

QUICK = {"n_episodes": 50, "seeds": 3, "n_jobs": 1, "progress_bar": False}


def run(env, agent, seed, regret, mean_return=0.0):
    curves = {
        "episode": [1],
        "step": [1],
        "regret": regret and [regret],
        "mean_return": [mean_return],
    }
    return {"env": env, "agent": agent, "seed": seed, "seconds": 0, "budget": "episode", **curves}


def test_a_latex_table(tmp_path):
    runs = [run("a_b", "50% & more", seed, 1200.0 + 100 * seed) for seed in range(2)]
    runs += [run("a_b", "[ε]", 0, 2.5), run("cart", "[ε]", 0, None, -0.25)]
    assert Results(runs).to_latex(tmp_path / "t.tex") == (tmp_path / "t.tex").read_text()
    assert Results(runs).to_latex().splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\hline",
        r"Agent & a\_b & cart \\",
        r" & regret & mean return \\",
        r"\hline",
        r"{[}$\epsilon$] & \textbf{2.50} & \textbf{$-$0.250} \\",
        r"50\% \& more & 1,250 (1,200 to 1,300) & -- \\",
        r"\hline",
        r"\end{tabular}",
    ]


@given(st.text(st.sampled_from("\\&%$#_{}~^a \n\0é漢")))
def test_no_label_reaches_latex_as_a_command(label):
    text = escaped(label)
    for known in (
        r"\textbackslash{}",
        r"\textasciitilde{}",
        r"\textasciicircum{}",
        *("\\" + c for c in "&%$#_{}"),
    ):
        text = text.replace(known, "")
    assert set(text) <= set("a é" + "U+0123456789ABCDEF")


def test_regret_against_a_size_or_a_setting():
    envs = {f"size {n}": ("SparseMDP", {"n_states": n}) for n in (8, 2, 4)}
    results = compare(envs, [OTSMDP, (OTSMDP, {"scale": 3})], **QUICK)
    means = results.summary().pivot(index="env", columns="agent", values="regret")
    first, _ = results.plot(x="n_states").lines
    assert first.get_xydata() == pytest.approx(np.column_stack([[2, 4, 8], means["OTSMDP"]]))
    [line] = results.plot(x="scale", env="size 4").lines
    assert line.get_xydata() == pytest.approx(np.column_stack([[1, 3], means.loc["size 4"]]))
    with pytest.raises(ValueError, match="'n_states', 'scale'"):
        results.plot(x="size")


def test_one_legend_stands_clear_of_a_dozen_curves():
    agents = [(OTS, {"scale": n}) for n in range(12)]
    axes = compare(["Bandit5", "Bandit10"], agents, **QUICK).plot()
    axes[0].figure.draw_without_rendering()
    [legend] = [ax.get_legend() for ax in axes if ax.get_legend()]
    box = legend.get_window_extent()
    assert not any(box.overlaps(ax.get_window_extent()) for ax in axes)
    assert box.x1 <= axes[0].figure.bbox.x1 and box.y0 >= 0
    assert len(legend.get_texts()) == 13 and axes[0].get_xlabel() == "Round"


def test_beliefs_show_the_floor_that_the_rule_has():
    def floors(agent, **settings):
        model = agent(action_space=gym.spaces.Discrete(3), seed=0, **settings)
        model.observe(0, [0] * 4 + [1] * 2, [1, 0, 0, 0, 1, 1])
        bars = (c for c in plot_beliefs(model).collections if hasattr(c, "get_segments"))
        return [bar.get_segments()[0][0, 1] for bar in bars]

    assert floors(OTS) == pytest.approx([1 / 4, 1])
    assert floors(BetaTS, optimistic=True) == pytest.approx([2 / 6, 3 / 4, 1 / 2])
    assert floors(BetaTS) == []
    with pytest.raises(ValueError, match="no index"):
        floors(IMED)


@pytest.mark.parametrize(
    ("make", "kinds"),
    [
        (lambda: gym.make("OTS/GridWorld-v0", map=["S.#", "H.G"], slip=0), ["wall", "hole"]),
        (lambda: gym.make("FrozenLake-v1", desc=["SFH", "HFG"], is_slippery=False), ["hole"]),
    ],
)
def test_a_policy_is_drawn_as_arrows(make, kinds):
    ax = heatmap(OTSMDP("MlpPolicy", make(), seed=0).learn(5000), "policy")
    [arrows] = [each for each in ax.collections if isinstance(each, Quiver)]
    drawn = {
        (x, y): (u, v) for x, y, u, v in zip(arrows.X, arrows.Y, arrows.U, arrows.V, strict=True)
    }
    assert [drawn[cell] for cell in ((0, 0), (1, 0), (1, 1))] == [(1, 0), (0, -1), (1, 0)]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [*kinds, "goal", "start"]


def test_a_bandit_and_a_sea_look_like_what_they_are():
    bandit = gym.make("OTS/BernoulliBandit-v0", means=[0.1, 0.5, 0.4], render_mode="ansi")
    bandit.reset(seed=0)
    bandit.step(2)
    *bars, floor, _ = bandit.render().splitlines()
    assert floor == "..@" and [column.count("|") for column in zip(*bars, strict=True)] == [
        2,
        10,
        8,
    ]
    sea = gym.make("OTS/DeepSea-v0", size=3, render_mode="ansi")
    sea.reset(seed=0)
    sea.step(sea.mdp.solve().policy[0, 0])
    assert sea.render().splitlines()[:3] == ["~  ", "~@ ", "~~G"]

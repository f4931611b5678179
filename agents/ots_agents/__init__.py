"""Optimistic Thompson Sampling and its baselines, with the interface of Stable-Baselines3."""

from ots_agents.api.agent import Agent
from ots_agents.bandits.adaptive import AdaptiveOTS
from ots_agents.bandits.base import BanditAgent
from ots_agents.bandits.beta import BetaTS, LazyDPTS
from ots_agents.bandits.divergence import IMED, KLUCB
from ots_agents.bandits.exp3 import Exp3
from ots_agents.bandits.gaussian import OTS, TS, UCB1, OTSPlus
from ots_agents.bandits.gittins import Gittins, gittins_index
from ots_agents.bandits.greedy import EpsilonGreedy
from ots_agents.bandits.mots import MOTS
from ots_agents.catalogue import AGENTS
from ots_agents.engine.agent import TabularAgent
from ots_agents.engine.pair import Pair
from ots_agents.experiments.comparison import compare
from ots_agents.experiments.heat_map import heatmap
from ots_agents.experiments.results import Results
from ots_agents.mdps.adaptive import AdaptiveOTSMDP
from ots_agents.mdps.base import MDPAgent
from ots_agents.mdps.fast_ts import FastTS
from ots_agents.mdps.narl import NARL
from ots_agents.mdps.posterior import OPSRL, PSRL, SOSOPSRL, BayesUCBVI
from ots_agents.mdps.q_learning import QLearning
from ots_agents.mdps.rlsvi import RLSVI
from ots_agents.mdps.ssr import SSR
from ots_agents.mdps.thompson import OTSMDP, TSMDP, OTSMDPPlus
from ots_agents.mdps.ubev import UBEV
from ots_agents.mdps.ucb_advantage import UCBAdvantage
from ots_agents.mdps.ucbvi import UCBVI

__all__ = [
    "AGENTS",
    "IMED",
    "KLUCB",
    "MOTS",
    "NARL",
    "OPSRL",
    "OTS",
    "OTSMDP",
    "PSRL",
    "RLSVI",
    "SOSOPSRL",
    "SSR",
    "TS",
    "TSMDP",
    "UBEV",
    "UCB1",
    "UCBVI",
    "AdaptiveOTS",
    "AdaptiveOTSMDP",
    "Agent",
    "BanditAgent",
    "BayesUCBVI",
    "BetaTS",
    "EpsilonGreedy",
    "Exp3",
    "FastTS",
    "Gittins",
    "LazyDPTS",
    "MDPAgent",
    "OTSMDPPlus",
    "OTSPlus",
    "Pair",
    "QLearning",
    "Results",
    "TabularAgent",
    "UCBAdvantage",
    "compare",
    "gittins_index",
    "heatmap",
]

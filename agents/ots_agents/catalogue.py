"""Every agent. Listing one here gives it a name in `compare` and the CLI, and the shared tests."""

from ots_agents.api.agent import Agent
from ots_agents.bandits.adaptive import AdaptiveOTS
from ots_agents.bandits.beta import BetaTS, LazyDPTS
from ots_agents.bandits.divergence import IMED, KLUCB
from ots_agents.bandits.exp3 import Exp3
from ots_agents.bandits.gaussian import OTS, TS, UCB1, OTSPlus
from ots_agents.bandits.gittins import Gittins
from ots_agents.bandits.greedy import EpsilonGreedy
from ots_agents.bandits.mots import MOTS
from ots_agents.mdps.adaptive import AdaptiveOTSMDP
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

THESIS_BANDIT_AGENTS = (OTS, OTSPlus, TS, UCB1, EpsilonGreedy)
THESIS_MDP_AGENTS = (OTSMDP, OTSMDPPlus, TSMDP, FastTS, UCBVI, SSR)
BANDIT_AGENTS = (
    *THESIS_BANDIT_AGENTS,
    BetaTS,
    KLUCB,
    IMED,
    MOTS,
    Exp3,
    Gittins,
    LazyDPTS,
    AdaptiveOTS,
)
MDP_AGENTS = (
    *THESIS_MDP_AGENTS,
    PSRL,
    OPSRL,
    BayesUCBVI,
    SOSOPSRL,
    RLSVI,
    NARL,
    UBEV,
    UCBAdvantage,
    QLearning,
    AdaptiveOTSMDP,
)
AGENTS: dict[str, type[Agent]] = {agent.__name__: agent for agent in (*BANDIT_AGENTS, *MDP_AGENTS)}

"""Every agent, by name. Listing one here gives it a name in `compare`, and the shared tests."""

from ots_agents.bandits.gaussian import OTS, TS, UCB1, OTSPlus
from ots_agents.bandits.greedy import EpsilonGreedy
from ots_agents.mdps.fast_ts import FastTS
from ots_agents.mdps.ssr import SSR
from ots_agents.mdps.thompson import OTSMDP, TSMDP, OTSMDPPlus
from ots_agents.mdps.ucbvi import UCBVI
from ots_agents.shell.agent import Agent

AGENTS = {
    a.__name__: a
    for a in (OTS, TS, UCB1, OTSPlus, EpsilonGreedy, FastTS, SSR, OTSMDP, TSMDP, OTSMDPPlus, UCBVI)
}

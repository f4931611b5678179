"""Each step rewrites, in place, a saved agent of one format version as one of the next."""

from typing import Any

import numpy as np

from ots_agents.api.learner import Arrays


def _from_version_1(header: dict[str, Any], arrays: Arrays) -> None:
    """Version 1 did not say which facts came from the user, and kept places in its header."""
    problem, header["logging"] = header["problem"], header["options"]
    del problem["n_actions"]
    from_the_env = problem["clocked"] and header["settings"].get("constants") != "theory"
    header["given"] = {
        "horizon": problem["horizon"],
        "stationary": None if from_the_env and problem["stationary"] else problem["stationary"],
        "reward_range": problem["reward_range"] if problem.pop("strict_range") else None,
        "clocked": None,
    }
    if not problem["clocked"]:  # its range was a default
        problem["reward_range"] = header["given"]["reward_range"]
    arrays["places"] = np.array(header["cursors"])
    if header["agent"] == "AdaptiveOTSMDP":  # estimates for a rule that has been replaced
        for name in ("chance", "noise", "next_survey"):
            del arrays[f"tables/{name}"]


STEPS = (_from_version_1,)

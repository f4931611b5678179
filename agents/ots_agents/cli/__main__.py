"""Lets `python -m ots_agents.cli` stand in for `ots`."""

from ots_agents.cli import main

raise SystemExit(main())

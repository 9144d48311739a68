"""Pulls verified versions and scores with them. Needs no database and no torch."""

from driftgate.client.installation import Installed, installed
from driftgate.client.pulling import UnreachableError, pull
from driftgate.client.refreshing import Client
from driftgate.client.scorer import Scorer, Verdicts

__all__ = ["Client", "Installed", "Scorer", "UnreachableError", "Verdicts", "installed", "pull"]

"""A scanner with a stored version, and the stream's overrides and rules."""

from driftgate.client.scan import Scanner
from driftgate.workflows.home import Stream
from driftgate.workflows.registry import ModelName
from driftgate.workflows.rules import list_rules
from driftgate.workflows.score import load_scorer


def load_scanner(stream: Stream, model: ModelName) -> Scanner:
    return Scanner(load_scorer(stream, model), list_rules(stream))

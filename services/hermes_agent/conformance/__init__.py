"""Checks a tool server, in any language, against the rules of the tool protocol."""

from hermes_agent.conformance.probe import Probe
from hermes_agent.conformance.rules import Verdict, run_checks

__all__ = ["Probe", "Verdict", "run_checks"]

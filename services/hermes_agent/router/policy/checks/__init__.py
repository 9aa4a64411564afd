"""The type of a check, and its verdicts. Each module of this package is one kind of check."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from hermes_agent.config import Config, ConfigError
from hermes_agent.config.sections import Rule
from hermes_agent.mesh.proto.internal.v1.router_pb2 import NeededApproval
from hermes_agent.router.policy.facts import Facts
from hermes_agent.router.policy.mistakes import LintCatalog, Mistakes
from hermes_agent.router.rate_limits.quota import Bucket

__all__ = ["ALLOW", "Allow", "Ask", "Check", "Deny", "Facts", "LintCatalog", "Mistakes", "RuleConfig", "Verdict"]


@dataclass(slots=True)
class Allow:
    """The call may run, once it has been charged to these buckets."""

    charges: Sequence[Bucket] = ()


@dataclass(slots=True)
class Deny:
    """The call may not run. The model reads `reason`, so it names no other user."""

    rule: str
    reason: str


@dataclass(slots=True)
class Ask:
    """The call may run only with this approval."""

    rule: str
    approval: NeededApproval


Verdict = Allow | Deny | Ask
ALLOW = Allow()


@dataclass(frozen=True)
class RuleConfig:
    """One entry of `tool_policies`, from which checks are built."""

    name: str
    settings: Rule
    config: Config
    index: int

    def error(self, problem: object, *keys: str) -> ConfigError:
        """The config error for a problem at these keys of the rule."""
        return self.config.document.error(("tool_policies", self.index, *keys), f"{problem}.")


class Check(ABC):
    """One requirement of one rule. A rule has a check of each kind whose keys it sets."""

    keys: ClassVar[tuple[str, ...]]  # These are the fields of `Rule` that the kind enforces.
    grants: bool  # Every kind sets this. If true, the rule opens its tools under `default_policy: deny`.
    needs_arguments = True  # If false, it also hides the tool from listings, and may neither ask nor charge.
    is_slow = False  # If true, it is evaluated in a thread.

    def __init__(self, rule: RuleConfig) -> None:
        """Raises ConfigError."""
        self.rule = rule.name

    @abstractmethod
    def evaluate(self, facts: Facts) -> Verdict:
        """Judges a call, and changes nothing. Any exception denies the call."""

    def lint(self, catalog: LintCatalog) -> Mistakes:
        """Finds what cannot work as written, given the schemas of the rule's tools."""
        return ()

"""The policy in force, and what is amiss with it given the catalog."""

import asyncio
import logging

from hermes_agent.config import Config
from hermes_agent.config.watching import Commit
from hermes_agent.router import lint
from hermes_agent.router.catalog import Catalog
from hermes_agent.router.policy import Policy

log = logging.getLogger("hermes.router")

LINT_SECONDS = 1


class CurrentPolicy:
    def __init__(self, config: Config, catalog: Catalog) -> None:
        """Raises ConfigError."""
        self.policy = Policy(config)
        self._first, self._catalog = config, catalog
        self._restart: list[str] = []
        self.findings: list[str] = []
        self._linted: tuple[object, object] = (None, None)

    @property
    def problems(self) -> list[str]:
        return self._restart + self.findings

    def prepare(self, config: Config) -> Commit:
        policy = Policy(config)
        changed = [
            key for key in ("rate_limit_store", "discovery") if getattr(config, key) != getattr(self._first, key)
        ]

        def commit() -> None:
            self.policy = policy
            self._restart = [f"A change of `{key}` needs a restart of the router." for key in changed]
            for problem in self._restart:
                log.warning("%s", problem)

        return commit

    async def keep_linting(self) -> None:
        while True:
            await asyncio.sleep(LINT_SECONDS)
            await self.lint()

    async def lint(self) -> None:
        policy, tools = self.policy, self._catalog.tools
        if self._linted[0] is policy and self._linted[1] is tools:
            return
        offers = [variant.offer for variants in tools.values() for variant in variants]
        findings = await asyncio.to_thread(lint.problems, policy, offers) if policy.rules else []
        for finding in findings:
            if finding not in self.findings:
                log.warning("%s", finding)
        self.findings, self._linted = findings, (policy, tools)

"""Keeps the router's policy in step with config.yaml, and with the catalog that it is about."""

import asyncio
import logging
from pathlib import Path

from hermes_agent.config import Config, ConfigError
from hermes_agent.router import lint
from hermes_agent.router.catalog import Catalog
from hermes_agent.router.policy import Policy

log = logging.getLogger("hermes.router")

POLL_SECONDS = 1


class CurrentPolicy:
    def __init__(self, config: Config, catalog: Catalog) -> None:
        """Raises ConfigError."""
        self.policy = Policy(config)
        self._first, self._catalog = config, catalog
        self._loaded = self._seen = config.document.content
        self._failure = ""
        self._findings: list[str] = []
        self._linted: tuple[object, object] = (None, None)

    @property
    def problems(self) -> list[str]:
        return [self._failure, *self._findings] if self._failure else self._findings

    async def follow(self) -> None:
        """Runs for good."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            content = await asyncio.to_thread(_read, self._first.document.path)
            # A file caught halfway through a save may be valid and lack rules, so it must read the same twice.
            if content == self._seen != self._loaded:
                await asyncio.to_thread(self._reload, content)
            self._seen = content
            await self.lint()

    async def lint(self) -> None:
        policy, tools = self.policy, self._catalog.tools
        if self._linted[0] is policy and self._linted[1] is tools:
            return
        offers = [variant.offer for variants in tools.values() for variant in variants]
        findings = await asyncio.to_thread(lint.problems, policy, offers) if policy.rules else []
        for finding in findings:
            if finding not in self._findings:
                log.warning("%s", finding)
        self._findings, self._linted = findings, (policy, tools)

    def _reload(self, content: bytes | None) -> None:
        try:
            config = Config(self._first.folder)
            if config.document.content != content:
                return  # it has changed again
            if config.document.tree is None:
                raise ConfigError(
                    f"{config.document.path} is missing or empty. To lift every rule, write `tool_policies: []`."
                )
            self.policy = Policy(config)
            fixed = [
                key for key in ("rate_limit_store", "discovery") if getattr(config, key) != getattr(self._first, key)
            ]
        except ConfigError as error:
            self._failure = f"The policy was not reloaded, and the last good one stands. {error}"
            log.error("%s", self._failure)
        else:
            self._failure = f"A change of `{fixed[0]}` needs a restart of the router." if fixed else ""
            log.log(logging.WARNING if fixed else logging.INFO, "The policy was reloaded. %s", self._failure)
        self._loaded = content


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None

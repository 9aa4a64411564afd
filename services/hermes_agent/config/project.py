"""A project folder and its settings."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import pydantic
import tzlocal

from hermes_agent.config import default_model, envfile, environment, fragments, validation_errors, variables
from hermes_agent.config.auth import Auth
from hermes_agent.config.collaboration import Events, Schedule, Subscriber, Team, Trigger
from hermes_agent.config.document import ConfigError, Document, Place, Tree
from hermes_agent.config.imports import Import
from hermes_agent.config.recall import EmbeddingSettings, MemorySettings
from hermes_agent.config.sections import (
    MAY_BE_EMPTY,
    AgentSettings,
    Discovery,
    GatewaySettings,
    ModelSettings,
    Rule,
    Runs,
    Services,
    Settings,
    UnknownOutcomes,
)
from hermes_wire.tls import Tls, from_environment

Entry = TypeVar("Entry", AgentSettings, Team)


@dataclass(frozen=True)
class Sources:
    """What a config is made of. A reload puts these together from the versions of the files that can be used.

    `pinned` holds the last good values of variables, while a change of .env is at fault. `auth` never uses those.
    """

    documents: Sequence[Document]
    dotenv: dict[str, str]
    pinned: Mapping[str, str]


class Config:
    """The whole file is checked at once, but a ${VAR} is resolved only when its section is read.

    So a typo anywhere stops every process, and the router still needs no model key. Raises ConfigError.
    """

    reloads = True  # whether services follow changes of its files

    def __init__(self, folder: Path, sources: Sources | None = None) -> None:
        if not folder.is_dir():
            raise ConfigError(f"The project folder {folder} does not exist. `hermes init {folder}` makes one.")
        self.folder = folder.resolve()
        self.dotenv_content = None if sources else envfile.content_of(self.folder / ".env")
        self.dotenv = sources.dotenv if sources else envfile.parse(self.folder / ".env", self.dotenv_content)
        self.variables = environment.load(folder, self.dotenv)
        self._pinned = sources.pinned if sources else {}
        self.document = fragments.Merged(sources.documents if sources else fragments.read(folder))
        if not sources and (misnamed := folder / "config.yml").exists() and not self.document.path.exists():
            raise ConfigError(f"{misnamed} would be ignored. Rename it to config.yaml.")
        self._tree = _without_empty_sections(self.document.tree)
        self._chains: dict[str, list[str]] = {}
        self._check()

    @cached_property
    def agents(self) -> dict[str, AgentSettings]:
        agents = self._section("agents").agents or {"default": AgentSettings()}
        for name, agent in agents.items():
            if agent.model not in ("default", *self.model_names):
                known = ", ".join(self.model_names) or "none"
                raise self.document.error(("agents", name, "model"), f"names no entry of `models` (there: {known}).")
            for at, other in enumerate(agent.delegates):
                self._check_name(("agents", name, "delegates", at), other, "agents", agents)
        return agents

    @cached_property
    def teams(self) -> dict[str, Team]:
        teams = self._section("teams").teams
        for name, team in teams.items():
            for at, stage in enumerate(team.stages):
                for each in stage:
                    self._check_name(("teams", name, "steps", at), each.agent, "agents", self.agents)
        return teams

    @cached_property
    def schedules(self) -> dict[str, Schedule]:
        schedules = self._section("schedules").schedules
        for name, schedule in schedules.items():
            self._check_target(("schedules", name), schedule)
        return schedules

    @cached_property
    def subscribers(self) -> dict[str, Subscriber]:
        subscribers = self._section("subscribers").subscribers
        for name, subscriber in subscribers.items():
            if not subscriber.tool:
                self._check_target(("subscribers", name), subscriber)
        return subscribers

    @cached_property
    def events(self) -> Events:
        return self._section("events").events

    def read_what_runs_need(self) -> None:
        """So that a fault shows now, and not at some run."""
        _ = self.agents, self.timezone, self.memory, self.teams, self.schedules, self.subscribers, self.events
        _ = self.unknown_outcomes

    def define_agents(self, given: Mapping[str, dict[str, Any]]) -> None:
        """Keeps only the agents made in code, and those that they delegate to. Settings in code win over the file's."""
        agents: dict[str, AgentSettings] = {}
        wanted = list(given)
        for name in wanted:
            agents[name] = self._agent_with(name, given.get(name, {}))
            for at, other in enumerate(agents[name].delegates):
                known = {**self._tree["agents"], **given}
                self._check_name(("agents", name, "delegates", at), other, "agents", known)
                wanted += [] if other in wanted else [other]
        self.agents = agents

    def define_team(self, name: str, settings: dict[str, Any]) -> None:
        """As the only one. What is not given comes from the file's team of that name."""
        base = self._section("teams", name).teams[name] if name in self._tree.get("teams", ()) else None
        self.teams = {name: _overridden(Team, base, settings, f"team `{name}`")}

    def _agent_with(self, name: str, settings: dict[str, Any]) -> AgentSettings:
        base = self._section("agents", name).agents[name] if name in self._tree.get("agents", ()) else None
        return _overridden(AgentSettings, base, settings, f"agent `{name}`")

    @property
    def model_names(self) -> list[str]:
        return list(self._tree.get("models", ()))

    @property
    def usable_models(self) -> list[str]:
        """Those of the file, and the default one if LLM_* gives it."""
        return list(dict.fromkeys([*self.model_names, *(["default"] if default_model.is_given() else [])]))

    def model(self, name: str) -> ModelSettings:
        if name in self.model_names:
            return self._section("models", name).models[name]
        if name != "default":
            raise ConfigError(f"{self.document.path} has no entry `{name}` under `models`.")
        return default_model.from_environment()

    def fallbacks(self, name: str) -> list[str]:
        """The model, and those that stand in for it, in order. Two may stand in for each other."""
        if name not in self._chains:
            chain = [name]
            while chain[-1] in self.model_names and (after := self.model(chain[-1]).fallback) and after not in chain:
                if after not in self.usable_models:
                    raise self.document.error(("models", chain[-1], "fallback"), "names no entry of `models`.")
                chain.append(after)
            self._chains[name] = chain
        return self._chains[name]

    @cached_property
    def timezone(self) -> str:
        return self._section("timezone").timezone or _machine_timezone()

    @cached_property
    def embeddings(self) -> EmbeddingSettings | None:
        return self._section("embeddings").embeddings

    @cached_property
    def memory(self) -> MemorySettings:
        return self._section("memory").memory

    @cached_property
    def imports(self) -> dict[str, Import]:
        return self._section("imports").imports

    @property
    def has_imports(self) -> bool:
        """Without resolving their variables, which only the tool server needs."""
        return bool(self._tree.get("imports"))

    @cached_property
    def default_policy(self) -> Literal["allow", "deny"]:
        return self._section("default_policy").default_policy

    @cached_property
    def tool_policies(self) -> tuple[Rule, ...]:
        return self._section("tool_policies").tool_policies

    @cached_property
    def unknown_outcomes(self) -> UnknownOutcomes:
        return self._section("unknown_outcomes").unknown_outcomes

    @cached_property
    def rate_limit_store(self) -> str | None:
        return self._section("rate_limit_store").rate_limit_store

    @cached_property
    def store(self) -> str | None:
        return self._section("store").store

    @cached_property
    def runs(self) -> Runs:
        return self._section("runs").runs

    @cached_property
    def services(self) -> Services:
        return self._section("services").services

    @cached_property
    def gateway(self) -> GatewaySettings:
        return self._section("gateway").gateway

    @property
    def console_url(self) -> str:
        """Without the rest of `events`, whose variables the gateway does not have."""
        return self._section("events", "console_url").events.console_url

    @cached_property
    def discovery(self) -> Discovery:
        return self._section("discovery").discovery

    def auth(self, *keys: str) -> Auth:
        """With only these keys, so that the router needs no caller's token."""
        return self._section("auth", *keys).auth

    @property
    def written_auth(self) -> dict[str, Any]:
        """The section as the files have it, with its variables unresolved. A reload may replace it."""
        return dict(self._tree.get("auth", {}))

    @written_auth.setter
    def written_auth(self, auth: dict[str, Any]) -> None:
        self._tree = self._tree | {"auth": auth}

    @property
    def authenticates_callers(self) -> bool:
        return not {"tokens", "oidc"}.isdisjoint(self._tree.get("auth", ()))

    @property
    def secret_variables(self) -> set[str]:
        """Those that hold credentials which a service accepts, and which no tool may be given."""
        auth = self._tree.get("auth", {})
        return variables.names([auth.get("mesh_token"), *(each["token"] for each in auth.get("tokens", ()))])

    @cached_property
    def tls(self) -> Tls | None:
        """Without the section, from the HERMES_TLS variables."""
        if (files := self._section("tls").tls) is None:
            return from_environment()
        ca = self.folder / files.ca if files.ca else None
        return Tls(ca=ca, cert=self.folder / files.cert, key=self.folder / files.key, mutual=files.mutual)

    def read_every_section_but_models(self) -> None:
        """So that a variable that is not set shows now."""
        for key in self._tree.keys() - {"models"}:
            self._section(key)
        self.read_what_runs_need()

    def state_folder(self) -> Path:
        """.hermes/, made on demand: private to the user, and ignored by git."""
        folder = self.folder / ".hermes"
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            if not (ignore := folder / ".gitignore").exists():
                folder.chmod(0o700)  # in case a tool made it first
                ignore.write_text("*\n")
        except OSError as error:
            raise ConfigError(f"Cannot keep state in {folder}: {error.strerror}.") from None
        return folder

    def _check_target(self, place: Place, trigger: Trigger) -> None:
        if trigger.team:
            self._check_name((*place, "team"), trigger.team, "teams", self.teams)
        else:
            self._check_name((*place, "agent"), trigger.agent or "default", "agents", self.agents)

    def _check_name(self, place: Place, name: str, section: str, defined: Collection[str]) -> None:
        if name not in defined:
            known = ", ".join(list(defined)[:50]) or "none"
            raise self.document.error(place, f"names `{name}`, which is no entry of `{section}` (there: {known}).")

    def _check(self) -> None:
        try:
            Settings.model_validate(self._tree)
        except pydantic.ValidationError as error:
            for fault in error.errors():
                text = fault["input"]
                # What depends on a variable is judged when its section is read. So is a list with such an item.
                unresolved = isinstance(text, str) and "${" in text and not fault["type"].endswith("_type")
                if not unresolved and not (fault["type"] == "too_short" and text):
                    raise self.document.error(*validation_errors.explain(fault)) from None

    def _section(self, key: str, *entries: str) -> Settings:
        """Settings that hold only this section, or only these entries of it."""
        part: Tree = {key: self._tree[key]} if key in self._tree else {}
        if entries:
            part = {key: {entry: value for entry, value in self._tree.get(key, {}).items() if entry in entries}}
        known = {**self.variables, **os.environ, **({} if key == "auth" else self._pinned)}
        try:
            return Settings.model_validate(variables.resolve(part, (), self.document, known))
        except pydantic.ValidationError as error:
            raise self.document.error(*validation_errors.explain(error.errors()[0])) from None


def _overridden(kind: type[Entry], base: Entry | None, settings: dict[str, Any], what: str) -> Entry:
    kept = {key: getattr(base, key) for key in base.model_fields_set} if base else {}
    try:
        return kind.model_validate(kept | settings)
    except pydantic.ValidationError as error:
        (key, *_), problem = validation_errors.explain(error.errors()[0])
        raise ConfigError(f"`{key}` of {what} {problem}") from None


def _without_empty_sections(tree: Tree) -> Any:
    """An agent or a server needs no body either."""
    if not isinstance(tree, dict):
        return {} if tree is None else tree
    kept = {key: value for key, value in tree.items() if value is not None or key not in MAY_BE_EMPTY}
    if isinstance(agents := kept.get("agents"), dict):
        kept["agents"] = {name: {} if agent is None else agent for name, agent in agents.items()}
    if isinstance(auth := kept.get("auth"), dict) and isinstance(servers := auth.get("tool_servers"), dict):
        kept["auth"] = auth | {"tool_servers": {name: {} if each is None else each for name, each in servers.items()}}
    return kept


def _machine_timezone() -> str:
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError, OSError):
        return "UTC"

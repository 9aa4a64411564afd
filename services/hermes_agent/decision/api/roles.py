"""A run acts with the roles that it began with, less any that its user has lost since.

It keeps its claims too, unless they came from a static token, and the config has changed them.
"""

from collections.abc import Collection

from hermes_agent.decision.api.authentication import Callers
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import ClaimsChanged, Started, Step
from hermes_agent.decision.runs.definitions import Definitions, NotAllowed
from hermes_agent.decision.triggers import run_specs


class CurrentRoles:
    def __init__(self, callers: Callers, definitions: Definitions) -> None:
        self._callers, self._definitions = callers, definitions

    def changes(self, state: RunState, trigger: str) -> list[Step]:
        """The steps that bring a run's roles and claims in line with the config. Raises NotAllowed."""
        started = state.started
        if (held := self.configured(started, trigger)) is None:
            return []
        changes = state.role_change(held)
        if started.by_oidc is False and not (trigger or started.actor):
            claims_json = self._callers.configured_claims(started.user, started.claims_json)
            changes += [ClaimsChanged(claims_json=claims_json)] * (claims_json != started.claims_json)
        return changes

    def configured(self, started: Started, trigger: str) -> Collection[str] | None:
        """The most roles that the config now gives a run's user. None if only their token could tell.

        `trigger` is that of the topmost run. Raises NotAllowed if the run could no longer be started as that user.
        """
        if trigger:
            return self._of_trigger(started.user, trigger)
        try:
            return self._callers.configured_roles(started.user, started.actor, bool(started.by_oidc))
        except NotAllowed:
            if started.by_oidc is not None:
                raise
            return self._callers.configured_roles(started.user, started.actor, True)

    def on_retry(self, state: RunState, caller: Caller) -> list[Step]:
        """The step that gives a run the roles that its user has now, if those are others. Raises NotAllowed."""
        started = state.started
        held = self.configured(started, started.trigger)
        if caller.authenticated and caller.user == started.user and not started.trigger:
            held = caller.roles
        elif held is None and caller.authenticated and started.roles:
            raise NotAllowed(
                f"Only `{started.user}` may retry this run: it needs their roles, which only their token shows."
            )
        return [] if held is None else state.role_change(held, among=state.first_roles)

    def _of_trigger(self, user: str, trigger: str) -> Collection[str]:
        config, name = self._definitions.config, trigger.partition(":")[2]
        is_schedule = trigger.startswith(run_specs.SCHEDULE)
        label = (run_specs.SCHEDULE if is_schedule else run_specs.SUBSCRIBER) + name
        settings = config.schedules.get(name) if is_schedule else config.subscribers.get(name)
        if settings is None or (who := run_specs.identity(label, settings)).user != user:
            raise NotAllowed(f"The config no longer has `{label}` act as user `{user}`.")
        return who.roles


def shown_by(caller: Caller, state: RunState) -> list[Step]:
    """The step that takes from a run the roles that its user's own, newer OIDC token lacks, if there are any."""
    is_own = caller.by_oidc and not caller.actor and (caller.user, "") == (state.started.user, state.started.actor)
    return state.role_change(caller.roles) if is_own and state.started.by_oidc is not False else []

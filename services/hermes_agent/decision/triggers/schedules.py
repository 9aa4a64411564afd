"""Fires schedules. The transaction that starts an instant's run also moves the schedule past it, so it fires once."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from hermes_agent.config import Config, ConfigError
from hermes_agent.config.collaboration import Schedule
from hermes_agent.decision.runs.admission import Busy, Stopping
from hermes_agent.decision.runs.definitions import Definitions, NotAllowed, Undefined
from hermes_agent.decision.runs.runner import Runner
from hermes_agent.decision.runs.store import RequestKey, RunStore
from hermes_agent.decision.triggers import notices, starting
from hermes_agent.store import Conflict, Statement
from hermes_agent.store.ids import new_id

log = logging.getLogger("hermes.schedules")

GRACE_SECONDS = 60  # an instant this recent is not yet a missed one


@dataclass(frozen=True)
class Standing:
    """`run_id` is of the last firing that started a run, and `note` says why a later one did not."""

    rule: str
    checked: float
    run_id: str
    note: str


def zone(config: Config, schedule: Schedule) -> ZoneInfo:
    return ZoneInfo(schedule.timezone or config.timezone)


def instants(config: Config, schedule: Schedule, after: float) -> Iterator[datetime]:
    times = CronSim(schedule.cron, datetime.fromtimestamp(after, zone(config, schedule)))
    return (time for time in times if time.timestamp() > after)  # which one in a repeated hour need not be


def latest(config: Config, schedule: Schedule, after: float, until: float) -> datetime | None:
    """It looks further back only as it must, since a month may have millions of instants."""
    for start in (*(until - span for span in (60, 3600, 86400) if until - span > after), after):
        if found := list(takewhile(lambda time: time.timestamp() <= until, instants(config, schedule, start))):
            return found[-1]
    return None


class Schedules:
    """Every method raises StoreError."""

    def __init__(self, runs: RunStore, runner: Runner, definitions: Definitions) -> None:
        self._database, self._step_log, self._runner, self._definitions = runs.database, runs.log, runner, definitions

    async def standings(self) -> dict[str, Standing]:
        rows = await self._database.read("SELECT name, rule, checked, run_id, note FROM schedules")
        return {name: Standing(*rest) for name, *rest in rows}

    async def fire_due(self) -> None:
        if not (config := self._definitions.config).schedules:
            return
        standings, [(now,)] = await self.standings(), await self._database.read("SELECT {now}")
        for name, schedule in config.schedules.items():
            rule, standing = f"{schedule.cron} {zone(config, schedule)}", standings.get(name)
            if standing is None or standing.rule != rule:  # what was due before it was written is not caught up on
                sql = "INSERT INTO schedules (name, rule, checked) VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE SET"
                sql += " rule = ?, checked = CASE WHEN schedules.checked < ? THEN ? ELSE schedules.checked END"
                recent = now - GRACE_SECONDS
                await self._database.write([Statement(sql, (name, rule, now, rule, recent, recent))])
            else:
                with contextlib.suppress(Conflict, Busy, Stopping):
                    await self._fire(config, name, standing, now)

    async def _fire(self, config: Config, name: str, standing: Standing, now: float) -> None:
        """Of several instants that are due, only the last."""
        schedule = config.schedules[name]
        if (first := next(instants(config, schedule, standing.checked), None)) is None or first.timestamp() > now:
            return None
        since = max(standing.checked, now - max(schedule.catch_up, GRACE_SECONDS))
        if (due := latest(config, schedule, since, now)) is None:
            return await self._pass_over(name, standing, now, f"The firing at {first.isoformat()} was missed.")
        instant, when, run_id = due.timestamp(), due.isoformat(), new_id()
        if schedule.overlap == "skip" and await self._step_log.has_active_run(starting.SCHEDULE + name):
            note = f"The firing at {when} was skipped, since the run before it was still at work."
            return await self._pass_over(name, standing, instant, note, failure=False)
        try:
            started = starting.of_schedule(self._definitions, name, schedule, instant)
        except (Undefined, NotAllowed, ConfigError) as error:
            return await self._pass_over(name, standing, instant, f"The firing at {when} could not start. {error}")
        moving = _moving(name, standing, instant, run_id, "")
        await self._runner.start(started, RequestKey(), {}, run_id=run_id, alongside=[moving])
        return None

    async def _pass_over(self, name: str, standing: Standing, to: float, note: str, *, failure: bool = True) -> None:
        told = notices.of_schedule(self._definitions.config, name, new_id(), note) if failure else []
        await self._database.write([_moving(name, standing, to, standing.run_id, note), *told])
        log.warning("Schedule `%s`: %s", name, note)


def _moving(name: str, standing: Standing, to: float, run_id: str, note: str) -> Statement:
    sql = "UPDATE schedules SET checked = ?, run_id = ?, note = ? WHERE name = ? AND checked = ? RETURNING 1"
    return Statement(sql, (to, run_id, note, name, standing.checked), required=True)

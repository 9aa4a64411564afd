import asyncio

from hermes_agent.config import Config
from hermes_agent.config.watcher import Watcher
from hermes_wire import tasks
from tests.support.waiting import eventually_async


async def test_changes_are_still_followed_after_an_unforeseen_failure(project, quick_reload):
    committed = []

    def prepare(config):
        if config.default_policy == "allow":
            raise PermissionError("out of reach")
        return lambda: committed.append(config.default_policy)

    watcher = Watcher(Config(project.path), prepare)
    following = asyncio.create_task(watcher.follow())
    project.configure(default_policy="allow")
    assert "PermissionError: out of reach" in await eventually_async(lambda: watcher.problem)
    project.configure(default_policy="deny")
    assert await eventually_async(lambda: committed) == ["deny"]
    await tasks.cancel(following)

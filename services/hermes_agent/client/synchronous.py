"""The blocking client."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from hermes_agent.client import background
from hermes_agent.client.asynchronous import AsyncClient
from hermes_tools import Tls

P = ParamSpec("P")
R = TypeVar("R")


def _waiting(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate["Client", P], R]:
    def blocking(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return background.wait(method(self._async, *args, **kwargs))

    functools.update_wrapper(blocking, method)
    return blocking


def _iterating(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[R]],
) -> Callable[Concatenate["Client", P], Iterator[R]]:
    def blocking(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
        return background.iterate(method(self._async, *args, **kwargs))

    functools.update_wrapper(blocking, method)
    return blocking


class Client:
    """AsyncClient's methods, each blocking. Threads may share one, and it also works inside a running event loop."""

    def __init__(self, address: str, token: str | None = None, *, tls: Tls | None = None) -> None:
        self._async = AsyncClient(address, token, tls=tls)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _waiting(AsyncClient.close)
    run = _waiting(AsyncClient.run)
    start = _waiting(AsyncClient.start)
    stream = _iterating(AsyncClient.stream)
    watch = _iterating(AsyncClient.watch)
    get_run = _waiting(AsyncClient.get_run)
    list_runs = _waiting(AsyncClient.list_runs)
    wait = _waiting(AsyncClient.wait)
    pause = _waiting(AsyncClient.pause)
    cancel = _waiting(AsyncClient.cancel)
    resume = _waiting(AsyncClient.resume)
    retry = _waiting(AsyncClient.retry)
    reset_session = _waiting(AsyncClient.reset_session)
    list_approvals = _waiting(AsyncClient.list_approvals)
    approve = _waiting(AsyncClient.approve)
    reject = _waiting(AsyncClient.reject)
    list_outcomes = _waiting(AsyncClient.list_outcomes)
    resolve_outcome = _waiting(AsyncClient.resolve_outcome)
    list_tools = _waiting(AsyncClient.list_tools)
    call_tool = _waiting(AsyncClient.call_tool)
    add_fact = _waiting(AsyncClient.add_fact)
    list_facts = _waiting(AsyncClient.list_facts)
    forget_facts = _waiting(AsyncClient.forget_facts)
    publish = _waiting(AsyncClient.publish)
    get_events = _waiting(AsyncClient.get_events)
    list_events = _waiting(AsyncClient.list_events)
    replay = _waiting(AsyncClient.replay)
    consume = _iterating(AsyncClient.consume)
    check_policy = _waiting(AsyncClient.check_policy)
    _export = _iterating(AsyncClient._export)
    _catalog = _waiting(AsyncClient._catalog)
    _whole_catalog = _waiting(AsyncClient._whole_catalog)
    _explain = _waiting(AsyncClient._explain)
    _search_tools = _waiting(AsyncClient._search_tools)
    _triggers = _waiting(AsyncClient._triggers)
    _trigger = _waiting(AsyncClient._trigger)
    _with_arguments = _waiting(AsyncClient._with_arguments)

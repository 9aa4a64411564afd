"""What every group of operations builds on: sending a request, and making its result."""

from typing import Any, TypeVar, cast, get_origin

from hermes_agent.client.channel import Channel
from hermes_agent.client.converter import convert
from hermes_agent.client.requests import Who
from hermes_agent.client.results import Page

T = TypeVar("T")


class BaseClient:
    _channel: Channel

    async def _call(self, rpc: str, request: Any, kind: type[T], who: Who, *, retry: bool = False) -> T:
        """Send a unary RPC, and return its result as a `kind`. A list that comes in pages is put together."""
        if not hasattr(request, "page_token"):
            return await self._result(await self._channel.call(rpc, request, retry=retry), kind, who)
        found: Page[Any] = Page()
        limit = getattr(request, "page_size", None)
        while limit is None or len(found) < limit:
            if limit:
                request.page_size = limit - len(found)
            response = await self._channel.call(rpc, request, retry=retry)
            found += cast(list[Any], convert(response, kind))
            request.page_token, found.next_page_token = response.next_page_token, response.next_page_token or None
            if not found.next_page_token:
                break
        return cast(T, found if get_origin(kind) is Page else list(found))

    async def _result(self, response: Any, kind: type[T], who: Who) -> T:
        """The result for a response. RunOperations extends this, to fetch what a large run left out."""
        return convert(response, kind)

import asyncio

import pytest

from tests.chaos.proxy import Proxy
from tests.support.ports import free_address
from tests.support.waiting import eventually_async


@pytest.mark.parametrize(
    ("fault", "arrives", "is_answered"),
    [("stall", True, True), ("lose_answers", True, False), ("deliver_late", True, False), ("cut", False, False)],
)
async def test_what_a_fault_does_to_a_request(fault, arrives, is_answered):
    heard = []

    async def echo(reader, writer):
        while line := await reader.readline():
            heard.append(line)
            writer.write(line)
        writer.close()

    async def ask(reader, writer, line):
        writer.write(line)
        try:
            return await reader.readline() == line
        except ConnectionError:
            return False

    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    async with server, Proxy([f"127.0.0.1:{server.sockets[0].getsockname()[1]}", free_address()]) as proxy:
        first = await asyncio.open_connection(*proxy.address.split(":"))
        assert await ask(*first, b"before\n")
        _, answered = await asyncio.gather(getattr(proxy, fault)(0.5), ask(*first, b"during\n"))
        second = await asyncio.open_connection(*proxy.address.split(":"))
        assert await ask(*second, b"after\n")
        await eventually_async(lambda: (b"during\n" in heard) == arrives)
        assert answered == is_answered
        for _, writer in (first, second):
            writer.close()

"""An HTTP server on loopback, in the test's own event loop."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web


@asynccontextmanager
async def serving(answer):
    """Answers every request with an aiohttp handler. Yields its `url`, and the requests that it has `seen`."""

    async def handle(request):
        peer, body = request.transport.get_extra_info("peername"), await request.read()
        server.seen.append(SimpleNamespace(target=request.raw_path, headers=request.headers, body=body, peer=peer))
        return await answer(request)

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server = SimpleNamespace(url=f"http://127.0.0.1:{runner.addresses[0][1]}", seen=[])
    try:
        yield server
    finally:
        await runner.cleanup()

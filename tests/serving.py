"""A real `casegraph serve` process, and clients for it."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from casegraph.api.tokens import Tokens


@contextmanager
def served(place, port=0, workers=1, **settings):
    """Gives the process, with its `url`."""
    command = [sys.executable, "-m", "casegraph", "serve", "--port", str(port)]
    command += ["--workers", str(workers)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=place.environment(**settings), stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            said = []
            line = process.stderr.readline()
            while "Serving on" not in line:
                assert line, "".join(said)
                said.append(line)
                line = process.stderr.readline()
            process.url = line.split()[-1]
            yield process
        finally:
            process.kill()


def token_for(place, role, tenant=None, **more):
    return Tokens(place.open(embedder="none").parts.store).add(
        tenant or place.settings["tenant"], role, **more
    )


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def client(url, token):
    return httpx.Client(base_url=url, headers=bearer(token), timeout=90, trust_env=False)


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


@asynccontextmanager
async def mcp_client(url, token, **options):
    async with (
        httpx2.AsyncClient(headers=bearer(token), timeout=90, trust_env=False) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as connected,
    ):
        yield connected


async def called(connected, tool, **arguments):
    """The reply, or the text of the error."""
    result = await connected.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else json.loads(result.content[0].text)

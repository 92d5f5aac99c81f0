"""A tenant whose requests are stuck holds up neither another tenant nor the probes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient
from serving import bearer, ok, token_for
from support import word_vectors

from casegraph.api.http.app import create_app
from casegraph.api.http.callers import THREADS_PER_TENANT

PATIENCE_SECONDS = 60
"""Only a failing test waits this long."""
STUCK = {"text": "stuck", "scene": "cooling"}


def mcp_call(web, token, tool, arguments):
    params = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = bearer(token) | {"Accept": "application/json, text/event-stream"}
    return web.post("/mcp", json=message, headers=headers)


def start_over_http(web, token):
    return web.post("/v1/episodes", json=STUCK, headers=bearer(token))


def recall_over_http(web, token):
    return web.post("/v1/recall", json=STUCK, headers=bearer(token))


def start_over_mcp(web, token):
    return mcp_call(web, token, "start", STUCK)


@pytest.mark.parametrize("start", [start_over_http, start_over_mcp, recall_over_http])
def test_a_tenant_that_fills_its_threads_holds_up_nobody_else(new_place, start):
    arrived = threading.Semaphore(0)
    released = threading.Event()

    def embed(texts):
        if any(STUCK["text"] in text for text in texts):
            arrived.release()
            released.wait()
        return word_vectors(texts)

    site = new_place()
    busy = token_for(site, "agent", "busy")
    other = token_for(site, "agent", "other")

    def everybody_else(web):
        ok(web.get("/readyz"))
        ok(web.post("/v1/episodes", json={"text": "pump low"}, headers=bearer(other)))
        assert "pump low" in web.get("/v1/export", headers=bearer(other)).text
        assert "casegraph_episodes" in web.get("/metrics", headers=bearer(other)).text
        assert not ok(mcp_call(web, other, "list_scenes", {}))["result"].get("isError")

    with (
        TestClient(create_app(site.open(embedder=embed))) as web,
        ThreadPoolExecutor(THREADS_PER_TENANT + 1) as clients,
    ):
        ok(web.post("/v1/episodes", json=STUCK | {"text": "low"}, headers=bearer(busy)))
        try:
            stuck = [clients.submit(start, web, busy) for _ in range(THREADS_PER_TENANT)]
            for _ in stuck:
                assert arrived.acquire(timeout=PATIENCE_SECONDS)
            clients.submit(everybody_else, web).result(PATIENCE_SECONDS)
        finally:
            released.set()
        for request in stuck:
            ok(request.result())

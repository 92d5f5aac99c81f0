"""Sessions, roles, tenants and the guards on every route of the console."""

import re
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import httpx
import pytest
from browsing import LOOPBACK, console_client, new_token, served_here
from fastapi.testclient import TestClient

from casegraph.api.console.screens import SCREENS
from casegraph.api.console.sessions import LIFETIME, MOST_PER_TOKEN, Sessions
from casegraph.api.credentials import PassingNotes
from casegraph.api.http.app import create_app
from casegraph.api.tokens import Tokens
from casegraph.errors import StoreUnavailableError

ROUTES = [route for screen in SCREENS for route in screen.routes]
ROLES = ["reader", "agent", "curator"]
PUBLIC = "casegraph.example"


def address(route):
    return re.sub(r"\{[^}]*\}", "inc-1", route.path)


def visit(web, route, **fields):
    if route.method == "GET":
        return web.get(address(route), params=fields)
    return web.submit(address(route), **fields)


def stranger(memory):
    return TestClient(create_app(memory), base_url=f"http://{LOOPBACK}", follow_redirects=False)


def is_signed_in(web):
    return web.get("/upkeep", follow_redirects=False).status_code == 200


def test_every_route_needs_a_session_and_its_role(embedded):
    with stranger(embedded) as web:
        web.headers["Authorization"] = f"Bearer {new_token(embedded)}"
        for route in ROUTES:
            answer = web.request(route.method, address(route))
            assert answer.headers["Location"].startswith("/login"), route
    for held in ROLES:
        with console_client(embedded, held) as web:
            for route in ROUTES:
                answer = visit(web, route)
                assert answer.status_code < 500, route
                assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
                if ROLES.index(held) < ROLES.index(route.role):
                    assert answer.status_code == 403, route


def test_every_form_needs_its_own_sessions_word_and_this_origin(embedded):
    posts = [address(route) for route in ROUTES if route.method == "POST"]
    with console_client(embedded) as web, console_client(embedded) as other:
        proof = {"csrf": web.csrf}
        for path in (*posts, "/logout"):
            for options in (
                {},
                {"data": {"csrf": other.csrf}},
                {"data": {"csrf": "é"}},
                {"params": proof},
                {"data": proof, "headers": {"Origin": f"http://{LOOPBACK}:1"}},
                {"data": proof, "headers": {"Sec-Fetch-Site": "same-site"}},
            ):
                assert web.post(path, **options).status_code == 403, (path, options)
        foreign = {"Origin": "null"}
        form = {"token": new_token(embedded)}
        assert web.post("/login", data=form, headers=foreign).status_code == 403


def test_no_route_shows_or_touches_another_tenant(embedded):
    episode = embedded.start("Pump starved", id="inc-1", scene="cooling", owner="ada")
    episode.resolve("sensor drift")
    embedded.start("Pump starved again", id="inc-2", scene="cooling")
    embedded.facts.add("pump", "maker", "sensor drift", id="inc-1", review=True)
    tokens = Tokens(embedded.parts.store)
    tokens.add(embedded.tenant, "reader", "sensor drift")
    (grant,) = tokens.all()
    before = list(embedded.export()), list(embedded.facts.export())
    named = {"scene": "cooling", "text": "pump", "q": "pump", "tenant": embedded.tenant}
    with console_client(embedded, token=tokens.add("other", "curator")) as web:
        for route in ROUTES:
            for fields in ({}, {"id": "inc-1", "episode": "inc-1"}, {"id": grant.id}):
                answer = visit(web, route, **named, **fields)
                assert answer.status_code < 500, route
                assert not re.search("starved|sensor drift", answer.text), route
    assert (list(embedded.export()), list(embedded.facts.export())) == before
    assert tokens.all(embedded.tenant) == [grant]


@pytest.mark.parametrize("role", ROLES)
def test_no_page_shows_a_fact_whose_role_the_token_lacks(embedded, role):
    embedded.start("Pump starved", id="inc-1", scene="cooling")
    add = partial(embedded.facts.add, "pump", "maker", role="finance")
    hidden = add("Zedco", valid_from="2024-01-01")
    add("Zedco East", source="vendor", valid_from="2024-01-01")
    add("Zedco West", source="bot", review=True)
    embedded.facts.add("pump", "maker", "Acme", source="bot", review=True)
    embedded.facts.add_document("Pump runbook", "If a pump is starved, call Zedco.", role="finance")
    named = {"text": "pump starved maker", "subject": "pump", "predicate": "maker", "id": hidden.id}

    def pages_that_show_it(*fact_roles):
        token = Tokens(embedded.parts.store).add(embedded.tenant, role, fact_roles=fact_roles)
        pages = [route for route in ROUTES if route.method == "GET"]
        with console_client(embedded, token=token) as web:
            return {each.path for each in pages if "Zedco" in visit(web, each, **named).text}

    assert pages_that_show_it() == set()
    assert {"/facts", "/facts/version", "/ask/search"} <= pages_that_show_it("finance")


def test_a_session_holds_on_every_replica_until_sign_out_or_revocation(place):
    memory = place.open()
    tokens = Tokens(memory.parts.store)
    with stranger(place.open()) as replica:
        for ending in ("sign out", "revoke"):
            token = new_token(memory)
            with console_client(memory, token=token) as web:
                replica.cookies = dict(web.cookies)
                assert is_signed_in(replica)
                (secret,) = web.cookies.values()
                stored = str(memory.parts.store.notes("\x1fsessions", ""))
                assert token not in secret + stored
                assert secret not in stored
                if ending == "revoke":
                    tokens.revoke(tokens.grant_of(token).id)
                else:
                    web.submit("/logout")
                assert not is_signed_in(replica)


def test_a_session_outlasts_the_hot_store_and_every_page_says_what_it_can(new_place, neo4j_server):
    up = neo4j_server
    memory = new_place(graph_url=up.url, graph_user=up.user, graph_password=up.password).open()
    token = new_token(memory)
    with console_client(memory, token=token) as web:
        breaker = memory.parts.connections.guards["graph"].breaker
        breaker.clock = lambda: 0.0
        while breaker.state == "closed":
            with suppress(StoreUnavailableError), breaker.passing():
                raise StoreUnavailableError("It is down.")
        for route in ROUTES:
            answer = visit(web, route)
            assert (answer.status_code != 500, "Sign out" in answer.text) == (True, True), route
        assert "open: failing" in web.get("/upkeep").text
        refusal = web.post("/login", data={"token": token})
        assert (refusal.status_code, "Retry-After" in refusal.headers) == (503, True)
        breaker.clock = lambda: float("inf")


def test_sessions_run_out_and_do_not_pile_up():
    notes = PassingNotes()
    tokens = Tokens(notes)
    now = datetime(2026, 3, 2, tzinfo=UTC)
    sessions = Sessions(notes, tokens, lambda: now)
    someone = sessions.begin(tokens.add("plant", "reader"))
    script = tokens.add("plant", "reader")
    for _ in range(MOST_PER_TOKEN + 2):
        sessions.begin(script)
    assert len(notes.notes("\x1fsessions", "")) == MOST_PER_TOKEN + 1
    assert sessions.find(someone.secret) == someone
    now += LIFETIME
    assert sessions.find(someone.secret) is None
    sessions.begin(script)
    assert len(notes.notes("\x1fsessions", "")) == 1


def test_a_session_opens_nothing_of_the_api_whose_errors_stay_json(embedded):
    with console_client(embedded) as web:
        (secret,) = web.cookies.values()
        for headers in ({}, {"Authorization": f"Bearer {secret}"}):
            for path in ("/v1/recall", "/mcp", "/metrics"):
                assert web.post(path, headers=headers).json()["error"] == "Unauthorized"
        web.headers["Authorization"] = f"Bearer {new_token(embedded)}"
        assert web.get("/v1/nothing").json()["error"] == "NotFound"
        assert web.get("/v1/recall").json()["error"] == "MethodNotAllowed"
        for path in ("/nothing-1", "/nothing-2", "/upkeep"):
            web.get(path)
        operations = set(re.findall(r'operation="(\w+)"', web.get("/metrics").text))
        assert {"none", "console_upkeep_overview"} <= operations
        assert not any("nothing" in operation for operation in operations)


def test_two_memories_on_one_host_keep_their_own_sessions(new_place):
    with console_client(new_place().open()) as one, console_client(new_place().open()) as two:
        assert set(one.cookies).isdisjoint(two.cookies)


def test_signing_in_leads_only_to_this_server(embedded):
    form = {"token": new_token(embedded)}
    elsewhere = [f"{start}{PUBLIC}" for start in ("//", "/\\", "/\t/", "https://", "", " //")]
    with stranger(embedded) as web:
        for onward in elsewhere:
            assert web.post("/login", data=form | {"next": onward}).headers["Location"] == "/"
            assert web.get("/login", params={"next": onward}).headers["Location"] == "/"


def test_the_cookie_is_hidden_from_scripts_and_secure_behind_tls(new_place):
    memory = new_place().open(console_url=f"https://{PUBLIC}")
    form = {"token": new_token(memory)}
    with stranger(memory) as web:
        for headers, is_secure in (
            ({}, False),
            ({"X-Forwarded-Proto": "https"}, True),
            ({"Host": PUBLIC}, True),
            ({"Origin": f"https://{PUBLIC}"}, True),
        ):
            cookie = web.post("/login", data=form, headers=headers).headers["Set-Cookie"]
            flags = set(cookie.lower().split("; "))
            assert {"httponly", "samesite=lax"} <= flags
            assert ("secure" in flags) == is_secure


def test_on_loopback_the_console_answers_only_to_its_own_names(new_place):
    memory = new_place().open(console_url=f"https://{PUBLIC}")
    bearer = {"Authorization": f"Bearer {new_token(memory)}"}
    with served_here(memory) as url, httpx.Client(base_url=url, trust_env=False) as web:
        for host in ("localhost:1", "[::1]:1", LOOPBACK, PUBLIC.upper()):
            assert web.get("/login", headers={"Host": host}).status_code == 200
        for host in ("other.example", f"{LOOPBACK}.example", "a@localhost", "[", ""):
            refusal = web.get("/login", headers={"Host": host})
            assert (refusal.status_code, "console_url" in refusal.text) == (403, True)
        assert web.get("/v1/scenes", headers=bearer | {"Host": "other.example"}).is_success


def test_a_refusal_is_a_page_that_says_why(new_place):
    memory = new_place().open(max_body_bytes=2000)
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    with console_client(memory) as web:
        for answer, status, words in (
            (web.get("/nothing"), 404, "no page"),
            (web.get("/static/nothing"), 404, "no page"),
            (web.get("/upkeep/jobs"), 405, "no page"),
            (web.submit("/upkeep/jobs"), 422, "Fill in the job"),
            (web.submit("/upkeep/jobs", job="[" * 200), 404, "no job"),
            (web.submit("/upkeep/jobs", job="x" * 2000), 413, "2,000 bytes"),
            (web.post("/login", content=iter([b"x" * 1500] * 2)), 413, "2,000 bytes"),
            (web.post("/upkeep/jobs", content=b"nonsense", headers=broken), 422, "not be read"),
        ):
            assert (answer.status_code, words in answer.text) == (status, True), answer.text
            assert answer.headers["Content-Type"].startswith("text/html")
            assert answer.headers["X-Frame-Options"] == "DENY"


def test_a_token_has_one_rate_for_the_api_and_the_console_and_signing_in_has_its_own(new_place):
    memory = new_place().open(requests_per_second=0.01)
    token = new_token(memory)
    with console_client(memory, token=token) as web:
        for answer in (
            web.get("/upkeep"),
            web.get("/v1/scenes", headers={"Authorization": f"Bearer {token}"}),
            web.post("/login", data={"token": "cg_wrong"}),
        ):
            assert answer.status_code == 429
            assert int(answer.headers["Retry-After"]) > 0


@pytest.mark.skipif(sys.platform == "win32", reason="It is stopped with a signal.")
def test_the_local_link_signs_in_once_and_leaves_no_token(embedded, monkeypatch):
    monkeypatch.setenv("CASEGRAPH_EMBEDDER", "none")
    monkeypatch.setenv("CASEGRAPH_ACTOR", "ada")
    home = str(embedded.settings.home)
    command = [sys.executable, "-m", "casegraph", "--home", home, "console", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = httpx.URL(process.stdout.readline().strip())
            options = {"base_url": link.join("/"), "trust_env": False, "timeout": 60}
            with httpx.Client(**options) as first, httpx.Client(**options) as second:
                second.head(link)
                assert first.get(link).headers["Location"] == "/"
                assert "<bdi>ada</bdi>" in first.get("/upkeep/tokens").text
                assert "works once" in second.get(link).text
                second.post("/login", data={"token": link.params["key"]})
                assert not is_signed_in(second)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert not Tokens(embedded.parts.store).all()
    assert not embedded.parts.store.notes("\x1fsessions", "")

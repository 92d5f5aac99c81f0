"""The protocol and the guards, against llama.cpp on loopback, and servers that misbehave."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated

import pytest
from pydantic import Field
from servers import HOST, find_program, free_ports, serving
from small_model import write_gguf

from casegraph.errors import InvalidInputError
from casegraph.llm.guard import LlmGuard
from casegraph.llm.questions import Question, Quoting

KEY = "key-of-the-test"
STATEMENT = "The orders database listens on port 5433."


class Brief(Quoting):
    """The small model rambles, so the schema must end its reply."""

    quotes: Annotated[list[Annotated[str, Field(max_length=45)]], Field(min_length=1, max_length=1)]


BRIEF = Question("brief", "Quote the source.", Brief, most_items=1)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """The settings that reach it."""
    program = find_program("llama.cpp", "llama-server", "CASEGRAPH_TEST_LLAMA_SERVER")
    folder = tmp_path_factory.mktemp("llama")
    model = folder / "model.gguf"
    write_gguf(model)
    (port,) = free_ports(1)

    def probe():
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status != 200:
                raise ConnectionError("not ready")

    options = f"--host {HOST} --port {port} --api-key {KEY} --threads 1 --parallel 1"
    options += " --ctx-size 1024 --offline --no-warmup"
    with serving([program, "--model", str(model), *options.split()], folder, probe):
        yield {
            "llm_timeout": 180,
            "llm_url": f"http://{HOST}:{port}/v1",
            "llm_key": KEY,
            "llm_output_tokens": 120,
        }
    model.unlink()


def talking(place, text=STATEMENT, **settings):
    memory = place.open(**settings)
    task = memory.task("t", episode=memory.start("Orders fail"))
    task.add_turn("user", text)
    return memory


def test_a_real_server_holds_its_reply_to_the_schema(llama, new_place):
    (check,) = [each for each in new_place().open(**llama).check() if each.part == "llm"]
    assert check.ok, check.detail


def test_of_a_real_reply_only_what_the_source_says_is_kept(llama, new_place):
    memory = new_place().open(**llama)
    replies = []

    def recorded(messages, schema):
        replies.append(memory.parts.llm(messages, schema))
        return replies[-1]

    verdict = LlmGuard(recorded, memory.settings).ask(BRIEF, [STATEMENT])
    offered = json.loads(replies[0])["items"]
    assert len(verdict.kept) + verdict.dropped == len(offered)
    quotes = [" ".join(item["quotes"][0].split()) for item in offered]
    grounded = [quote for quote in quotes if quote in STATEMENT and len(quote) >= 10]
    assert [item.quotes[0] for item in verdict.kept] == grounded


def test_a_real_reply_that_is_cut_short_stores_nothing(llama, new_place):
    memory = talking(new_place(), **llama | {"llm_output_tokens": 2})
    report = memory.llm.run()
    assert (report.failed, memory.llm.pending()) == (1, [])
    assert "cut short" in report.problem
    assert [turn.text for turn in memory.task("t").turns()] == [STATEMENT]


def test_a_source_beyond_a_real_context_fails_alone(llama, new_place):
    report = talking(new_place(), "7 3 9 " * 1000, **llama).llm.run()
    assert (report.finished, report.failed) == (True, 1)
    assert "status 400" in report.problem


def test_a_wrong_key_costs_no_source_its_tries(llama, new_place):
    memory = talking(new_place(), **llama | {"llm_key": "another"})
    reports = [memory.llm.run() for _ in range(4)]
    assert all("status 401" in each.problem and not each.given_up for each in reports)


def test_a_real_server_that_is_too_slow_is_left(llama, new_place):
    report = talking(new_place(), **llama | {"llm_timeout": 0.02}).llm.run()
    assert (report.failed, report.kept) == (1, 0)


@pytest.fixture
def start_server():
    """Starts a server with one answer, and returns its address and the requests that it gets."""
    servers = []

    def start(body=b"", status=200, headers=()):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                content = self.rfile.read(int(self.headers["content-length"]))
                requests.append(f"{self.path}\n{self.headers}\n{content.decode()}")
                self.send_response(status)
                for header in (*headers, ("content-length", len(body))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

        servers.append(ThreadingHTTPServer((HOST, 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://{HOST}:{servers[-1].server_port}/v1", requests

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def completion(*items):
    message = {"role": "assistant", "content": json.dumps({"items": items})}
    return json.dumps({"choices": [{"message": message}]}).encode()


def test_nothing_comes_from_the_environment(start_server, new_place, monkeypatch):
    url, requests = start_server(completion())
    other, strays = start_server(completion())
    for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, other)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "not-ours")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: not-ours")
    with pytest.raises(InvalidInputError, match="No LLM is set"):
        talking(new_place()).llm.run()
    assert talking(new_place(), llm_url=url).llm.run().failed == 0
    (request,) = requests
    assert request.startswith("/v1/chat/completions") and STATEMENT in request
    assert "not-ours" not in request and "authorization" not in request.lower()
    assert strays == []


def test_a_redirect_is_not_followed(start_server, new_place):
    other, strays = start_server(completion())
    url, _ = start_server(status=307, headers=[("location", f"{other}/chat/completions")])
    assert "status 307" in talking(new_place(), llm_url=url).llm.run().problem
    assert strays == []


@pytest.mark.parametrize(
    ("body", "problem"),
    [(b"<html>", "no chat completion"), (b" " * 1_100_000, "longer than")],
    ids=["a page", "a flood"],
)
def test_a_server_that_babbles_is_reported(start_server, new_place, body, problem):
    url, _ = start_server(body)
    assert problem in talking(new_place(), llm_url=url).llm.run().problem


def test_the_command_line_runs_the_job_and_reviews(start_server, new_place):
    fact = {"kind": "fact", "subject": "orders database", "predicate": "port", "value": "5433"}
    url, _ = start_server(completion(fact | {"confidence": 0.9, "quotes": [STATEMENT]}))
    place = new_place()
    memory = talking(place)
    assert "1 kept" in place.run("jobs", "once", "llm", llm_url=url).stdout
    (suggestion,) = memory.llm.pending()
    assert f"> {STATEMENT}" in place.run("llm", "review").stdout
    place.run("llm", "accept", suggestion.id)
    assert memory.facts.resolve("orders database", "port", scenes=["default"]).value == "5433"


def test_an_import_is_whole_though_its_model_fails(start_server, new_place, tmp_path):
    url, requests = start_server(status=503)
    story = tmp_path / "story.txt"
    story.write_text("Orders timed out on Monday, and nobody could say why at first.")
    (report,) = new_place().json("import", story, "--llm", llm_url=url)
    assert (report["added"], report["llm"]["failed"], len(requests)) == (1, 1, 1)

"""A scripted model behind OpenAI's chat API. It knows no cause: it acts on the tools' replies."""

import json
import re
from collections.abc import Generator
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

import jsonschema

Json = dict[str, Any]

GAUGES = {
    "P-3": {"load": 0.65, "vibration_mm_s": 2.0, "sensor_health": 0.6, "filter_drop_kpa": 12},
    "P-7": {"load": 0.8, "vibration_mm_s": 2.4, "sensor_health": 0.95, "filter_drop_kpa": 46},
}
"""Synthetic. They stand for what HolmesGPT would read with its other toolsets."""


class Call(NamedTuple):
    tool: str
    arguments: Json


def investigation(alert: str) -> Generator[Call, str, str]:
    """Yields each call, is sent its reply, and returns the model's last words."""
    summary = re.search(r"Pump (?P<pump>P-\d)[\w ]+", alert)
    pump = summary["pump"]
    episode_id = yield from _found_or_started(summary.group())
    episode = {"episode_id": episode_id}

    complaint = yield Call("get", {"episode_id": "mistyped"})
    if "There is no episode" not in complaint:
        raise ValueError(f"A tool's error did not reach the model: {complaint}")

    diagnosis = _object((yield Call("diagnose", episode)))
    while diagnosis["next_step"]["kind"] == "check":
        name = diagnosis["next_step"]["name"]
        reading = {"name": name, "value": GAUGES[pump][name]}
        step = {"text": "Read the gauge", "conditions": [reading]}
        diagnosis = _object((yield Call("record_step", episode | step)))["diagnosis"]

    fix = diagnosis["next_step"]["name"]
    hits = _object((yield Call("search_facts", {"text": fix})))["hits"]
    runbook = " ".join(hit["text"] for hit in hits if "document" in hit)
    for call in _side_notes(pump, episode):
        _object((yield call))

    likeliest, *_ = diagnosis["causes"]
    proposal = _object((yield Call("propose_cause", episode | {"cause": likeliest["cause"]})))
    return f"Proposed: {proposal['proposed']}. Advised: {fix}. {runbook}"


def _found_or_started(text: str) -> Generator[Call, str, str]:
    """Returns the id of the alert's episode."""
    (scene,) = _object((yield Call("list_scenes", {})))["scenes"]
    for episode in _object((yield Call("list_open_episodes", {})))["episodes"]:
        if text in episode["text"]:
            return episode["episode_id"]
    return _object((yield Call("start", {"text": text, "scene": scene["name"]})))["episode_id"]


def _side_notes(pump: str, episode: Json) -> list[Call]:
    """They settle nothing, but take the other shapes of argument through HolmesGPT."""
    log = f"{datetime.now(UTC).isoformat()} {pump} WARN pressure low"
    values = [{"name": "pump", "value": pump}, {"name": "running", "value": True}]
    return [
        Call("attach", episode | {"logs": log}),
        Call("update_task", episode | {"note": "The gauges are read", "values": values}),
        Call("remember_fact", {"subject": pump, "predicate": "rated flow", "value": 40}),
    ]


def answer(request: Json) -> Json:
    """The next message. Like a model, it knows only what the request holds."""
    messages = request["messages"]
    alert = next(str(each["content"]) for each in messages if each["role"] == "user")
    replies = [each["content"] for each in messages if each["role"] == "tool"]
    script = investigation(alert)
    try:
        call = next(script)
        for reply in replies:
            call = script.send(reply)
    except StopIteration as end:
        return {"role": "assistant", "content": end.value}
    function = {"name": call.tool, "arguments": json.dumps(_as_offered(call, request["tools"]))}
    tool_call = {"id": f"call-{len(replies)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [tool_call]}


def _as_offered(call: Call, tools: list[Json]) -> Json:
    """HolmesGPT rewrites each schema for strict mode, where a model can send only what fits."""
    schemas = {each["function"]["name"]: each["function"]["parameters"] for each in tools}
    schema = schemas[call.tool]
    arguments = dict.fromkeys(schema["required"]) | call.arguments
    jsonschema.validate(arguments, schema)
    return arguments


def _object(reply: str) -> Json:
    """The tool's own JSON, which HolmesGPT puts after an object of its own."""
    _, _, rest = reply.partition("tool_call_metadata=")
    _, end = json.JSONDecoder().raw_decode(rest)
    try:
        return json.loads(rest[end:])
    except ValueError:
        raise ValueError(f"A tool failed: {reply}") from None


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests: list[Json] = []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        try:
            message = answer(request)
        except Exception as error:
            # A client repeats a request after a 500, and gives up after a 400.
            self._send(400, {"error": {"message": f"The script stopped: {error!r}"}})
            return
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": reason}
        self._send(200, {"id": "scripted", "object": "chat.completion", "choices": [choice]})

    def _send(self, status: int, body: Json) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: Any) -> None:
        """The report says what was asked."""

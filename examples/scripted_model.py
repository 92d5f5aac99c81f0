"""Stands in for a language model, so that the examples run with no key and no network.

It serves Chat Completions on loopback. It knows no cause or fix: it does as the memory advises.
"""

import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

HOST = "127.0.0.1"


def investigation(alert):
    """Yields each call and is sent the tool's answer. Returns the last words."""
    # Models misname arguments. The error comes back as the tool's answer, and the run goes on.
    yield "recall", {"query": alert}
    yield "list_open_episodes", {}
    reply = json.loads((yield "start", {"text": alert}))
    episode = {"episode_id": reply["episode_id"]}
    task = json.loads((yield "update_task", {**episode, "intent": "Restore the pressure"}))
    task_id = task["task_id"]
    yield "update_task", {"task_id": task_id, "state": "executing"}

    while step := reply["diagnosis"].get("next_step"):
        if step["kind"] == "escalate":
            return "I have not seen this before. Please call an engineer."
        follow = check if step["kind"] == "check" else fix
        reply = json.loads((yield from follow(episode, step["name"], task_id)))

    cause = reply["diagnosis"]["causes"][0]["cause"]
    yield "remember_fact", {"subject": "pump P-7", "predicate": "prone to", "value": cause}
    for state in ("verifying", "completed"):
        yield "update_task", {"task_id": task_id, "state": state}
    yield "propose_cause", {**episode, "cause": cause}
    return f"The pressure is back. The likely cause is {cause}."


def check(episode, gauge, task_id):
    reading = yield "read_gauge", {"name": gauge}
    yield "update_task", {"task_id": task_id, "values": [{"name": gauge, "value": reading}]}
    found = [{"name": gauge, "value": reading}]
    return (yield "record_step", {**episode, "text": f"Read {gauge}", "conditions": found})


def fix(episode, action, task_id):
    runbooks = json.loads((yield "search_facts", {"text": action, "k": 1}))
    for hit in runbooks["hits"]:
        yield "update_task", {"task_id": task_id, "note": f"Following {hit['heading']}"}
    report = yield "repair", {"action": action}
    return (yield "attempt", {**episode, "action": action, "worked": "normal" in report})


def next_message(messages):
    """Replays the investigation on the tools' answers so far, to find what comes next."""
    alert = next(each["content"] for each in messages if each["role"] == "user")
    answers = [each["content"] for each in messages if each["role"] == "tool"]
    script = investigation(alert)
    try:
        name, arguments = next(script)
        for answer in answers:
            name, arguments = script.send(answer)
    except StopIteration as end:
        return {"role": "assistant", "content": end.value}
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = next_message(request["messages"])
        reason = "tool_calls" if "tool_calls" in message else "stop"
        completion = {
            "id": "scripted",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(completion).encode())

    def log_message(self, *_):
        pass


@contextmanager
def scripted_model():
    """Gives its URL."""
    with HTTPServer((HOST, 0), Completions) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}/v1"
        finally:
            server.shutdown()

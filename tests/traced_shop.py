"""A synthetic traced shop, whose requests go wrong in a chosen way from the onset."""

import random

import pyarrow as pa

from casegraph.telemetry.logs import SCHEMA
from casegraph.telemetry.traces import found_in_traces, read_traces

ONSET = 1_700_000_000_000_000
CALLS = {
    "web": ["cart", "check-out"],
    "check-out": ["cart", "pay-desk", "mail"],
    "cart": ["stock"],
    "pay-desk": [],
    "mail": [],
    "stock": [],
}


class Shop:
    """`fault` is one of slow, network, error, down, no address, early return and wrong answer."""

    def __init__(self, fault=None, at=None, *, requests=80, seed=0, begins=0, skew=0, gap=2e6):
        self.spans, self.lines = [], []
        self.random, self.at, self.skew = random.Random(seed), at, skew
        for self.trace in range(requests):
            start = ONSET + int((self.trace - requests / 2) * gap)
            self.fault = fault if start >= ONSET + begins else None
            self.visit("web", None, start)

    def found(self, logs=True):
        lines = pa.Table.from_pylist(self.lines, SCHEMA) if logs else None
        return found_in_traces(read_traces(pa.Table.from_pylist(self.spans)), ONSET, lines)

    def has(self, fault, *services):
        return self.fault == fault and self.at in services

    def take(self, microseconds):
        stall = 20 if self.random.random() < 0.01 else 1
        return int(microseconds * stall * self.random.lognormvariate(0, 0.3))

    def clock(self, service, time):
        return time + self.skew * len(service)

    def span(self, service, operation, parent, time):
        span = {"time": self.clock(service, time), "trace": self.trace, "span": len(self.spans)}
        span.update(parent=parent, service=service, operation=operation, error=False)
        self.spans.append(span)
        return span

    def log(self, service, time, level, message):
        line = {"time": self.clock(service, time), "source": service, "level": level}
        self.lines.append({**line, "message": message})

    def visit(self, service, parent, start):
        span = self.span(service, f"GET /{service}/{self.trace}", parent, start)
        self.log(service, start + 500, "info", "request received")
        now = start + self.take(200_000 if self.has("slow", service) else 5_000)
        is_right = not self.has("wrong answer", service) and not self.has("early return", service)
        span["error"] = self.has("error", service)
        for callee in CALLS[service]:
            if span["error"] or not is_right:
                break
            if self.has("no address", callee):
                self.log(service, now, "error", f"no instances available for {callee}")
                span["error"] = True
            elif callee != "mail" or self.random.random() < 0.6:
                now, span["error"], is_right = self.call(span, callee, now)
        if is_right and not span["error"]:
            self.log(service, now, "info", "request served")
        span["duration_us"] = now + 2_000 - start
        return now + 2_000, span["error"], is_right

    def call(self, caller, callee, start):
        client = self.span(caller["service"], "GET", caller["span"], start)
        wait = self.take(90_000 if self.has("network", caller["service"], callee) else 1_000)
        if self.has("down", callee):
            end, client["error"], is_right = start + 300_000, True, True
        else:
            end, client["error"], is_right = self.visit(callee, client["span"], start + wait)
        client["duration_us"] = end + wait - start
        return end + wait, client["error"], is_right

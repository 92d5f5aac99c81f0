"""What a metric measures, from the words in its name."""

import re
from functools import lru_cache
from typing import Literal

Kind = Literal["latency", "errors", "saturation", "traffic", "other"]

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_SUCCESS = re.compile(r"\b(availab\w*ty|success\w*|up|healthy?|ready)\b")
_HEADROOM = re.compile(r"\b(free|avail|available|idle|remaining|left)\b")
_HISTOGRAM_COUNT = re.compile(r"\b(duration|latency|seconds|size|bytes)\b.*\b(count|bucket)\b")
_ERRORS = re.compile(
    r"\b(err|errs|errors?|fail\w*|faults?|exceptions?|timeouts?|restarts?|crash\w*|oom\w*|drops?"
    r"|dropped|loss|reject\w*|refused|retries|retrans\w*|deadlocks?|unavailab\w*|5xx"
    r"|(code|status) 5\d\d)\b"
)
_LATENCY = re.compile(
    r"\b(latenc\w+|lat|duration|delay|lag|rtt?|mrt|slow\w*|elapsed|a?wait|p(50|75|90|95|99)"
    r"|(response|resp|request|query) time)\b"
)
_HELD = (
    r"mem|memory|heap|rss|swap|usage|used|util\w*|queued?|backlog|pending|pool|threads?|goroutines"
    r"|connections?|conns?|sockets?|fds?|locks?|active|open|free|in ?flight"
)
"""Things that are held at a moment, and so can leak."""
_SATURATION = re.compile(
    rf"\b({_HELD}|cpu|disk\w*|fs|io|iowait|load\d*|gc|throttl\w+|saturat\w+)\b"
)
_TRAFFIC = re.compile(
    r"\b(req|reqs|requests?|[rqt]ps|throughput|traffic|workload|calls?|quer(y|ies)|ops|hits"
    r"|transactions?|messages|packets|receive\w*|transmit\w*|sent|rx|tx)\b"
)
_DEATHS = re.compile(r"\b(restarts?|crash\w*|oom\w*)\b")
_RATE = re.compile(r"\b(rate|per|[rqt]ps|throughput|workload|traffic|pct|avg|mean)\b")
_GAUGE = re.compile(rf"\b({_HELD}|size|depth|level|temp|temperature|pressure|wear|percent|ratio)\b")


@lru_cache(maxsize=1 << 14)
def kind_of(text: str) -> Kind:
    """Of a metric's name, or of an alert's text."""
    words = _words(text)
    if _ERRORS.search(words) or _SUCCESS.search(words):
        return "errors"
    if _HISTOGRAM_COUNT.search(words):
        return "traffic"
    if _LATENCY.search(words):
        return "latency"
    if _SATURATION.search(words):
        return "saturation"
    return "traffic" if _TRAFFIC.search(words) else "other"


@lru_cache(maxsize=1 << 14)
def counts_successes(metric: str) -> bool:
    """Whether a fall is the bad news, as it is for availability."""
    words = _words(metric)
    return bool(_SUCCESS.search(words)) and not _ERRORS.search(words)


@lru_cache(maxsize=1 << 14)
def counts_headroom(metric: str) -> bool:
    """Whether it falls as a resource fills, as free memory does."""
    return bool(_HEADROOM.search(_words(metric)))


@lru_cache(maxsize=1 << 14)
def names_a_gauge(metric: str) -> bool:
    words = _words(metric)
    measures_now = _LATENCY.search(words) and not _HISTOGRAM_COUNT.search(words)
    return bool(_GAUGE.search(words) or measures_now)


def counts_deaths(metric: str) -> bool:
    """Whether each event is the end of a process, so that even a few are news."""
    return bool(_DEATHS.search(_words(metric)))


@lru_cache(maxsize=1 << 14)
def names_events(metric: str) -> bool:
    """Whether it counts things that happen, such as deadlocks or requests."""
    return kind_of(metric) in ("errors", "traffic") and not _RATE.search(_words(metric))


def _words(text: str) -> str:
    return _WORD_BREAK.sub(" ", text).lower()

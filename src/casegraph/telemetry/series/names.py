"""The names of series: `COMPONENT.METRIC{LABEL=VALUE} @ REPLICA`, where only METRIC is needed.

Only the component may hold a dot. The replica tells series apart until they are joined.
"""

import re
from collections import Counter
from collections.abc import Mapping
from hashlib import blake2s
from typing import NamedTuple

from casegraph.graph_model.pod_names import component_of

COMPONENT_LABELS = (
    *("component", "service", "service_name", "app", "app_kubernetes_io_name", "application"),
    *("deployment", "pod", "pod_name", "kubernetes_pod_name", "k8s_pod_name"),
    *("job", "container", "host", "hostname", "host_name", "node", "machine", "instance"),
)
"""The first of these that a series has gives its component."""

_REPLICA_MARK = " @ "
_SCRAPER = re.compile(
    r"(.*[-_/])?(exporters?|kubelet|cadvisor|kube-state-metrics)|nodes?|blackbox|snmp|telegraf"
    r"|pushgateway|kubernetes-(pods|nodes|service-endpoints)"
)
"""A job or service of this name reports on others, so it is the last choice of component."""
_PORT = re.compile(r":\d+$")
_ADDRESS = re.compile(r"[\d.]+|\[[\da-f:]+\]|localhost")
_PLACEMENT_LABELS = frozenset(
    {"job", "uid", "image", "container_id", "pod_template_hash", "metrics_path", "prometheus"}
)
"""They say how a replica was deployed or scraped, and change from one incident to the next."""
_PLACEMENT_LABELS_OF_A_POD = _PLACEMENT_LABELS | {"id", "name", "node", "instance"}
_SELECTOR = re.compile(r'(?P<metric>[\w:.]*)\{(?P<labels>\s*[\w.]+\s*=\s*".*)\}')
_PAIR_OF_NAMES = re.compile(r"\('(?P<component>[^']+)', '(?P<metric>[^']+)'\)")
"""How Arrow spells a column of a data frame whose header has two levels."""
_LABEL = re.compile(r'([\w.]+)\s*=\s*"((?:[^"\\]|\\.)*)"')
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_LONGEST_PART = 90
"""A component, a metric and a word after them must fit in a condition's name."""
_DIGEST_BYTES = 4


class SeriesName(NamedTuple):
    """What the replicas of a series share."""

    component: str | None
    metric: str

    def __str__(self) -> str:
        return f"{self.component}.{self.metric}" if self.component else self.metric


def parsed(name: str) -> SeriesName:
    owner, _, metric = _UNPRINTABLE.sub(" ", name).rpartition(".")
    if not metric.strip():
        owner, metric = "", name
    component = _shortened(component_of(owner.strip()))
    return SeriesName(component or None, _shortened(metric.partition(_REPLICA_MARK)[0].strip()))


def name_from_labels(metric: str, labels: Mapping[str, str]) -> str:
    """Labels that say what is measured stay in the name. The others make up the replica."""
    labels = {key.replace(".", "_"): value for key, value in labels.items() if value}
    owners = [key for key in COMPONENT_LABELS if key in labels]
    owner = min(owners, key=lambda key: bool(_SCRAPER.fullmatch(labels[key])), default=None)
    component = _without_port(labels[owner]) if owner else ""
    placement = _PLACEMENT_LABELS_OF_A_POD if "pod" in labels else _PLACEMENT_LABELS
    measured = []
    replica = []
    for key, value in sorted(labels.items()):
        if value == component and key in owners:
            continue
        is_passing = key in placement or (key in owners and _is_passing(value, component))
        if is_passing:
            replica.append(f"{key}={value}")
        else:
            measured.append(f"{key}={value}")
    details = "{" + ",".join(measured).replace(_REPLICA_MARK, "@") + "}" if measured else ""
    if replica:
        details += _REPLICA_MARK + ",".join(replica)
    if owner is None:
        return metric + details.replace(".", "_")
    return f"{component}." + (metric + details).replace(".", "_")


def name_from_header(header: str, default_metric: str) -> str:
    """A column's name as it is, unless it is a selector such as `up{job="cart"}`."""
    pair = _PAIR_OF_NAMES.fullmatch(header)
    if pair:
        return f"{pair['component']}.{pair['metric']}"
    selector = _SELECTOR.fullmatch(header)
    if selector is None:
        return header
    labels = dict(_LABEL.findall(selector["labels"]))
    metric = labels.pop("__name__", selector["metric"])
    return name_from_labels(metric or default_metric, labels)


def distinct_names(names: list[str]) -> list[str]:
    """A name that is given again is taken for another replica's."""
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name}{_REPLICA_MARK}{uses[name]}")
    return distinct


def with_origin(name: str, file_name: str, number: int) -> str:
    """Tells a series from those of its name in other sources, by its file's name or its place."""
    if file_name and "." not in name:
        return f"{file_name}.{name}"
    shared, mark, replica = name.partition(_REPLICA_MARK)
    return f"{shared} ({file_name or number}){mark}{replica}"


def _without_port(instance: str) -> str:
    """Processes on the scraper's own machine differ only in their ports, so they keep them."""
    host = _PORT.sub("", instance)
    return instance if host in ("localhost", "127.0.0.1") else host


def _is_passing(value: str, component: str) -> bool:
    """Whether it names a replica that will be gone by the next incident, or says nothing new."""
    host = _PORT.sub("", value)
    if _ADDRESS.fullmatch(host) or _SCRAPER.fullmatch(host):
        return True
    return component_of(host) != host or host == component


def _shortened(text: str) -> str:
    """A digest keeps long names apart."""
    if len(text) <= _LONGEST_PART:
        return text
    digest = blake2s(text.encode(), digest_size=_DIGEST_BYTES).hexdigest()
    return f"{text[: _LONGEST_PART - len(digest) - 1]}~{digest}"

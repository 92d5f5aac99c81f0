"""promtool accepts the alert rules, and each fires on its fault and not on a near miss."""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import yaml
from servers import find_program

ROOT = Path(__file__).parents[2]
RULES_FILE = ROOT / "deploy" / "alerts.yaml"
RULES = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES_FILE.read_text(encoding="utf-8"))["groups"]
    for rule in group["rules"]
}
MINUTES = 180
"""Each series has a sample a minute, and the alerts are looked at after this many."""
NOW = MINUTES * 60


def steady(value):
    return f"{value}+0x{MINUTES}"


def rising(each_minute):
    return f"0+{each_minute}x{MINUTES}"


def lately(before, after):
    """It changed a minute ago."""
    return f"{before}+0x{MINUTES - 2} {after} {after}"


def series(metric, values, replicas="ab", **labels):
    """The same on each replica."""
    given = "".join(f',{label}="{value}"' for label, value in labels.items())
    return [
        {"series": f'{metric}{{job="casegraph",instance="{replica}"{given}}}', "values": values}
        for replica in replicas
    ]


def of_tenant(metric, values, replicas="ab", **labels):
    return series(f"casegraph_{metric}", values, replicas, tenant="plant", **labels)


def store_up(values, replicas="ab"):
    return of_tenant("store_up", values, replicas, store="graph")


def breaker(values):
    return series("casegraph_breaker_open", values, store="graph")


def operations(failing):
    return [
        *of_tenant("memory_failures_total", rising(failing), memory="working"),
        *of_tenant("memory_seconds_count", rising(100), memory="working", operation="read"),
    ]


def latencies(operation, slow):
    labels = {"memory": "episodic", "operation": operation}
    return [
        *of_tenant("memory_seconds_bucket", rising(100 - slow), le="1.0", **labels),
        *of_tenant("memory_seconds_bucket", rising(100), le="2.5", **labels),
        *of_tenant("memory_seconds_bucket", rising(100), le="+Inf", **labels),
    ]


def requests(other_status):
    return [
        *series("casegraph_request_seconds_count", rising(90), status=200),
        *series("casegraph_request_seconds_count", rising(10), status=other_status),
    ]


def first_diagnoses(**counts):
    return [
        each
        for result, count in counts.items()
        for each in of_tenant("first_diagnoses", steady(count), result=result)
    ]


def diagnoses(hit, miss):
    return [
        *of_tenant("lookups_total", rising(hit), lookup="diagnose", result="hit"),
        *of_tenant("lookups_total", rising(miss), lookup="diagnose", result="miss"),
    ]


def oldest_model(state, fitted):
    return of_tenant("oldest_model_timestamp_seconds", fitted, state=state)


def sweep(event, time):
    return of_tenant(f"job_{event}_timestamp_seconds", steady(time), name="sweep")


def job_ok(values):
    return of_tenant("job_ok", values, name="sweep")


def episodes(count):
    return of_tenant("episodes", steady(count), tier="hot")


def unread(replicas="ab"):
    return of_tenant("gauges_ok", steady(0), replicas, group="models")


def waiting_since(time):
    return of_tenant("oldest_notification_timestamp_seconds", steady(time), route="ops")


class Cases(NamedTuple):
    labels: dict
    """Of the one alert that fires, however many replicas there are."""
    firing: list
    silent: list


JOB = {"job": "casegraph"}
TENANT = JOB | {"tenant": "plant"}
CASES = {
    "CasegraphScrapeFailing": Cases(
        JOB | {"instance": "a"},
        firing=[series("up", steady(0), "a") + series("up", steady(1), "b")],
        silent=[series("up", steady(1)), series("up", lately(1, 0))],
    ),
    "CasegraphStoreDown": Cases(
        JOB | {"store": "graph"},
        firing=[store_up(steady(0)), store_up(steady(0), "a") + store_up(steady(1), "b")],
        silent=[store_up(steady(1)), store_up(lately(1, 0))],
    ),
    "CasegraphBreakerOpen": Cases(
        JOB | {"store": "graph"},
        firing=[breaker("0 1 " * (MINUTES // 2) + "0") + store_up(steady(1))],
        silent=[breaker(lately(0, 1)), breaker(steady(1)) + store_up(steady(0))],
    ),
    "CasegraphMemoryFailing": Cases(
        TENANT | {"memory": "working"},
        firing=[operations(failing=6)],
        silent=[operations(failing=4)],
    ),
    "CasegraphMemorySlow": Cases(
        TENANT | {"memory": "episodic"},
        firing=[latencies("recall", slow=10)],
        silent=[latencies("recall", slow=4), latencies("import", slow=100)],
    ),
    "CasegraphServerErrors": Cases(JOB, firing=[requests(503)], silent=[requests(404)]),
    "CasegraphGaugesMissing": Cases(
        TENANT | {"group": "models"},
        firing=[unread() + store_up(steady(1))],
        silent=[
            unread() + store_up(steady(0)),
            unread("a") + of_tenant("gauges_ok", steady(1), "b", group="models"),
        ],
    ),
    "CasegraphAccessLogLosing": Cases(
        TENANT,
        firing=[of_tenant("lost_entries_total", lately(7, 8))],
        silent=[of_tenant("lost_entries_total", steady(7))],
    ),
    "CasegraphAccuracyLow": Cases(
        TENANT,
        firing=[first_diagnoses(right=9, wrong=11)],
        silent=[
            first_diagnoses(right=11, wrong=9, abstained=50),
            # Summed over the replicas, these would pass for enough.
            first_diagnoses(right=1, wrong=14),
        ],
    ),
    "CasegraphMostlyAbstaining": Cases(
        TENANT,
        firing=[diagnoses(hit=1, miss=2)],
        silent=[diagnoses(hit=2, miss=1), diagnoses(hit=0, miss=0.02)],
    ),
    "CasegraphModelStale": Cases(
        TENANT,
        firing=[oldest_model("stale", steady(1)), of_tenant("models", steady(1), state="missing")],
        silent=[
            oldest_model("current", steady(1)),
            # A busy scene is always a little behind, and always being fitted again.
            oldest_model("stale", rising(60)),
            of_tenant("models", lately(0, 1), state="missing"),
        ],
    ),
    "CasegraphJobFailed": Cases(
        TENANT | {"name": "sweep"},
        firing=[job_ok(steady(0))],
        silent=[job_ok(steady(1)), job_ok(lately(1, 0))],
    ),
    "CasegraphJobsOverdue": Cases(
        TENANT, firing=[sweep("due", 1)], silent=[sweep("due", NOW - 3600)]
    ),
    "CasegraphJobsNeverRan": Cases(
        TENANT,
        firing=[episodes(5) + sweep("due", NOW)],
        silent=[
            episodes(0) + sweep("due", NOW),
            episodes(5) + sweep("due", NOW) + sweep("finished", 1),
        ],
    ),
    "CasegraphNotificationsStuck": Cases(
        TENANT | {"route": "ops"},
        firing=[waiting_since(NOW - 16 * 60)],
        silent=[waiting_since(NOW - 14 * 60)],
    ),
}


def promtool(*arguments):
    program = find_program("Prometheus", "promtool", "CASEGRAPH_TEST_PROMTOOL")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fired(alert, labels):
    rule = RULES[alert]
    template = rule["annotations"]["summary"]
    summary = re.sub(r"{{ \$labels\.(\w+) }}", lambda found: labels[found[1]], template)
    return {"exp_labels": labels | rule["labels"], "exp_annotations": {"summary": summary}}


def unit_test(alert, given, expected):
    check = {"alertname": alert, "eval_time": f"{MINUTES}m", "exp_alerts": expected}
    return {"interval": "1m", "input_series": given, "alert_rule_test": [check]}


def test_promtool_accepts_the_rules():
    assert f"{len(RULES)} rules found" in promtool("check", "rules", "--lint-fatal", RULES_FILE)


def test_each_alert_fires_once_on_its_fault_and_not_on_a_near_miss(tmp_path):
    assert CASES.keys() == RULES.keys()
    no_replica = "CasegraphScrapeFailing"
    tests = [unit_test(no_replica, [], [fired(no_replica, {})])]
    for alert, cases in CASES.items():
        tests += [unit_test(alert, given, [fired(alert, cases.labels)]) for given in cases.firing]
        tests += [unit_test(alert, given, []) for given in cases.silent]
    file = tmp_path / "tests.yaml"
    suite = {"rule_files": [str(RULES_FILE)], "evaluation_interval": "5m", "tests": tests}
    file.write_text(json.dumps(suite))  # JSON is YAML
    assert "SUCCESS" in promtool("test", "rules", file)


def test_the_manual_says_what_to_do_for_each_alert():
    page = (ROOT / "docs" / "monitoring.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(Casegraph\w+)` \|", page, re.MULTILINE)) == RULES.keys()

"""The deployment files name only settings, commands, routes and metrics that exist."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from casegraph.api.cli import app
from casegraph.api.http.gate import OPEN_PATHS
from casegraph.api.http.listening import SECONDS_TO_FINISH
from casegraph.api.http.metrics import Metrics
from casegraph.settings import Settings

ROOT = Path(__file__).parents[2]
FILES = [
    ROOT / "Dockerfile",
    ROOT / "docs" / "deploying.md",
    *sorted((ROOT / "deploy").glob("*.yaml")),
]
TEXT = {path.name: path.read_text(encoding="utf-8") for path in FILES}
SERVICES = yaml.safe_load(TEXT["compose.yaml"])["services"]
OBJECTS = {
    (each["kind"], each["metadata"]["name"]): each
    for each in yaml.safe_load_all(TEXT["kubernetes.yaml"])
}
SERVE, JOBS = (
    OBJECTS["Deployment", f"casegraph-{name}"]["spec"]["template"]["spec"]
    for name in ("serve", "jobs")
)
COMMANDS = [
    json.loads(re.search(r"^CMD (.*)", TEXT["Dockerfile"], re.MULTILINE)[1]),
    *(SERVICES[name]["command"] for name in ("serve", "jobs")),
    *(pod["containers"][0]["args"] for pod in (SERVE, JOBS)),
    *map(shlex.split, re.findall(r"(?:-- casegraph|--rm serve) ([^)\n]+)", TEXT["deploying.md"])),
]


@pytest.mark.parametrize("name", TEXT)
def test_every_variable_is_a_setting(name):
    assert {
        each.lower() for each in re.findall(r"CASEGRAPH_(\w+)", TEXT[name])
    } <= Settings.model_fields.keys()


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_every_command_parses(words):
    command, rest = get_command(app), list(words)
    while hasattr(command, "commands"):
        command = command.commands[rest.pop(0)]
    command.make_context("casegraph", rest)


def test_the_image_is_not_root_and_bakes_a_model_that_exists():
    assert re.search(r"^USER 10001:", TEXT["Dockerfile"], re.MULTILINE)
    module, name = re.search(r"from (casegraph\S+) import (\w+)", TEXT["Dockerfile"]).groups()
    baked = getattr(__import__(module, fromlist=[name]), name)
    assert baked.keys() == {"all-MiniLM-L6-v2-int8", "all-MiniLM-L6-v2"}


def test_probes_need_no_token_and_reach_the_servers_port():
    (container,) = SERVE["containers"]
    probes = {
        kind: container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")
    }
    port, path = re.search(r"127\.0\.0\.1:(\d+)(/\w+)", TEXT["Dockerfile"]).groups()
    assert (
        {path, *(probe["path"] for probe in probes.values())}
        == {"/healthz", "/readyz"}
        <= set(OPEN_PATHS)
    )
    assert probes["liveness"]["path"] == "/healthz", (
        "a store's outage must not restart the replicas"
    )
    ports = {each["name"]: str(each["containerPort"]) for each in container["ports"]}
    listening = {words[words.index("--port") + 1] for words in COMMANDS if words[0] == "serve"}
    assert {ports[probe["port"]] for probe in probes.values()} == listening == {port}


def test_requests_have_time_to_finish():
    pause = int(SERVE["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][-1])
    assert SERVE["terminationGracePeriodSeconds"] > pause + SECONDS_TO_FINISH
    assert int(SERVICES["serve"]["stop_grace_period"].removesuffix("s")) > SECONDS_TO_FINISH


def test_no_store_is_left_inside_a_container():
    stores = {
        f"CASEGRAPH_{name.upper()}" for name in Settings.model_fields if name.endswith("_url")
    } - {"CASEGRAPH_LLM_URL", "CASEGRAPH_CONSOLE_URL"}
    shared = OBJECTS["ConfigMap", "casegraph"]["data"]
    for pod in (SERVE, JOBS):
        secrets = {
            each["name"]: each["valueFrom"]["secretKeyRef"]["key"]
            for each in pod["containers"][0]["env"]
        }
        assert stores <= shared.keys() | secrets.keys()
        assert set(secrets.values()) == set(
            re.findall(r"--from-literal=([\w-]+-[\w-]+)=", TEXT["deploying.md"])
        )
        assert pod["enableServiceLinks"] is False
    assert all(stores <= SERVICES[name]["environment"].keys() for name in ("serve", "jobs"))


def test_the_pods_have_an_iam_role_and_need_no_s3_keys():
    for pod in (SERVE, JOBS):
        account = OBJECTS["ServiceAccount", pod["serviceAccountName"]]["metadata"]
        assert "eks.amazonaws.com/role-arn" in account["annotations"]
        optional = {
            each["name"]
            for each in pod["containers"][0]["env"]
            if each["valueFrom"]["secretKeyRef"].get("optional")
        }
        assert optional == {"CASEGRAPH_COLD_ACCESS_KEY", "CASEGRAPH_COLD_SECRET_KEY"}


def test_compose_publishes_on_loopback_and_has_no_default_password():
    assert all(
        port.startswith("127.0.0.1:")
        for service in SERVICES.values()
        for port in service.get("ports", ())
    )
    assert set(re.findall(r"\$\{\w+_PASSWORD(..)", TEXT["compose.yaml"])) == {":?"}


def test_the_autoscaler_reads_metrics_that_the_server_gives():
    scaler = OBJECTS["HorizontalPodAutoscaler", "casegraph-serve"]["spec"]
    assert scaler["minReplicas"] == 2
    assert ("Deployment", scaler["scaleTargetRef"]["name"]) in OBJECTS
    rules = yaml.safe_load(TEXT["prometheus-adapter.yaml"])["rules"]["custom"]
    assert {each["pods"]["metric"]["name"] for each in scaler["metrics"]} == {
        rule["name"]["as"] for rule in rules
    }
    metrics = Metrics()
    metrics.latency.labels("recall", 200).observe(0.1)
    given = {sample.name for family in metrics._registry.collect() for sample in family.samples}
    for rule in rules:
        assert (
            set(re.findall(r"casegraph_\w+", f"{rule['seriesQuery']} {rule['metricsQuery']}"))
            <= given
        )

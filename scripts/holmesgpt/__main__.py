"""Runs the real HolmesGPT against `casegraph serve`, from two alerts to their proposed causes.

The configuration is the one in docs/holmesgpt.md. The model is a script on loopback.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import venv
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import platformdirs
import servers
import yaml
from confined import LOOPBACK, REFUSAL
from model import GAUGES, Json, ScriptedModel

from casegraph import Memory
from casegraph.api.plant_history import plant_history
from casegraph.api.tokens import Tokens
from casegraph.api.tools.table import TOOLS

VERSION = "0.45.0"
HERE = Path(__file__).resolve().parent
MANUAL = HERE.parent.parent / "docs" / "holmesgpt.md"
PORT_IN_THE_MANUAL = "8377"
FAULTS = {"P-3": "sensor drift", "P-7": "clogged strainer"}
"""What the gauges mean. The model is not told, and both alerts are worded alike."""
SENT_TO_THE_WEBHOOK = "P-7"
"""This alert has an episode for the model to find. For the other it must start one."""
RUNBOOK_STEP = "Shut the suction valve first."
AGENT = "holmes"
SECONDS_ALLOWED = 300
"""By judgement: many times what a first run takes, which compiles HolmesGPT's modules."""

OFFLINE = {
    "ENABLE_TELEMETRY": "false",
    "ROBUSTA_AI": "false",
    "OTEL_SDK_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_MODE": "PRODUCTION",  # Otherwise it reads any .env file above its folder.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}
"""Only HolmesGPT's interactive mode checks for a new version, and LiteLLM ships the tokenizer."""
SYSTEM_FILES = ("ROBUSTA_CONFIG_PATH", "MODEL_LIST_FILE_LOCATION", "CUSTOM_TOOLSET_LOCATION")
"""These default to files under /etc, which may name accounts and servers."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, help="A Python that already has HolmesGPT.")
    given = parser.parse_args().python
    servers.alertmanager_program()  # Its absence is better found before the long install.
    python = (given or installed()).absolute()
    require(python.is_file(), f"There is no {python}. Leave --python out to install HolmesGPT.")
    with scratch_folder(), Memory() as memory, ScriptedModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        printed = investigate(python, memory, model)
        model.shutdown()
        print(re.search(r"^HolmesGPT \S+$", printed, re.MULTILINE).group())
        try:
            check_requests(model.requests)
            check_memory(memory)
            require(RUNBOOK_STEP in printed, "HolmesGPT's answer does not quote the runbook.")
        except SystemExit:
            print(printed, file=sys.stderr)
            raise


def installed() -> Path:
    """HolmesGPT needs an older MCP SDK than casegraph, so it has an environment of its own."""
    folder = platformdirs.user_cache_path("casegraph") / f"holmesgpt-{VERSION}"
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    install = ["pip", "install", "--quiet", "--no-compile", f"holmesgpt=={VERSION}"]
    subprocess.run([python, "-m", *install], check=True)
    return python


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Works in an empty folder without the caller's settings, which could name real stores."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in list(os.environ):
            if name.startswith("CASEGRAPH_"):
                del os.environ[name]
        os.environ["CASEGRAPH_HOME"] = str(Path(folder) / "memory")
        os.environ["CASEGRAPH_BACKGROUND"] = "false"
        yield


def manuals_config() -> str:
    return re.search(r"```yaml\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL).group(1)


def investigate(python: Path, memory: Memory, model: ScriptedModel) -> str:
    """Fires both alerts, and returns what HolmesGPT printed about them."""
    memory.import_cases(plant_history())
    memory.facts.add_document("pumps.md", f"# Clean the strainer\n{RUNBOOK_STEP}")
    tokens = Tokens(memory.parts.store)
    webhooks_token = tokens.add(memory.tenant, "agent", name="alertmanager")
    with (
        servers.casegraph() as port,
        servers.alertmanager(port, webhooks_token, f'pump="{SENT_TO_THE_WEBHOOK}"') as alerts_port,
    ):
        servers.fire(alerts_port, [alert(pump) for pump in GAUGES])
        servers.wait_until(lambda: memory.episodes(status="open").episodes, "the webhook")
        token = tokens.add(memory.tenant, "agent", name=AGENT)
        return run_holmes(python, token, port, alerts_port, model.server_port)


def run_holmes(python: Path, token: str, port: int, alerts_port: int, model_port: int) -> str:
    folder = Path.cwd()
    config = yaml.safe_load(manuals_config().replace(PORT_IN_THE_MANUAL, str(port)))
    config["model"] = "openai/gpt-4.1"
    config["api_base"] = f"http://{LOOPBACK}:{model_port}/v1"
    (folder / "config.yaml").write_text(json.dumps(config))
    # Nothing of the caller's is passed on, so it finds no key, proxy or kubeconfig.
    environment = {
        **OFFLINE,
        **dict.fromkeys(SYSTEM_FILES, str(folder / "absent")),
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "COLUMNS": "1000",  # Its answers are searched, and so must not be wrapped.
        "OPENAI_API_KEY": "unused",
        "CASEGRAPH_TOKEN": token,
    }
    confined = [python, HERE / "confined.py", "config.yaml", f"{port},{alerts_port},{model_port}"]
    alerts_url = f"http://{LOOPBACK}:{alerts_port}"
    run = subprocess.run(
        [*confined, "investigate", "alertmanager", "--alertmanager-url", alerts_url],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=SECONDS_ALLOWED,
    )
    if run.returncode or REFUSAL in run.stdout:
        sys.exit(f"{run.stdout}\nHolmesGPT failed, or tried another address.")
    return run.stdout


def alert(pump: str) -> Json:
    return {
        "labels": {"alertname": "PressureLow", "severity": "warning", "pump": pump},
        "annotations": {"summary": f"Pump {pump} discharge pressure low"},
        "endsAt": (datetime.now(UTC) + timedelta(hours=1)).isoformat(),
        "startsAt": datetime.now(UTC).isoformat(),
    }


def check_requests(requests: list[Json]) -> None:
    instructions = yaml.safe_load(manuals_config())["mcp_servers"]["casegraph"]["llm_instructions"]
    require(bool(requests), "The model was never asked.")
    for request in requests:
        system, *_ = request["messages"]
        prompt = json.dumps(system["content"])
        quoted = json.dumps(instructions.strip()).strip('"')
        require(quoted in prompt, "llm_instructions did not reach the model.")
        offered = {each["function"]["name"] for each in request["tools"]}
        require(offered == set(TOOLS), f"The model was offered {sorted(offered)}.")
        check_choices(request["tools"])
    print(f"The instructions and all {len(TOOLS)} tools were in each of {len(requests)} requests.")


def check_choices(offered: list[Json]) -> None:
    """HolmesGPT drops an `enum` within a list or an object, so a description must name those."""
    for function in (each["function"] for each in offered):
        for name, schema in TOOLS[function["name"]].schema["properties"].items():
            shown = re.findall(r"\w+", json.dumps(function["parameters"]["properties"][name]))
            hidden = [each for each in choices_in(schema) if each and each not in shown]
            require(not hidden, f"The model is not shown {hidden} in {function['name']}'s {name}.")


def choices_in(schema: Json) -> Iterator[str | None]:
    yield from schema.get("enum", [])
    parts = [*schema.get("anyOf", []), *schema.get("properties", {}).values(), schema.get("items")]
    for part in filter(None, parts):
        yield from choices_in(part)


def check_memory(memory: Memory) -> None:
    for pump, fault in FAULTS.items():
        found = [each for each in memory.episodes(status="open").episodes if pump in each.text]
        require(len(found) == 1, f"The alert on {pump} has {len(found)} open episodes.")
        (episode,) = found
        known = episode.decisions[-1].conditions
        readings = {name: known[name] for name in GAUGES[pump] if name in known}
        require(bool(readings), f"No check was recorded for {pump}.")
        require(readings.items() <= GAUGES[pump].items(), f"{pump} holds {readings}.")
        proposals = [(each.cause, each.by) for each in episode.proposals]
        require(proposals == [(fault, AGENT)], f"For {pump} the proposals are {proposals}.")
        require(episode.telemetry is not None, f"The log of {pump} was not attached.")
        remembered = memory.facts.resolve(pump, "rated flow").fact
        require(remembered is not None and not remembered.vouched, f"No untrusted fact on {pump}.")
        print(f"{pump}: read {readings}, and proposed {fault}.")


def require(holds: bool, problem: str) -> None:
    if not holds:
        sys.exit(problem)


if __name__ == "__main__":
    main()

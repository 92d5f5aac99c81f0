"""The examples with a model run in their real frameworks, against the scripted one on loopback."""

import copy
import runpy
import sys
from pathlib import Path

import pytest
from receivers import only_loopback  # noqa: F401

from casegraph.api.tools.arguments import strict_schema
from casegraph.api.tools.table import TOOLS

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.usefixtures("only_loopback")


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")


@pytest.mark.parametrize("example", ["with_pydantic_ai.py", "with_openai_agents.py"])
def test_an_agent_gets_from_the_alert_to_the_true_cause(example, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", [example])
    runpy.run_path(str(EXAMPLES / example), run_name="__main__")
    printed = capsys.readouterr().out
    assert "The pressure is back" in printed
    assert "check: Read " in printed
    assert "action: Raise the suction head" in printed
    assert "task: " in printed
    assert printed.endswith("proposed: cavitation\n")


def test_the_agents_sdk_makes_the_same_strict_schemas_of_those_that_mcp_lists():
    # Imported here, so that collecting the tests does not load the SDK in every worker.
    from agents.strict_schema import ensure_strict_json_schema

    for tool in TOOLS.values():
        assert ensure_strict_json_schema(copy.deepcopy(tool.schema)) == strict_schema(tool.schema)

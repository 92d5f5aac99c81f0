"""The manual's recipes for Jira and ServiceNow, run as they are printed."""

import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import pytest
import ticket_exports

MANUAL = Path(__file__).parents[2] / "docs" / "importing.md"


def recipe(file):
    manual = MANUAL.read_text(encoding="utf-8").replace("\\\n", " ")
    (command,) = re.findall(rf"^casegraph (import {re.escape(file)} .*)", manual, re.MULTILINE)
    return shlex.split(command)


@pytest.mark.parametrize(
    ("file", "id", "clue"),
    [
        ("jira.csv", "OPS-1", {"Affects Version/s": "2.10"}),
        ("jira.json", "OPS-1", {"fields.labels": ["android", "mobile", "tls"]}),
        ("servicenow.csv", "INC0000001", {"cmdb_ci": "login-android"}),
        ("servicenow.xlsx", "INC0000001", {"Configuration item": "login-android"}),
        ("servicenow.json", "INC0000004", {"cmdb_ci": "login-android"}),
    ],
)
def test_an_export_imports_and_diagnoses(new_place, file, id, clue):
    getattr(ticket_exports, file.replace(".", "_"))(Path(file))
    place = new_place()
    assert "30 added" in place.run(*recipe(file)).stdout
    memory = place.open(embedder="none")
    episode, ticket = memory.get(id), next(ticket_exports.tickets())
    assert episode.text == f"{ticket.summary}\n{ticket.description}"
    assert episode.time == datetime(2024, 3, 1 + int(id[-1]), 15, 45, tzinfo=UTC)
    assert clue.items() <= episode.conditions.items()
    diagnosis = memory.diagnose("Login hangs", conditions=clue)
    assert diagnosis.causes[0].cause == "Expired certificate"

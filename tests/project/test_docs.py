"""The manual's examples run, its links lead somewhere, and its reference is current."""

import json
import re
import runpy
from pathlib import Path

import pytest
from support import run_page

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, new_place, monkeypatch):
    if page.name != "rules.md":
        run_page(page, new_place(), monkeypatch)
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_the_rules_tutorial_ends_in_a_lesson(place, monkeypatch):
    printed = run_page(ROOT / "docs" / "rules.md", place, monkeypatch)
    assert "+1 -0 (monday)" in printed
    assert (
        'Lesson, high_load: "Open the bypass" failed at 95% load. Shed load first. (tuesday)'
        in printed
    )


def test_the_reference_is_current():
    reference = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    assert reference["PAGE"].read_text(encoding="utf-8") == reference["render"](), (
        "run scripts/reference.py"
    )
    assert json.loads(reference["SCHEMA"].read_bytes()) == reference["json_schema"](), (
        "run scripts/reference.py"
    )

"""The manual's examples run, its links lead somewhere, and its reference is current."""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest
from support import run_page

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = ["rules.md", "tutorial.md"]
"""These are run by tests of their own, which also read what they print."""


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def links_of(page):
    """Each as the file that it leads to, and the heading there."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors_of(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def without_percentages(text):
    return re.sub(r"\d+%", "%", text)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name not in TUTORIALS], ids=lambda page: page.name
)
def test_examples_run(page, new_place, monkeypatch):
    run_page(page, new_place(), monkeypatch)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *manual = PAGES
    linked = {target for target, _ in links_of(readme)}
    assert [page.name for page in manual if page.resolve() not in linked] == []


def test_the_tutorial_prints_what_it_shows(new_place, monkeypatch):
    page = ROOT / "docs" / "tutorial.md"
    shutil.copytree(ROOT / "examples", "examples")
    printed = run_page(page, new_place(), monkeypatch)
    shown = re.findall(r"^```output\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    assert shown
    for line in "".join(shown).splitlines():
        assert without_percentages(line) in without_percentages(printed)
    assert "Next: Check " in printed.partition("Started episode OPS-146.")[2].splitlines()[1]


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

"""The Ask screen."""

from browsing import MARKUP, assert_accessible, console_client
from playwright.sync_api import expect

TEXTS = {"drift": "the reading stays flat", "cavitation": "the pump rattles loudly"}


def teach(memory):
    cases = [
        {
            "text": f"{text} {day}",
            "cause": cause,
            "conditions": {"load": day / 10},
            "time": f"2026-01-{day:02}T12:00:00Z",
        }
        for cause, text in TEXTS.items()
        for day in range(1, 13)
    ]
    memory.import_cases(cases, scene="cooling")


def test_a_description_is_diagnosed_and_opened_and_history_is_searched(memory, console):
    teach(memory)
    memory.facts.add("pump", "maker", MARKUP)
    memory.facts.add("pump", "price", "confidential", role="finance")
    page = console(memory, role="agent")
    # Each store tries one of the colour schemes.
    page.emulate_media(color_scheme="dark" if memory.settings.graph_url else "light")
    page.goto("/ask")
    page.get_by_label("What is happening?").fill(TEXTS["cavitation"])
    page.get_by_label("Conditions").fill("load")
    page.get_by_text("What has been tried").click()
    page.get_by_label("Fixes that failed").fill(f"Restart\n{MARKUP}")
    page.get_by_role("button", name="Diagnose").click()
    expect(page.get_by_role("alert")).to_contain_text("Expected NAME=VALUE")
    page.get_by_label("Conditions").fill("load=0.5")
    page.get_by_role("button", name="Diagnose").click()
    expect(page.locator("#likely-cause")).to_contain_text("cavitation")
    assert_accessible(page)
    assert not memory.episodes(status="open").episodes

    page.get_by_role("button", name="Open as an incident").click()
    expect(page.get_by_role("status")).to_have_text("The incident is open.")
    (opened,) = memory.episodes(status="open").episodes
    assert (opened.scene, opened.conditions) == ("cooling", {"load": 0.5})
    assert [step.text for step in opened.decisions[1:]] == ["Restart", MARKUP]

    page.goto("/ask/search")
    page.get_by_label("Words").fill("pump")
    page.get_by_text("Filter the incidents").click()
    page.get_by_label("Where").fill("load>=0.3")
    page.get_by_label("To", exact=True).fill("2026-01-03")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#incidents li")).to_contain_text(["rattles loudly 3", "stays flat 3"])
    expect(page.locator("#incidents li")).to_have_count(2)
    expect(page.locator("#facts")).to_contain_text(MARKUP)
    expect(page.locator("#facts")).not_to_contain_text("price")
    assert_accessible(page)


def test_a_form_sent_twice_opens_one_incident_and_a_reader_opens_none(embedded):
    form = {"id": "once", "text": "alarm", "scene": "new", "failed": "Restart", "ruled_out": "x"}
    with console_client(embedded, role="reader") as web:
        assert "Open as an incident" not in web.get("/ask?text=alarm").text
        assert web.submit("/ask/open", **form).status_code == 403
        assert "Write a date as" in web.get("/ask/search?since=soon").text
    with console_client(embedded, role="agent") as web:
        assert web.submit("/ask/open", **form).status_code < 400
        assert web.submit("/ask/open", **form).status_code < 400
    (opened,) = embedded.episodes().episodes
    assert len(opened.decisions) == 3

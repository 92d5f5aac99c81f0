"""The Inbox: open incidents, and confirming in one click."""

import re

from browsing import MARKUP, assert_accessible, console_client

from casegraph import record_alert


def teach(memory, cause="sensor drift"):
    case = {"text": "Pump pressure low", "cause": cause, "action": "Recalibrate"}
    memory.import_cases([{**case, "id": f"past-{n}"} for n in range(5)], scene="cooling")


def test_one_click_confirms_the_cause_that_was_shown_and_can_be_undone(console, memory):
    page = console(memory)
    page.goto("/")
    assert "No incidents yet" in page.inner_text("main")
    teach(memory, cause=MARKUP)
    known = {"id": "a/../b?c#d", "text": "Pump pressure low", "action": "Bled the line"}
    memory.import_cases([known], scene="cooling")
    memory.start(MARKUP, scene="badges & doors")

    page.goto("/")
    stranger = page.locator(".inbox-row", has_text="Not seen before")
    assert (stranger.locator("h2").inner_text(), stranger.locator("button").count()) == (MARKUP, 0)
    assert page.locator("main img, main script").count() == 0
    assert_accessible(page)

    page.get_by_role("link", name="cooling").click()
    assert "Recalibrate" in page.inner_text(".inbox-row")
    page.locator(".inbox-row button").click()
    assert "Nothing is open" in page.inner_text(".empty")
    confirmation = memory.get(known["id"]).confirmations[-1]
    assert (confirmation.cause, confirmation.by) == (MARKUP, "the curator")

    page.get_by_role("button", name="Undo").click()
    page.emulate_media(color_scheme="dark")
    page.locator(".inbox-row").wait_for()
    assert_accessible(page)
    assert page.url.endswith("/?scene=cooling")
    undone = memory.get(known["id"])
    assert (undone.cause, undone.action) == (None, "Bled the line")
    page.get_by_role("link", name="Pump pressure low").click()
    assert known["id"] in page.inner_text(".incident-heading")


def test_a_stale_page_does_not_overrule_a_confirmation(embedded):
    embedded.start("Pump pressure low", id="inc-1").resolve("cavitation", by="lee")
    with console_client(embedded) as web:
        confirmed = web.submit("/inbox/confirm", id="inc-1", cause="drift", nonce="1")
        undone = web.submit("/inbox/undo", id="inc-1", was="drift", nonce="1")
    assert (confirmed.status_code, undone.status_code) == (409, 409)
    assert "lee has confirmed “cavitation”" in confirmed.text
    assert embedded.get("inc-1").cause == "cavitation"


def test_the_pages_list_each_open_incident_once_and_a_reader_cannot_confirm(embedded):
    teach(embedded)
    ids = {f"open-{n}" for n in range(20)}
    embedded.import_cases([{"id": id, "text": "Pump pressure low"} for id in ids], scene="cooling")
    with console_client(embedded, role="reader") as web:
        first = web.get("/").text
        second = web.get(re.search(r'rel="next" href="(.*?)"', first)[1]).text
        refused = web.submit("/inbox/confirm", id="open-1", cause="drift", nonce="1")
    assert sorted(re.findall(r"/incidents/(open-\d+)", first + second)) == sorted(ids)
    assert ("/inbox/confirm" in first, refused.status_code) == (False, 403)


def test_an_incident_that_cannot_be_diagnosed_is_still_shown(new_place):
    place = new_place()
    teach(place.open())
    place.open().start("Pump pressure low", scene="cooling", id="inc-1")
    with console_client(place.open(embedder="none")) as web:
        for page in (web.get("/").text, web.get("/incidents/inc-1").text):
            assert "Pump pressure low" in page
            assert "No diagnosis right now" in page
            assert "embed" in page


def test_a_row_counts_only_peoples_steps_and_gives_its_fixs_chance(embedded):
    teach(embedded)
    alert = {
        "status": "firing",
        "startsAt": "2026-06-01T00:00:00Z",
        "labels": {"alertname": "Low", "service": "cooling"},
        "annotations": {"summary": "Pump pressure low"},
    }
    episode = record_alert(embedded, {"groupKey": "g", "alerts": [alert]})
    with console_client(embedded) as web:
        untouched = web.get("/").text
        episode.check("load", 0.5)
        assert "1 step" in web.get("/").text
    assert "1 step" not in untouched
    assert re.search(r"Recalibrate\s+<small>\d+% to work", untouched)

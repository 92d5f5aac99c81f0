"""The Quality screen."""

from urllib.parse import quote

from browsing import MARKUP, assert_accessible, console_client
from playwright.sync_api import expect


def test_a_miss_leads_to_its_incident(memory, console):
    texts = {MARKUP: "the reading stays flat", "cavitation": "the pump rattles loudly"}
    cases = [
        {"text": f"{texts[cause]} {at}", "cause": cause} for cause in texts for at in range(12)
    ]
    memory.import_cases(cases, scene="cooling")
    page = console(memory, role="reader")
    # Each store tries one of the colour schemes.
    page.emulate_media(color_scheme="dark" if memory.settings.graph_url else "light")
    page.goto("/quality")
    expect(page.get_by_text("No first diagnosis to judge yet")).to_be_visible()

    for id, cause in (("hit", MARKUP), ("a/miss?", "cavitation")):
        episode = memory.start(texts[MARKUP], scene="cooling", id=id)
        page.request.get(f"/incidents/{quote(id, safe='')}")
        episode.attempt("Recalibrate", worked=True)
        episode.resolve(cause)
    page.get_by_label("Period").select_option("30 days")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#right")).to_contain_text("1 of 2")
    expect(page.locator("#right")).to_contain_text("Too few to tell")
    expect(page.get_by_text(MARKUP)).to_be_visible()
    expect(page.get_by_role("img", name="Median steps to a fix")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("link", name=texts[MARKUP]).click()
    assert page.url.endswith("/incidents/a%2Fmiss%3F")


def test_a_bad_address_is_explained(embedded):
    with console_client(embedded, role="reader") as web:
        assert "give a whole number" in web.get("/quality?days=soon").text
        assert web.get("/quality?scene=nowhere").status_code == 404

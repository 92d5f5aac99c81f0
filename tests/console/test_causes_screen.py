"""The Causes screen."""

from browsing import MARKUP, assert_accessible, console_client
from playwright.sync_api import expect

CAUSE = "connection pool exhausted"
TWIN = "connection pool exhaustion"


def investigate(memory):
    for number, cause in enumerate([CAUSE, CAUSE, CAUSE, TWIN]):
        episode = memory.start(f"Checkout is slow {number}", scene="shop", id=f"inc-{number}")
        episode.check("pool", 0.99)
        episode.attempt("Restart the pods", worked=False)
        episode.attempt("Enlarge the pool", worked=True)
        episode.resolve(cause)


def counts(memory):
    return {cause.name: cause.episodes for cause in memory.causes.list()}


def test_a_curator_reads_a_cause_and_merges_and_splits_it_after_previews(memory, console):
    investigate(memory)
    page = console(memory)
    # Each store tries one of the colour schemes.
    page.emulate_media(color_scheme="dark" if memory.settings.graph_url else "light")
    page.goto("/causes")
    assert_accessible(page)
    page.get_by_role("link", name=CAUSE).click()
    expect(page.locator("#fixes")).to_contain_text("Enlarge the pool Worked 3 of 3 times")
    expect(page.locator("#failures")).to_contain_text("Restart the pods Failed 3 of 3 times")
    steps = ["check pool", "failed Restart the pods", "fix Enlarge the pool"]
    expect(page.locator("#usual-path li")).to_contain_text(steps)
    assert_accessible(page)

    page.get_by_role("link", name="Merge or rename").click()
    assert_accessible(page)
    page.get_by_role("link", name="Review").click()
    expect(page.get_by_text("It will have 4 incidents")).to_be_visible()
    assert counts(memory) == {CAUSE: 3, TWIN: 1}
    page.get_by_role("button", name="Merge").click()
    page.get_by_role("link", name=CAUSE).click()
    assert counts(memory) == {CAUSE: 4}

    page.get_by_role("link", name="Split").click()
    assert_accessible(page)
    page.get_by_role("link", name="Split off").click()
    expect(page.get_by_role("link", name="Checkout is slow")).to_have_text(["Checkout is slow 3"])
    page.get_by_role("button", name="Split").click()
    page.get_by_role("link", name=CAUSE).click()
    assert counts(memory) == {CAUSE: 3, TWIN: 1}

    page.get_by_role("link", name="Split").click()
    page.get_by_label("To this cause").fill(MARKUP)
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("alert")).to_have_text("Tick the incidents to move.")
    page.get_by_label("Move inc-1").check()
    page.get_by_label("To this cause").fill(CAUSE.upper())
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("alert")).to_contain_text("They have that cause already.")
    page.get_by_label("To this cause").fill(MARKUP)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Split").click()
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    assert memory.get("inc-1").cause == MARKUP


def test_a_reader_follows_an_old_wording_and_changes_nothing(embedded):
    investigate(embedded)
    embedded.causes.merge("shop", [TWIN], CAUSE)
    with console_client(embedded, role="reader") as web:
        page = web.get("/causes/cause", params={"scene": "shop", "name": TWIN}).text
        assert "4 incidents" in page
        assert "/causes/merge" not in page
        assert web.submit("/causes/merge", scene="shop", wording=CAUSE, into="x").status_code == 403
        assert web.submit("/causes/split", scene="shop", wording=TWIN).status_code == 403
    assert counts(embedded) == {CAUSE: 4}


def test_pages_of_a_cause_hold_each_incident_once_though_times_tie(embedded):
    cases = [
        {"id": f"c{at}", "text": f"slow {at}", "cause": CAUSE, "time": f"2026-01-0{at % 3 + 1}"}
        for at in range(25)
    ]
    embedded.import_cases(cases[:15], scene="shop", cold=True)
    embedded.import_cases(cases[15:], scene="shop")
    pages = [embedded.causes.profile("shop", CAUSE, limit=4, offset=at) for at in range(0, 28, 4)]
    listed = [each for page in pages for each in page.latest]
    assert sorted(each.id for each in listed) == sorted(case["id"] for case in cases)
    assert [each.time.day for each in listed] == [3] * 8 + [2] * 8 + [1] * 9
    assert pages[0].trend.counts == (9, 8, 8)

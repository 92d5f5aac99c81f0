"""The Facts screen: search, history, conflicts and review."""

from browsing import MARKUP, assert_accessible, console_client

SAID = "The orders pool holds 200 connections."
REPLIES = {
    "facts": {
        "kind": "fact",
        "subject": "orders pool",
        "predicate": "size",
        "value": "200",
        "confidence": 0.9,
        "quotes": [SAID],
    },
    "lessons": {"text": "Look at the pool before restarting", "quotes": ["Restart the pods"]},
}


def scripted(messages, schema):
    return {"items": [REPLIES[schema["title"]]] if schema["title"] in REPLIES else []}


def click(page, target):
    with page.expect_navigation():
        target.click()


def decide(page, words, verdict):
    click(page, page.locator("article", has_text=words).get_by_role("button", name=verdict))


def test_a_fact_is_found_and_its_conflict_is_settled(console, memory):
    subject = f"pump/../?# {MARKUP}"
    add = memory.facts.add
    add(subject, "pressure limit", 2, unit="MPa", valid_from="2024-01-01")
    add(subject, "pressure limit", 3, unit="MPa", valid_from="2024-02-01")
    add(subject, "pressure limit", 4, unit="MPa", valid_from="2024-03-01", source="vendor")
    memory.facts.add_document("Pump runbook", f"# Pressure\n\nVent at the pressure limit. {MARKUP}")
    page = console(memory)
    page.goto("/facts")
    page.get_by_label("Words").fill("pump pressure limit")
    page.get_by_label("Kind").select_option("fact")
    click(page, page.get_by_role("button", name="Search"))
    assert page.locator("article").count() == 1
    assert_accessible(page)
    click(page, page.locator("article a"))
    assert MARKUP in page.inner_text("h1")
    assert page.locator("tbody a").all_inner_texts() == ["4 MPa", "3 MPa", "2 MPa"]
    assert_accessible(page)

    click(page, page.get_by_role("link", name="Conflicts"))
    assert_accessible(page)
    click(page, page.get_by_role("link", name="4 MPa"))
    page.get_by_text("Retire…").click()
    click(page, page.get_by_role("button", name="Retire this version"))
    assert memory.facts.resolve(subject, "pressure limit").value == 3
    click(page, page.get_by_role("link", name="Conflicts"))
    assert "No open conflicts" in page.inner_text("main")

    page.goto("/facts?text=vent&kind=document")
    click(page, page.locator("article a"))
    assert MARKUP in page.inner_text("pre")


def test_proposals_are_reviewed_beside_their_sources_within_the_tokens_roles(console, place):
    memory = place.open(llm=scripted)
    episode = memory.start("Orders fail", scene="shop", id="inc-1")
    memory.task("t", episode=episode).add_turn("user", SAID)
    episode.attempt("Restart the pods", worked=False)
    episode.resolve("pool exhausted", action="Raise the pool size")
    memory.llm.run()
    memory.facts.add("fan", "speed", 900)
    held = memory.facts.add("fan", "speed", MARKUP, source="bot", trust="untrusted", review=True)
    hidden = memory.facts.add("payroll", "owner", "Zed", role="finance", review=True)
    memory.facts.add("payroll", "day", "Friday", role="finance")

    page = console(memory)
    page.goto("/facts/review")
    assert sorted(page.locator("blockquote").all_inner_texts()) == ["Restart the pods", SAID]
    assert "900" in page.locator("article", has_text="fan").inner_text()
    assert "payroll" not in page.content()
    assert_accessible(page)
    decide(page, "orders pool", "Approve")
    decide(page, "Look at the pool", "Approve")
    assert memory.llm.pending() == []
    assert memory.facts.history("orders pool", "size")[0].reviewed_by == "the curator"

    page.locator("[action$=approve] [name=fact]").evaluate("(at, id) => at.value = id", hidden.id)
    decide(page, "fan", "Approve")
    assert "There is no fact" in page.inner_text("main")
    page.goto("/facts/review")
    decide(page, "fan", "Reject")
    assert memory.facts.get(held.id).state == "rejected"
    assert memory.facts.pending() == [hidden]
    assert page.goto(f"/facts/version?id={hidden.id}").status == 404
    assert page.goto("/facts/history?subject=payroll&predicate=day").status == 404
    page.goto("/facts?text=payroll+day")
    assert "Friday" not in page.content()
    assert console(memory, "reader").goto("/facts/review").status == 403


def test_a_history_puts_no_value_forward_while_several_are_in_force(embedded):
    embedded.facts.add("pump", "limit", 2, valid_from="2024-01-01")
    history = "/facts/history?subject=pump&predicate=limit"
    with console_client(embedded, "reader") as web:
        assert "This version" in web.get(history).text
        rival = embedded.facts.add("pump", "limit", 9, source="vendor", valid_from="2024-02-01")
        assert "This version" not in web.get(history).text
        for address in (history, f"/facts/version?id={rival.id}"):
            assert "2 versions are in force" in web.get(address).text

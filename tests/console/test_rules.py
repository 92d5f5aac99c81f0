"""The Rules screen."""

import pytest
from browsing import MARKUP, assert_accessible, console_client
from playwright.sync_api import expect

from casegraph.reflection_rules.loading import RuleText
from casegraph.reflection_rules.yaml_files import to_yaml

DESCRIBED = to_yaml({"description": MARKUP})


def heavy(limit):
    return f"id: heavy\nwhen: conditions.load > {limit}\nsuggestion: Shed load.\n{DESCRIBED}"


def fail_at(memory, load, id=None):
    episode = memory.start("Pump pressure low", conditions={"load": load}, id=id)
    return {each.rule_id for each in episode.attempt("Open the bypass", worked=False)}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_rule_is_written_tried_applied_changed_and_rolled_back(memory, console):
    fail_at(memory, 0.95, id="busy/1?")
    fail_at(memory, 0.6)
    page = console(memory)
    main, text = page.get_by_role("main"), page.get_by_label("The rule, in YAML")

    def check_the_page():
        assert page.locator("main img, main script").count() == 0
        if memory.settings.graph_url is None:
            for scheme in ("dark", "light"):
                page.emulate_media(color_scheme=scheme)
                assert_accessible(page)

    page.goto("/rules")
    page.get_by_role("link", name="Write one").click()
    press(page, "Test")
    expect(main).to_contain_text("passed 2 examples")
    mistyped = "\n" + heavy("0.9 and sucess")
    text.fill(mistyped)
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_contain_text("Line 3, column 33")
    expect(page.locator("mark")).to_have_text("sucess")
    expect(text).to_have_value(mistyped)
    expect(text).to_have_js_property("selectionStart", mistyped.index("sucess"))
    check_the_page()

    text.fill(heavy(0.9))
    press(page, "Backtest")
    expect(main).to_contain_text("1 of 2")
    expect(page.get_by_role("link", name="busy/1?")).to_be_visible()
    assert memory.rules.current().version == 0
    press(page, "Run in shadow")
    expect(main).to_contain_text("heavy runs in shadow")
    assert not fail_at(memory, 0.95)
    press(page, "Make active")
    row = page.get_by_role("listitem").filter(has_text="heavy")
    expect(row).to_contain_text("1 of 1")
    expect(row).to_contain_text(MARKUP)
    assert fail_at(memory, 0.95) == {"heavy"}
    check_the_page()

    row.get_by_role("link").click()
    text.fill(heavy(0.5))
    memory.rules.apply(RuleText(heavy(0.8)))
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    expect(page.locator("ins").last).to_contain_text("load > 0.8")
    expect(text).to_have_value(heavy(0.5))
    assert not fail_at(memory, 0.6)
    press(page, "Run in shadow")
    press(page, "Replace heavy")
    expect(main).to_contain_text("Version 3")
    assert fail_at(memory, 0.6) == {"heavy"}

    page.goto("/rules/history")
    check_the_page()
    page.get_by_role("link", name="Roll back to set 2").click()
    expect(page.locator("del").last).to_contain_text("load > 0.5")
    expect(main).to_contain_text("The lessons of heavy, version 3, will be withdrawn.")
    check_the_page()
    press(page, "Roll back")
    expect(main).to_contain_text("The rules of set 2 are back in force")
    assert memory.rules.get("heavy").when == "conditions.load > 0.9"


def test_a_reader_sees_the_rules_and_can_change_none(embedded):
    embedded.rules.apply(RuleText(heavy(0.9)))
    with console_client(embedded, role="reader") as web:
        for path in ("/rules", "/rules/rule?id=heavy", "/rules/history"):
            main = web.get(path).raise_for_status().text.split("<main")[1].split("</main>")[0]
            assert ("heavy" in main, "<form" in main, "Roll back" in main) == (True, False, False)
        fields = {"id": "heavy", "based_on": 1, "to": 0, "state": "retired", "text": heavy(1)}
        for path in ("/rules/new", "/rules/rule", "/rules/state", "/rules/rollback"):
            assert web.submit(path, step="apply", **fields).status_code == 403
    assert embedded.rules.current().version == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rules there"),
        ("rules.yaml", "Line 1"),
        ("id: data_gap\nseverity: 1", "already a rule data_gap"),
        (heavy(1) + "examples: {fires: [{conditions: {load: 0}}]}", "must fire here"),
        ("id: [", "not valid YAML"),
    ],
    ids=["empty", "a path", "taken", "example", "cut short"],
)
def test_a_bad_new_rule_is_refused_and_nothing_is_applied(embedded, text, words):
    with console_client(embedded) as web:
        answer = web.submit("/rules/new", text=text, step="apply", based_on=0)
    assert (answer.status_code, words in answer.text) == (422, True)
    assert embedded.rules.current().version == 0


def test_a_long_history_is_paged_and_a_stale_rollback_is_refused(embedded):
    for limit in range(12):
        embedded.rules.apply(RuleText(heavy(limit)))
    with console_client(embedded) as web:
        assert "/rules/history?start=2" in web.get("/rules/history").text
        assert "Set 0" in web.get("/rules/history?start=2").text
        assert web.get("/rules/history?start=13").status_code == 404
        assert web.get("/rules/rollback?to=x").status_code == 422
        assert web.submit("/rules/rollback", to=1, based_on=11).status_code == 409
    assert embedded.rules.current().version == 12


def test_promoting_a_trial_is_refused_if_its_original_was_edited(embedded):
    embedded.rules.apply(RuleText(heavy(0.9)))
    embedded.rules.shadow(RuleText(heavy(0.5)))
    edited = embedded.rules.apply(RuleText(heavy(0.8)))
    with console_client(embedded) as web:
        page = web.submit("/rules/state", id="heavy.trial", state="active", based_on=edited.version)
    assert (page.status_code, "changed since this trial began" in page.text) == (409, True)
    assert embedded.rules.current() == edited


def test_a_python_rule_can_be_retired_and_brought_back(embedded):
    embedded.rules.register("always")(lambda facts: "Look again.")
    with console_client(embedded) as web:
        for based_on, state in enumerate(["retired", "active"]):
            assert "a Python rule" in web.get("/rules/rule?id=always").text
            web.submit("/rules/state", id="always", state=state, based_on=based_on)
            assert ("always" in fail_at(embedded, 1)) == (state == "active")

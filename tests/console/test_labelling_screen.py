"""The Label screen, worked by keyboard."""

from browsing import MARKUP, assert_accessible

ALIKE = {"disk/../?#": f"Disk is full on the node {MARKUP}", "dns": "Names do not resolve"}


def causes(memory):
    return {each.id: each.cause for each in memory.episodes().episodes}


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_groups_are_confirmed_skipped_and_undone_by_keyboard(console, memory):
    page = console(memory)
    page.goto("/label")
    assert "No episode is waiting" in page.inner_text("main")
    sizes = {"disk/../?#": 4, "dns": 2}
    memory.import_cases(
        {"id": f"{name}{n}", "text": ALIKE[name], "scene": "a/b c"}
        for name in sizes
        for n in range(sizes[name])
    )
    page.goto("/label")
    assert MARKUP in page.inner_text(".label-opening")
    assert_accessible(page)

    press(page, "s")
    assert "Names do not resolve" in page.inner_text(".label-opening")
    page.keyboard.press("c")
    press(page, "Enter")
    assert "Fill in the cause" in page.get_by_role("alert").inner_text()
    page.keyboard.press("c")
    page.keyboard.type("stale dns")
    press(page, "Enter")
    assert "Only those that you skipped" in page.inner_text("main")
    memory.episode("dns1").resolve("corrected since")
    press(page, "u")
    assert (causes(memory)["dns0"], causes(memory)["dns1"]) == (None, "corrected since")

    page.goto("/label")
    left_out = page.get_by_role("checkbox").last
    left_open = left_out.get_attribute("value")
    left_out.uncheck()
    page.keyboard.press("Tab")
    page.get_by_label("Another cause").fill("full disk")
    press(page, "Enter")
    assert list(causes(memory).values()).count("full disk") == 3
    assert causes(memory)[left_open] is None
    press(page, "1")
    press(page, "1")
    assert causes(memory)[left_open] == "full disk"
    assert causes(memory)["dns0"] == "corrected since"
    assert console(memory, "agent").goto("/label").status == 403

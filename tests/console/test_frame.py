"""What every screen shares."""

import re
from urllib.parse import quote

from browsing import MARKUP, assert_accessible, console_client, new_token, served_here

from casegraph.core.addresses import path_step


def test_a_link_from_another_site_survives_signing_in_and_then_needs_none(browser, embedded):
    token = new_token(embedded)
    with served_here(embedded) as url, browser.new_context() as context:
        page = context.new_page()
        wanted = f"{url}/upkeep/erasure?episode=a%2Fb+%23c"

        def follow_the_link():
            page.goto("data:text/html," + quote(f"<a href='{wanted}'>Open</a>"))
            page.get_by_role("link").click()

        follow_the_link()
        page.get_by_label("Token").fill("cg_wrong")
        page.keyboard.press("Enter")
        assert "unknown" in page.get_by_role("alert").inner_text()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert_accessible(page)
        page.get_by_label("Token").fill(f" {token} ")
        page.keyboard.press("Enter")
        assert page.get_by_label("Episode's id").input_value() == "a/b #c"
        assert page.evaluate("document.cookie") == ""

        follow_the_link()
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/login")
        assert page.goto(wanted).url.startswith(f"{url}/login?next=")


def test_the_keyboard_reaches_the_screens_and_nothing_breaks_the_policy(console, embedded):
    page = console(embedded)
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto("/upkeep/tokens")
    page.keyboard.type("/gu")
    assert page.get_by_label("Who it is for").input_value() == "gu"
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    assert "Go to Upkeep" in page.get_by_role("dialog").inner_text()
    assert not complaints
    assert_accessible(page)
    page.keyboard.press("Escape")
    page.keyboard.type("gu")
    page.wait_for_url("**/upkeep")
    page.keyboard.type("jjjk")
    assert page.locator(":focus").inner_text().startswith("compact")


def test_a_browser_keeps_every_id_in_its_address(console, embedded):
    page = console(embedded)
    for id in (".", "..", "a/../b", "a\\b?c#d %2e"):
        embedded.start(f"Pump low {len(id)}", id=id, scene="cooling")
        assert page.goto(f"/incidents/{path_step(id)}").ok
        assert f"Pump low {len(id)}" in page.locator("main").inner_text()


def test_stored_text_cannot_turn_the_words_beside_it_and_forms_still_name_it(embedded):
    id = "inc\u202e-1"
    embedded.start(f"Pump\x1b[2J\u2067low {MARKUP}", id=id, scene="cooling")
    with console_client(embedded) as web:
        html = web.submit("/upkeep/erasure/preview", episode=id).text
    assert f'name="episode" value="{id}"' in html
    assert "Pump\ufffd[2J\ufffdlow" in html
    assert "<img" not in html
    assert not re.search("[\u202e\u2067\x1b]", re.sub("<[^>]*>", "", html))


def test_a_browser_keeps_the_static_files_and_no_page(embedded):
    with console_client(embedded) as web:
        page = web.get("/upkeep")
        addresses = re.findall(r'"(/static/[^"]+)"', page.text)
        web.cookies.clear()
        assert page.headers["Cache-Control"] == "no-store"
        assert len(addresses) == 3
        for address in addresses:
            assert "immutable" in web.get(address).headers["Cache-Control"]
            assert web.get(address + "0").headers["Cache-Control"] == "no-store"


def test_a_notice_is_shown_once_and_only_the_console_can_write_one(embedded):
    with console_client(embedded) as web:
        assert "The job compact ran" in web.submit("/upkeep/jobs", job="compact").text
        assert "The job compact ran" not in web.get("/upkeep").text
        (name,) = web.cookies.keys()
        web.cookies.set(f"{name}_notice", f"{web.csrf}.Telephone")
        assert "Telephone" not in web.get("/upkeep").text

"""The Incident screen, and the same diagnosis on the command line."""

import random
import re
from datetime import UTC, datetime

import numpy as np
from browsing import MARKUP, assert_accessible, console_client
from playwright.sync_api import expect

from casegraph.api.alertmanager import record_alert
from casegraph.api.shop_incident import shop_incident
from casegraph.graph_model.signals import Signal, Suspect
from casegraph.pages.call_graph import call_graph
from casegraph.pages.diagnoses import short_id
from casegraph.pages.signal_plots import plot_of
from casegraph.telemetry.curves import Curve, Curves


def teach(memory):
    drift = {"cause": "sensor drift", "action": "Recalibrate", "conditions": {"load": 0.6}}
    clog = {"cause": "clogged strainer", "action": "Clean it", "conditions": {"load": 0.95}}
    cases = [{"id": f"past-{n}", **case} for n, case in enumerate([drift] * 2 + [clog] * 2)]
    memory.import_cases([{"text": "Pump pressure low", **case} for case in cases], scene="cooling")


def send(page, fold, button, **fields):
    form = page.locator(".incident-form", has=page.get_by_text(fold, exact=True))
    if form.get_attribute("open") is None:
        form.get_by_text(fold, exact=True).click()
    for name, value in fields.items():
        form.locator(f"[name={name}]").fill(value)
    with page.expect_navigation():
        form.get_by_role("button", name=button, exact=True).click()


def test_an_incident_is_worked_from_its_diagnosis_to_its_cause(console, memory):
    teach(memory)
    episode = memory.start("Pump pressure low", scene="cooling", conditions={"load": 0.61}, id="i")
    page = console(memory)
    page.goto("/incidents/i")
    assert "sensor drift" in page.inner_text("#likely-cause .answer-lead")
    assert page.locator("mark").all_inner_texts() == ["≠ 0.95"]
    assert_accessible(page)

    page.locator("#next-step").get_by_role("button", name="It did not work").click()
    expect(page.locator("#next-step .answer-lead")).to_contain_text("Clean it")
    assert "Recalibrate" in page.inner_text("#next-step dl")

    send(page, "Record a check", "Record", condition=MARKUP, value="[oops")
    assert "not valid JSON" in page.inner_text(".incident-form [role=alert]")
    assert page.get_by_label("Condition", exact=True).input_value() == MARKUP
    send(page, "Record a check", "Record", value="0.5")
    assert episode.get().decisions[-1].added_conditions == {MARKUP: 0.5}

    send(page, "Rule out a cause", "Rule it out", cause="clogged strainer", reason=MARKUP)
    assert "clogged strainer" not in page.inner_text("#likely-cause")
    page.locator("#step-3 summary").click()
    page.locator("#step-3").get_by_role("button", name="Retract this step").click()
    expect(page.locator("#likely-cause")).to_contain_text("clogged strainer")

    page.get_by_role("button", name="Confirm this cause").click()
    expect(page.locator("#confirmed-cause")).to_contain_text("clogged strainer")
    send(page, "Correct the cause or fix", "Save", cause=MARKUP, action="Flush", also="age\nheat")
    corrected = episode.get()
    assert (corrected.cause, corrected.action, corrected.also) == (MARKUP, "Flush", ("age", "heat"))
    assert page.locator("main img, main script").count() == 0
    page.emulate_media(color_scheme="dark")
    assert_accessible(page)
    send(page, "Reopen", "Reopen it")
    assert episode.get().status == "open"


def test_telemetry_is_drawn_and_only_a_web_runbook_is_a_link(console, embedded):
    shop = shop_incident()
    alerts = [
        {
            "status": "firing",
            "startsAt": shop["time"].isoformat(),
            "labels": {"alertname": f"Slow{number}", "service": "shop"},
            "annotations": {"runbook_url": address},
        }
        for number, address in enumerate(["https://example.com/slow", "javascript:alert(1)"])
    ]
    episode = record_alert(embedded, {"version": "4", "groupKey": "g", "alerts": alerts})
    episode.attach(series=shop["series"], topology=shop["topology"])
    page = console(embedded)
    page.goto(f"/incidents/{episode.id}")
    assert page.locator("#runbook li").count() == 2
    assert page.locator("#runbook a").all_inner_texts() == ["https://example.com/slow"]
    assert page.get_by_role("button", name="Confirm this cause").count() == 0

    page.get_by_text("Attach telemetry").click()
    page.get_by_label("Kind").select_option("logs")
    logs = {"name": "app.log", "mimeType": "text/plain", "buffer": shop["logs"].encode()}
    page.locator(".incident-form [type=file]").set_input_files(logs)
    page.locator(".incident-form").get_by_role("button", name="Attach").click()
    plots = page.locator("#suspects > ul > li").first.locator("figure")
    expect(plots).to_have_count(3)
    assert "cart warnings and errors logged" in plots.locator("figcaption").all_inner_texts()
    # The window runs from 40 minutes before the onset to 9 after it.
    assert plots.first.locator(".onset").get_attribute("x1") == "81.6%"
    assert page.text_content(".incident-calls .bad title") == "cart"
    assert_accessible(page)

    page.get_by_label("Cause", exact=True).fill("memory leak")
    page.get_by_role("button", name="Confirm the cause").click()
    expect(page.locator("#confirmed-cause")).to_contain_text("memory leak")


def test_a_runbook_keeps_its_structure_and_its_commands_exact(console, embedded):
    runbook = (
        "# Pump pressure low\n\n"
        "3. Run `flush --all` now,\n   then rm *.tmp *.log\n"
        f"4. {MARKUP} [x](javascript:alert(1))\n\n"
        "```\n# as root\npumpctl  reset\n```\n"
    )
    embedded.facts.add_document("pumps.md", runbook)
    embedded.start("Pump pressure low", id="i")
    page = console(embedded)
    page.goto("/incidents/i")
    shown = page.locator("#runbook")
    assert shown.locator("h3").all_inner_texts() == ["Pump pressure low"]
    assert shown.locator("ol[start='3'] p").all_inner_texts() == [
        "Run flush --all now,\nthen rm *.tmp *.log",
        f"{MARKUP} [x](javascript:alert(1))",
    ]
    assert shown.locator("pre").inner_text() == "# as root\npumpctl  reset\n"
    assert shown.locator("a, img, script").count() == 0
    assert_accessible(page)


def test_a_form_that_is_sent_twice_records_once(memory):
    episode = memory.start("Pump pressure low", id="i")
    forms = {
        "attempt": {"fix": "Restart", "worked": "no"},
        "check": {"condition": "leak", "nothing_found": "yes"},
        "rule-out": {"cause": "drift"},
        "confirm": {"cause": "wear"},
    }
    with console_client(memory) as web:
        for name, fields in forms.items():
            for _ in range(2):
                assert web.submit(f"/incident/{name}", id="i", nonce="1", **fields).is_success
        assert (len(episode.get().decisions), len(episode.get().confirmations)) == (4, 1)
        late = web.submit("/incident/attempt", id="i", nonce="2", **forms["attempt"])
    assert len(episode.get().decisions) == 5
    assert "Confirm them too" in late.text


def test_emptying_the_fix_clears_it_but_not_from_a_stale_page(console, memory):
    episode = memory.start("Pump pressure low", id="i")
    episode.resolve("wear", action="Restart", detail="Worn", component="pump")
    page = console(memory)
    page.goto("/incidents/i")
    episode.resolve("wear", action="Replace it", by="ada")
    send(page, "Correct the cause or fix", "Save", action="", component="")
    assert "Meanwhile ada" in page.inner_text("[role=alert]")
    assert episode.get().action == "Replace it"

    send(page, "Correct the cause or fix", "Save")
    saved = episode.get()
    assert (saved.action, saved.component, saved.detail) == (None, None, "Worn")


def test_each_role_has_only_its_own_forms_and_facts(embedded):
    teach(embedded)
    embedded.start("Pump pressure low", scene="cooling", id="i")
    embedded.facts.add("pump pressure", "override code", "4711", scene="cooling", role="ops")
    embedded.facts.add("pump pressure", "limit", "3 MPa", scene="cooling")
    forms = {}
    for role in ("reader", "agent"):
        with console_client(embedded, role=role) as web:
            page = web.get("/incidents/i").text
            forms[role] = set(re.findall(r'action="/incident/(.*?)"', page))
            assert ("3 MPa" in page, "override code" in page) == (True, False)
            assert web.submit("/incident/confirm", id="i", cause="x", nonce="1").status_code == 403
    assert forms == {
        "reader": set(),
        "agent": {"check", "attempt", "attach", "rule-out", "propose"},
    }


def test_a_long_trajectory_shows_its_latest_steps_and_a_merged_one_leads_on(embedded):
    episode = embedded.start(conditions={"load": 1}, id="i")
    for number in range(30):
        episode.check("load", number)
    embedded.start("The same again", id="twin")
    episode.merge("twin")
    with console_client(embedded) as web:
        latest, whole = web.get("/incidents/twin").text, web.get("/incidents/i?steps=all").text
    assert "twin was merged into this incident" in latest
    assert ('id="step-1"' in latest, 'id="step-30"' in latest) == (False, True)
    assert 'id="step-1"' in whole


def test_only_a_post_restores_a_cold_incident_for_browser(place):
    memory = place.open()
    memory.import_cases([{"id": "old", "text": "Pump pressure low", "cause": "drift"}], cold=True)
    with console_client(memory) as web:
        for _ in range(2):
            cold = web.get("/incidents/old").text
            assert ("in cold storage" in cold, "Open in Neo4j Browser" in cold) == (True, False)
        hot = web.submit("/incident/restore", id="old").text
    assert "in cold storage" not in hot
    assert ("Open in Neo4j Browser" in hot) == (memory.settings.graph_kind == "Neo4j")


def test_pending_and_show_give_the_diagnosis(new_place):
    place = new_place()
    memory = place.open(embedder="none")
    teach(memory)
    memory.start("Pump pressure low", scene="cooling", conditions={"load": 0.61}, id="i")
    (listed,) = place.json("pending")[0]["episodes"]
    assert listed.pop("diagnosis")["causes"][0]["cause"] == "sensor drift"
    assert listed == memory.get("i").model_dump(mode="json")
    assert "Recalibrate" in place.run("pending").stdout
    assert "Next: Recalibrate" in place.run("show", "i").stdout
    assert "Likely cause" in place.run("show", "i", "--html").stdout


def test_cited_ids_with_one_prefix_can_be_told_apart():
    ids = ["past-1", "appliances-past-17", "appliances-past-18"]
    assert list(map(short_id, ids)) == ["past-1", "applia…ast-17", "applia…ast-18"]


def test_a_call_graph_keeps_its_suspect_and_no_nodes_overlap():
    draw = random.Random(0)
    for size in range(2, 40):
        calls = [(f"c{draw.randrange(size)}", f"c{draw.randrange(size)}") for _ in range(2 * size)]
        graph = call_graph([*calls, ("c0", "c1")], [Suspect(component="c1", probability=0.9)])
        assert "c1" in {node.name for node in graph.nodes}
        assert len({(node.x, node.y) for node in graph.nodes}) == len(graph.nodes)
        assert all(0 < node.x < graph.width and node.y < graph.height for node in graph.nodes)


def test_thinning_a_plot_loses_no_spike():
    draw = np.random.default_rng(0)
    for size in (3, 200, 50_000):
        values = draw.random(size)
        values[draw.integers(1, size)] = 50
        values[0] = np.nan
        plot = plot_of(
            Curve("m", np.arange(size) * 10**6, values), datetime(2026, 1, 1, tzinfo=UTC)
        )
        heights = [float(point.split(",")[1]) for point in plot.points.split()]
        assert (min(heights), max(heights), plot.onset) == (0, 100, None)
        assert len(heights) <= 300


def test_a_signal_in_traces_is_plotted_as_its_services_spans(embedded):
    rows = [
        f"2026-03-02T08:{minute:02}:00Z,t{minute},s{minute},,cart,get,{1000 * (1 + minute // 30)}"
        for minute in range(60)
    ]
    header = "time,trace_id,span_id,parent_id,service,operation,duration_us"
    episode = embedded.start(traces="\n".join([header, *rows]), time="2026-03-02T08:30:00Z")
    signal = Signal(source="traces", component="cart", name="get", text="slow", strength=3)
    curve = Curves(embedded.window(episode.id)).behind(signal)
    assert curve.values.tolist() == [1] * 30 + [2] * 30

"""Draws the pictures in docs/images from synthetic incidents. Needs Chromium, Java and Maven.

python scripts/screenshots.py [console] [trajectory] [browser]
"""

import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from casegraph import Memory
from casegraph.api.browser import browser_link
from casegraph.api.demo_history import fill
from casegraph.api.trajectory_page import to_html
from casegraph.cypher.kit import style
from casegraph.local_neo4j import LocalNeo4j
from casegraph.pages.filters import link
from casegraph.settings import load_settings

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
LOOPBACK = "127.0.0.1"
PAGE_WIDTH = 1200
DECISION_COLOUR = "#2563EB"
"""As in style.grass, so a node of this colour shows that the style has taken."""


@contextmanager
def offline_page(chromium, width=PAGE_WIDTH):
    """A tab that reaches only loopback. Neo4j Browser would call font and analytics hosts."""
    with sync_playwright() as playwright:
        rules = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[rules, "--no-proxy-server"]
        )
        page = browser.new_page(viewport={"width": width, "height": 800}, service_workers="block")
        page.route(lambda url: urlsplit(url).hostname != LOOPBACK, lambda route: route.abort())
        yield page
        browser.close()


def open_in_browser(page, address, password):
    """Does what an engineer would: follows the link, logs in, runs it, and pastes the style."""
    page.goto(address)
    page.get_by_test_id("password").fill(password)
    page.get_by_test_id("connect").click()
    page.get_by_test_id("password").wait_for(state="detached")
    page.get_by_test_id("editor-Run").click()
    page.locator("g.node").first.wait_for()
    page.locator("#monaco-main-editor").click()
    page.keyboard.insert_text(":style " + " ".join(style().split()))
    page.keyboard.press("Control+Enter")
    page.locator(f'g.node circle[fill="{DECISION_COLOUR}"]').first.wait_for()


def record_incident(memory):
    def at(minute):
        return f"2026-05-21T08:{minute}:00Z"

    def source(kind, id, relevance, summary):
        return {"source_type": kind, "source_id": id, "relevance": relevance, "summary": summary}

    conditions = {
        "load": 0.65,
        "ambient_c": 31,
        "vibration_mm_s": 1.8,
        "alerts": ["P-7 low pressure"],
    }
    episode = memory.start(
        "Pump P-7 pressure is low", id="inc-1", scene="cooling", conditions=conditions, time=at(22)
    )
    episode.propose("cavitation", by="agent")
    trend = source("metric", "PT-7", 0.9, "down 30% in an hour")
    switch = episode.decide(
        "Switch to the backup pump", expected=3.4, evidence=[trend], time=at(25)
    )
    switch.observe("pressure", 2.4, unit="bar", success=False, time=at(29))
    flow = source("metric", "FT-7", 0.8, "flow is normal")
    log = source("log", "CMMS", 0.7, "calibration is overdue")
    check = episode.decide(
        "Read the local gauge", decision_type="check", evidence=[flow, log], time=at(31)
    )
    check.observe("gauge", 3.4, unit="bar", time=at(36))
    steps = source("runbook", "RB-12", 0.9, "zero and span")
    fix = episode.decide(
        "Recalibrate transmitter PT-7", expected=3.4, evidence=[steps], time=at(40)
    )
    fix.observe("pressure", 3.4, unit="bar", success=True, time=at(52))
    episode.resolve("sensor drift", action="Recalibrate transmitter PT-7", by="lee", time=at(55))
    return episode.get()


def scratch_memory(home, **servers):
    return Memory(
        settings=load_settings().scratch(home), tenant="default", embedder="none", **servers
    )


def save_down_to(page, selector, name):
    last = page.locator(selector).bounding_box()
    clip = {"x": 0, "y": 0, "width": PAGE_WIDTH, "height": last["y"] + last["height"] + 24}
    page.screenshot(path=IMAGES / name, clip=clip, full_page=True)


def console(home, chromium):
    """The demo's newest incident, which is an alert with telemetry."""
    sys.path.append(str(ROOT / "tests"))
    from browsing import new_token, served_here, sign_in

    with scratch_memory(home) as memory:
        fill(memory)
        (alert,) = memory.episodes(status="open", limit=1).episodes
        with served_here(memory) as url, offline_page(chromium) as page:
            sign_in(page, url, new_token(memory))
            page.goto(url + link("/incidents", alert.id))
            save_down_to(page, "#suspects", "console.png")


def trajectory(home, chromium):
    with scratch_memory(home) as memory, offline_page(chromium) as page:
        page.set_content(to_html(record_incident(memory)))
        save_down_to(page, "figure", "trajectory.png")


def browser(home, chromium):
    server = LocalNeo4j(home / "neo4j")
    try:
        running = server.up(bolt_port=0, http_port=0)
        login = dict(
            graph_user=running.user, graph_password=running.password, graph_database="neo4j"
        )
        with scratch_memory(home, graph_url=running.url, **login) as memory:
            address = browser_link(memory, record_incident(memory).id)
        with offline_page(chromium, width=1560) as page:
            open_in_browser(page, address, running.password)
            frame = page.get_by_test_id("frame").filter(has=page.locator("g.node"))
            frame.get_by_title("Fullscreen").click()
            page.wait_for_timeout(2000)
            page.get_by_label("zoom-to-fit").click()
            # The fit ignores the legend, so drag the graph out from under it.
            page.mouse.move(260, 720)
            page.mouse.down()
            page.mouse.move(100, 720, steps=4)
            page.mouse.up()
            page.wait_for_timeout(1000)
            page.screenshot(path=IMAGES / "browser.png")
    finally:
        server.down()


if __name__ == "__main__":
    pictures = {"console": console, "trajectory": trajectory, "browser": browser}
    program = shutil.which("chromium") or sys.exit("Put `chromium` on PATH.")
    for name in sys.argv[1:] or pictures:
        with TemporaryDirectory() as folder:
            pictures[name](Path(folder), program)

"""The console in a real browser, served by a real server."""

import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest
from servers import find_program

LOOPBACK = "127.0.0.1"
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 800}
MARKUP = """"'></title></svg></textarea><img src=x><script>document.title=1</script>&amp;{{7*7}}"""


@contextmanager
def offline_browser():
    """A Chromium that can reach only loopback."""
    from playwright.sync_api import sync_playwright

    program = find_program("Chromium", "chromium", "CASEGRAPH_TEST_CHROMIUM")
    rules = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=[rules, "--no-proxy-server"]
        )
        yield browser
        browser.close()


@contextmanager
def served_here(memory):
    """Serves the memory from a thread of this process, and gives the address."""
    import uvicorn

    from casegraph.api.http.app import create_app

    listener = socket.create_server((LOOPBACK, 0))
    server = uvicorn.Server(uvicorn.Config(create_app(memory), log_level="warning"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def signed_in(browser, memory, role="curator", **options):
    """A tab on the memory's console. `options` are those of Playwright's `new_context`."""
    from casegraph.api.tokens import Tokens

    token = Tokens(memory.parts.store).add(memory.tenant, role, f"the {role}")
    with (
        served_here(memory) as url,
        browser.new_context(base_url=url, **{"viewport": DESKTOP, **options}) as context,
    ):
        context.set_extra_http_headers({"Authorization": f"Bearer {token}"})
        yield context.new_page()


def assert_accessible(page):
    """axe finds nothing serious, and a phone needs no sideways scrolling."""
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    assert not serious, [(each["id"], each["nodes"][0]["html"]) for each in serious]
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(DESKTOP)


@pytest.fixture(scope="module")
def browser():
    with offline_browser() as browser:
        yield browser


@pytest.fixture
def console(browser):
    """`console(memory, role="curator")` gives a tab that is signed in."""
    with ExitStack() as stack:
        yield lambda *given, **options: stack.enter_context(signed_in(browser, *given, **options))

"""The console in a real browser, served by a real server."""

import re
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


def new_token(memory, role="curator"):
    from casegraph.api.tokens import Tokens

    return Tokens(memory.parts.store).add(memory.tenant, role, f"the {role}")


def sign_in(page, url, token):
    """Gives the tab's browser a session, without showing a page."""
    answer = page.request.post(f"{url}/login", form={"token": token}, max_redirects=0)
    assert answer.status == 303


@contextmanager
def signed_in(browser, memory, role="curator", **options):
    """A tab on the memory's console. `options` are those of Playwright's `new_context`."""
    with (
        served_here(memory) as url,
        browser.new_context(base_url=url, **{"viewport": DESKTOP, **options}) as context,
    ):
        page = context.new_page()
        sign_in(page, url, new_token(memory, role))
        yield page


@contextmanager
def console_client(memory, role="curator", token=None):
    """A client that is signed in, with no browser. `submit(path, **fields)` sends a form."""
    from fastapi.testclient import TestClient

    from casegraph.api.http.app import create_app

    with TestClient(create_app(memory), base_url=f"http://{LOOPBACK}") as web:
        form = {"token": token or new_token(memory, role), "next": "/upkeep/tokens"}
        web.csrf = re.search(r'name="csrf" value="(\w+)"', web.post("/login", data=form).text)[1]
        web.submit = lambda path, /, files=None, **fields: web.post(
            path, data={"csrf": web.csrf, **fields}, files=files
        )
        yield web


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

"""The Upkeep screen."""

import re
import socket

from browsing import LOOPBACK, MARKUP, assert_accessible, console_client
from playwright.sync_api import expect
from redis_servers import Redis
from sql_servers import running

from casegraph.api.credentials import key_of
from casegraph.api.tokens import Tokens


def assert_accessible_in_both_schemes(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert_accessible(page)


def test_a_curator_runs_a_job_hands_out_a_token_and_erases_an_owner(console, memory):
    cases = [
        {"id": f"inc-{n}", "text": f"Pump low {n} {MARKUP}", "owner": "ada" if n else "lee"}
        for n in range(13)
    ]
    old = {"scene": MARKUP, "cause": "wear", "time": "2020-01-01T00:00:00Z"}
    memory.import_cases([case | old for case in cases])
    memory.facts.add("ada", "prefers", "tea", owner="ada")
    memory.facts.add("pump", "maker", "Acme")
    page = console(memory)
    main = page.locator("main")

    page.goto("/upkeep")
    expect(main).to_contain_text("13 episodes hot")
    page.get_by_role("listitem").filter(has_text="rebalance").get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("13 archived")
    expect(main).to_contain_text("13 cold")
    expect(main).to_contain_text(MARKUP)
    assert_accessible_in_both_schemes(page)
    page.get_by_role("link", name="Try each store").click()
    expect(page.get_by_role("listitem").filter(has_text="graph")).to_contain_text("works")
    assert str(memory.settings.home) not in main.inner_text()

    tokens = Tokens(memory.parts.store)
    page.get_by_role("link", name="Tokens").click()
    page.get_by_label("Who it is for").fill(MARKUP)
    page.get_by_label("Role").select_option("agent")
    page.get_by_role("button", name="Add").click()
    token = page.locator("pre").inner_text()
    grant = tokens.grant_of(token)
    assert (grant.tenant, grant.role, grant.name) == (memory.tenant, "agent", MARKUP)
    assert_accessible_in_both_schemes(page)
    assert token not in page.goto("/upkeep/tokens").text()
    row = page.get_by_role("listitem").filter(has_text=grant.id)
    row.get_by_text("Revoke…").click()
    row.get_by_role("button", name="Revoke it").click()
    expect(page.get_by_role("status")).to_contain_text("revoked")
    assert tokens.grant_of(token) is None

    page.get_by_role("link", name="Erasure").click()
    page.get_by_label("Owner").fill("adda")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'ada'")
    assert_accessible_in_both_schemes(page)
    page.get_by_label("Owner").fill("ada")
    page.keyboard.press("Enter")
    expect(main).to_contain_text("12 episodes and 1 fact will go")
    expect(main).to_contain_text("and 2 more")
    assert_accessible_in_both_schemes(page)
    assert len(list(memory.export())) == 13
    page.get_by_role("button", name="Erase for good").click(timeout=60_000)
    expect(main).to_contain_text("Erased 12 episodes and 1 fact.")
    assert_accessible_in_both_schemes(page)
    assert [case["id"] for case in memory.export()] == ["inc-0"]


def test_the_whole_tenant_goes_only_once_its_name_is_typed(embedded):
    embedded.start("Pump low", scene="cooling")
    with console_client(embedded) as web:
        refusal = web.submit("/upkeep/erasure", all="yes", tenant="another")
        assert (refusal.status_code, "1 episode and 0 facts" in refusal.text) == (422, True)
        assert web.submit("/upkeep/erasure", episode=" ").status_code == 422
        assert len(list(embedded.export())) == 1
        assert "Erased 1" in web.submit("/upkeep/erasure", all="yes", tenant=embedded.tenant).text
    assert not list(embedded.export())


def test_an_interrupted_erasure_is_listed_and_can_be_finished(new_place):
    with running(Redis) as redis:
        memory = new_place(working_url=redis.url).open(breaker_failures=1)
        memory.task("task-1", episode=memory.start("Pump low", id="inc-1"))
        with console_client(memory) as web:
            redis.kill()
            assert "partly done" in web.submit("/upkeep/erasure", episode="inc-1").text
            assert "unfinished" in web.get("/upkeep/erasure").text
            redis.start()
            assert "Finished 1 erasure" in web.submit("/upkeep/erasure/resume").text


def test_a_new_token_holds_no_more_than_its_makers(embedded):
    tokens = Tokens(embedded.parts.store)
    own = tokens.add(embedded.tenant, "curator", fact_roles=("engineer",))
    form = {"name": "night shift", "role": "reader", "tenant": "other"}
    with console_client(embedded, token=own) as web:
        refusal = web.submit("/upkeep/tokens", fact_role="payroll", **form)
        assert (refusal.status_code, 'value="night shift"' in refusal.text) == (403, True)
        made = web.submit("/upkeep/tokens", fact_role="engineer", **form)
    grant = tokens.grant_of(re.search(r"cg_[\w-]+", made.text)[0])
    assert (grant.tenant, grant.fact_roles) == (embedded.tenant, ("engineer",))
    assert len(tokens.all()) == 2


def test_a_token_ends_with_the_token_that_added_it(embedded):
    tokens = Tokens(embedded.parts.store)
    chain = [tokens.add(embedded.tenant, "curator", "leaked")]
    tokens.add(embedded.tenant, "agent", "alone")
    for name in ("child", "grandchild"):
        with console_client(embedded, token=chain[-1]) as web:
            made = web.submit("/upkeep/tokens", name=name, role="curator")
        chain.append(re.search(r"cg_[\w-]+", made.text)[0])
    assert "The tokens that it added end too" in made.text
    leaked = tokens.grant_of(chain[0])
    # As if it were added while the revocation ran, which therefore did not see it.
    unseen = tokens.add(embedded.tenant, "curator", maker=leaked)
    notes = embedded.parts.store.notes("\x1ftokens", key_of(unseen))
    assert len(tokens.revoke(leaked.id)) == 3
    embedded.parts.store.put_note("\x1ftokens", key_of(unseen), notes[key_of(unseen)])
    assert [tokens.grant_of(each) for each in (*chain, unseen)] == [None] * 4
    assert [grant.name for grant in tokens.all()] == ["alone"]


def test_a_reader_sees_the_tenants_routes_without_their_secrets_and_no_controls(new_place):
    place = new_place()
    receiver = socket.create_server((LOOPBACK, 0))
    url = f"json://{LOOPBACK}:{receiver.getsockname()[1]}/hush"
    routes = [
        {"name": "on-call", "url": url, "tenant": place.open().tenant},
        {"name": "theirs", "url": url, "tenant": "other"},
    ]
    memory = place.open(notify=routes, console_url=f"http://{LOOPBACK}")
    with receiver, console_client(memory, "reader") as web:
        html = web.get("/upkeep").text
    assert "on-call" in html
    assert not re.search("theirs|hush|Run now|/upkeep/tokens", html)

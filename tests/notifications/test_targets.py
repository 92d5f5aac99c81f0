"""What reaches Slack, Teams, a mailbox and a webhook, and what never leaves."""

import json
import logging
import random
import re
import subprocess
import sys
from html import unescape

import pytest
from markdown_it import MarkdownIt
from receivers import SECRET, Mailbox, Webhook

from casegraph.errors import InvalidInputError, MissingExtraError
from casegraph.notifications.inert import inert
from casegraph.notifications.messages import about_a_test, about_incident
from casegraph.notifications.news import news_of
from casegraph.notifications.target import Target
from casegraph.settings import load_settings

CONSOLE = "http://127.0.0.1:8377"
PAGE = f"{CONSOLE}/incidents/inc_1"
HOSTILE = "<!here> @all <at>Al</at> [a](//x.test) *b* www.x.test &lt;b\r\nBcc: e@x.test"
LIVE = re.compile(r"[<>@*`\[\]]|&lt;|x\.test|//")
TO_TWO = "from=c@shop.test&to=a@shop.test,b@shop.test"
TEST = about_a_test("chat", CONSOLE)


def target(url=None, **more):
    settings = load_settings(notify=[{"name": "chat", "url": url, **more}], console_url=CONSOLE)
    return Target(settings.notify[0], settings)


@pytest.fixture
def hostile(embedded):
    """A message in which every stored text tries to ping, to format and to link."""
    scene = "<!here> @all x.test"
    past = {"text": HOSTILE, "scene": scene, "cause": " ".join(HOSTILE.split()), "action": HOSTILE}
    embedded.import_cases([{**past, "id": f"past-{number}"} for number in range(3)])
    episode = embedded.start(HOSTILE, scene=scene, id="inc_1").get()
    message = about_incident("opened", news_of(episode, embedded.parts.diagnoser), CONSOLE)
    assert [line.count("!here") for line in message.lines] == [1, 1, 3]
    return message


def assert_inert(*texts):
    for text in texts:
        assert "!here" in text
        assert not LIVE.search(text.replace(PAGE, ""))


def test_a_webhook_gets_no_markup(hostile, webhook):
    assert target(webhook.url).send(hostile) is None
    (body,) = webhook.received
    assert_inert(body["title"], body["message"])
    assert body["message"].endswith(PAGE)


def test_slack_gets_no_mention_markup_or_link_but_ours(hostile, webhook, monkeypatch):
    from apprise.plugins.slack import NotifySlack

    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{webhook.address}")
    assert target(f"slack://T000/B000/{SECRET}").send(hostile) is None
    (body,) = webhook.received
    (attachment,) = body["attachments"]
    assert_inert(unescape(attachment["title"]), unescape(attachment["text"]))
    assert body["mrkdwn"] is False
    assert re.findall(r"https?://[^\"]+", json.dumps(body)) == [PAGE]


def test_teams_gets_no_mention_markup_or_link_but_ours(hostile, run_receiver, monkeypatch):
    making = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out tls.pem -subj /CN=t"
    for_loopback = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*making.split(), *for_loopback], check=True, capture_output=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "tls.pem")
    teams = run_receiver(Webhook(("tls.pem", "key.pem")))
    assert target(f"workflows://{teams.address}/abc123/{SECRET}").send(hostile) is None

    card = teams.received[0]["attachments"][0]["content"]
    title, body = (block["text"] for block in card["body"])
    assert "entities" not in card["msteams"]
    assert_inert(title, body.rpartition("\n")[0])
    tags = re.findall(r"<(\w[^>]*)>", MarkdownIt().render(body))
    assert set(tags) == {"p", f'a href="{PAGE}"'}


def test_mail_gets_no_header_recipient_or_markup(hostile, run_receiver):
    mailbox = run_receiver(Mailbox())
    assert target(mailbox.url).send(hostile) is None
    (mail,) = mailbox.received
    assert mailbox.recipients == ["oncall@shop.test"]
    assert mail["Bcc"] is None
    assert mail.get_content_type() == "text/plain"
    assert_inert(mail["Subject"], mail.get_content())
    assert PAGE in mail.get_content()


def test_no_mixture_of_signs_is_markup_or_a_link():
    signs = [*"<>@*_`~\\[]()|&#;:/.!{} \n\u200b\u202e\u3002", "amp", "http", "www", "com", "1"]
    chance = random.Random(19)
    markdown = MarkdownIt().enable("strikethrough")
    for _ in range(3000):
        line = inert("".join(chance.choices(signs, k=chance.randint(1, 12))))
        assert unescape(markdown.renderInline(line)) == line
        assert not re.search(r"[<>@\n\u200b\u202e]|//|:/|\w[.\u3002][a-z]|\d\.\d+\.\d|{{", line)


def test_ordinary_text_stays_as_it_is():
    text = "db_pool rose 14.5 times at 08:22 (cart/memory leak): 5xx & 4xx, ticket #12. Größe 磁盘"
    assert inert(text) == text


@pytest.mark.parametrize("status", [200, 403, 307, None])
def test_the_url_reaches_no_log_or_error(webhook, caplog, status):
    def answer(body):
        return status or 1 / 0  # The receiver hangs up.

    webhook.answer = answer
    with caplog.at_level(logging.NOTSET + 1):
        error = target(webhook.url).send(TEST)
    assert (error is None) == (status == 200)
    assert str(status or "connection failed") in (error or "200")
    assert webhook.tries == 1, "A redirection is not followed."
    assert SECRET not in f"{caplog.text} {error}"


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ({"url": f"nosuch://{SECRET}"}, "cannot use the URL of the route 'chat'"),
        ({"url": SECRET}, "cannot use the URL"),
        ({"url": f"mailto://u:{SECRET}@127.0.0.1?{TO_TWO}"}, "names 2 recipients"),
        ({"url_file": SECRET}, "cannot be read"),
        ({"url": SECRET, "url_file": "file"}, "table 1: give exactly one"),
        ({"url": [SECRET]}, "table 1, url"),
        ({"url": SECRET, "scene": "shop"}, "Did you mean 'scenes'"),
    ],
)
def test_a_bad_route_is_named_without_its_url(only_loopback, caplog, table, said):
    with caplog.at_level(logging.NOTSET + 1), pytest.raises(InvalidInputError, match=said) as error:
        target(**table)
    assert SECRET not in f"{caplog.text} {error.value}"


def test_settings_that_cannot_work_are_refused(webhook):
    table = {"name": "chat", "url": webhook.url}
    with pytest.raises(InvalidInputError, match="named 'chat'"):
        load_settings(notify=[table, table])
    with pytest.raises(InvalidInputError, match="console_url"):
        load_settings(console_url="javascript:alert(1)")
    with pytest.raises(InvalidInputError, match="under a path"):
        load_settings(console_url=f"{CONSOLE}/casegraph/")
    assert load_settings(console_url=f"{CONSOLE}/").console_url == CONSOLE
    settings = load_settings(notify=[table])
    with pytest.raises(InvalidInputError, match="Set console_url"):
        Target(settings.notify[0], settings)
    assert settings.scratch("elsewhere").notify == ()
    assert SECRET not in repr(settings)


def test_a_missing_apprise_is_named(webhook, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(MissingExtraError, match="'notify' extra"):
        target(webhook.url)


def test_a_new_url_in_the_file_is_used_at_once(webhook, run_receiver, tmp_path):
    newer, file = run_receiver(Webhook()), tmp_path / "url"
    file.write_text(webhook.url)
    chat = target(url_file=file)
    file.write_text(f"{newer.url}\n")
    assert chat.send(TEST) is None
    assert (webhook.titles, newer.titles) == ([], [TEST.title])


def test_the_commands_try_each_route_and_show_what_waits(new_place, webhook, run_receiver):
    dead, place = run_receiver(Webhook()), new_place(tenant="default", embedder="none")
    dead.answer = lambda body: 500
    tables = [{"name": "dead", "url": dead.url}, {"name": "chat", "url": webhook.url}]
    settings = {"notify": json.dumps(tables), "console_url": CONSOLE}
    memory = place.open(notify=tables)
    memory.parts.outboxes.subscribe(memory.settings.notify[0], memory.parts.clock())
    memory.start("errors", id="inc-1")

    tried = place.run("notify", "test", code=1, **settings).stdout
    assert tried.splitlines() == [
        "dead (JSON): FAILED. The service answered with HTTP status 500.",
        "chat (JSON): sent",
    ]
    assert webhook.titles == [TEST.title]
    shown = place.run("notify", "status", **settings).stdout
    assert re.search(r"dead +opened +inc-1 +waiting", shown)
    assert "Nothing is queued for chat" in shown

"""Secrets are assembled at run time, so that no scanner finds one in this file."""

import base64
import json
import os
import pty
import random
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from serving import client, ok, served

from casegraph.api.tokens import Tokens
from casegraph.core.secrets import is_secret_name, scrub, scrub_fields, scrub_named
from casegraph.core.secrets.forms import FORMS
from casegraph.errors import InvalidInputError
from casegraph.graph_model import inputs

RANDOM = "q7Zk" + "P2vX" * 9
WEAK = "hunter" + "2"
BASIC = base64.b64encode(f"alice:{WEAK}".encode()).decode()
BEGIN, END = (f"-----{edge} RSA PRIVATE " + "KEY-----" for edge in ("BEGIN", "END"))
JWT = ".".join(["ey" + "JhbGciOiJIUzI1NiJ9", "ey" + "JzdWIiOiIxIn0", RANDOM])

# Each text holds its secret at the %s.
SECRETS = [
    ("Authorization: Bearer %s was refused", RANDOM),
    ("curl -H 'authorization: bearer %s' host", "abc123"),
    ('{"Authorization": "Basic %s"}', BASIC),
    ("Authorization: %s", RANDOM),
    ("sent Bearer %s twice", RANDOM),
    ("令牌Bearer %s过期", RANDOM),
    ("sent Basic %s twice", BASIC),
    ("postgres://app:%s@db.example:5432/x?mail=a@b.example", WEAK),
    ("redis://:%s@cache", "p@ssw#rd"),
    ("redis://:%s@cache/0", "pa/ss"),
    ("amqp://app:%s@queue", "123456"),
    ("https://x-access-token:%s@git.example/repo", RANDOM),
    ("key %s loaded", f"{BEGIN}\n{RANDOM}\nAb==\n{END}"),
    ('{"pem": "%s\\n"}', f"{BEGIN}\\n{RANDOM}\\n{END}"),
    ("%s\nand then the pump stopped", f"{BEGIN}\n{RANDOM}\n{RANDOM}"),
    ("%s...", f"{BEGIN}\\nProc-Type: 4,ENCRYPTED\\nDEK-Info: AES-128-CBC,0A\\n\\n{RANDOM}\\nq7Z"),
    ("cookie %s rejected", JWT),
    ("user %s denied", "AK" + "IA" + "Q7ZK" * 4),
    ("push with %s failed", "gh" + "p_" + RANDOM),
    ("push with %s failed", "github" + "_pat_" + RANDOM),
    ("bot %s", "xo" + "xb-1234-" + RANDOM),
    ("model call (%s)", "sk" + "-proj-" + RANDOM),
    ("password=%s", "swordfish"),
    ("PGPASSWORD=%s psql", "a&b;c"),
    ("GET /login?user=a&password=%s&next=1", WEAK),
    ("Server=db;Pwd=%s;Database=x", WEAK),
    ("connect(password=%s)", WEAK),
    ("Password: %s", WEAK),
    ("db_password: %s\nport: 1", "swordfish"),
    ("aws_secret_access_key = %s", RANDOM),
    ("mysql --password %s -h db", WEAK),
    ('{"api_key": "%s", "load": 0.6}', 'two \\" words'),
    ('{\\"clientSecret\\": \\"%s\\", \\"a\\": 1}', "two words"),
    ("{'password': '%s'}", "two words"),
    ('{"password": "%s', "cut sho"),
    ("GITHUB_TOKEN=%s", RANDOM),
    ("secret: password: %s", WEAK),
]

PROSE = [
    "",
    "the bearer of bad news",
    "bearer token expired",
    "Bearer authentication failed.",
    "Authorization: Bearer token missing",
    "Authorization: denied by policy",
    "basic troubleshooting, Basic Windows10 install, basic input/output",
    "password reset failed",
    "Password: forgotten",
    "BIOS password: unknown, owner will call",
    "Password: glömt. Password: n/a. Password: 忘记了",
    "Password:\n2024 model",
    "Access denied (using password: YES)",
    "password=${DB_PASSWORD} api_key: missing secret=*** PWD=/srv/app",
    '{"password": "", "secret": null, "token_count": 12345678, "password_policy": "strict"}',
    "Unexpected token: '}' and token: END_OF_FILE, max_tokens=4096",
    "http://host:8080/users/a@b.example and ssh://git@host:22/repo and http://[::1]:80/a@b",
    "docker://app:1.2@sha256:0a1b",
    "disk-pressure-on-node-pool-number-seven, sk-learn-pipeline-stage-two-failed",
    f"the file must start with {BEGIN} and does not",
    f"-----BEGIN CERTIFICATE-----\n{RANDOM}\n-----END CERTIFICATE-----",
]

PIECES = [
    *(
        "password",
        "token",
        "secret",
        "api_key",
        "authorization",
        "bearer ",
        "basic ",
        "--password ",
        "a://",
        "sk-",
    ),
    *("ey" + "J", "[secret]", BEGIN, END, RANDOM, WEAK, JWT, "a", "A", "1", *" :=@\"'\\\n.-/&,;"),
]


def labelled_lines():
    """Model-labelled lines with made-up values. « and » mark a secret, and ⏎ is a line break.

    A · breaks up a key's prefix, so that no scanner reports it.
    """
    for file in sorted(Path(__file__).with_name("secret_lines").glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            yield line.replace("⏎", "\n").replace("·", "")


def unmarked(line):
    return re.sub("[«»]", "", line)


def masked(line):
    return re.sub("«.*?»", "[secret]", line, flags=re.DOTALL)


def test_each_labelled_line_loses_its_secrets_and_nothing_else():
    lines = list(labelled_lines())
    assert [scrub(unmarked(line)) for line in lines] == [masked(line) for line in lines]
    assert [scrub(masked(line)) for line in lines] == [masked(line) for line in lines]


def test_a_secret_goes_from_the_middle_of_a_windows_log():
    for line in labelled_lines():
        log = f"08:22 started\n{unmarked(line)}\n08:23 stopped\n".replace("\n", "\r\n")
        assert scrub(log).replace("\r\n", "\n") == f"08:22 started\n{masked(line)}\n08:23 stopped\n"


DISGUISED = [
    "git clone https://«SuperSecretPass»@github.com/a/b",
    "git clone https://«swordfish»@github.com/a/b",
    "pip install git+https://«a1b2-c3d4_e5»@git.example/a/b",
    "https://«9f2c41d07be3a6f58c1d»:«x-oauth-basic»@github.com/a/b",
    "https://alice@bitbucket.org/a/b https://git@github.com/a https://${TOKEN}@github.com/a",
    "https://alice:«swordfish»@github.com/a/b",
    "password%3D«swordfish»",
    "/login?next=%2Fa%3Fuser%3Dbob%26password%3d«sword%2520fish»%26page%3D2&lang=en",
    "state=next%253Dapi_key%253D«q7ZkP2vX»",
    "body=%7B%22password%22%3A+%22«two%20words»%22%7D",
    "dsn=postgres%3A%2F%2Fapp%3A«swordfish»%40db%2Fshop",
    "h=Authorization%3A%20Bearer%20«q7ZkP2vX»",
    "disk 100%25 full, token%3Dexpired, /a%20b/password%20reset",
    "join --token \\\n  «q7ZkP2vX» \\\n  --verbose",
    "join --token\n  «SuperSecretPass»",
    "join --password\n«swordfish» --verbose",
    "join --token\n«q7ZkP2vX» and then it hung",
    "curl -u \\\n  admin:«swordfish» host",
    "redis-cli -a \\\n  «swordfish» ping",
    "unknown flag: --token\nUsage:\n  join",
    "mysql --password\nEnter password:",
    "ran with --password\n2024-05-01T08:22:00Z stopped",
    "args:\n  - --token\n  - «SuperSecretPass»\n  - --port\n  - '80'",
    'args:\n- "--password" # of the database\n# rotated monthly\n- "«two words»"',
    "command:\n  - redis-cli\n  - -a\n  - «swordfish»\n  - ping",
    "args:\n  - --token\n  - $(TOKEN)\n  - --password\n  - --verbose",
    "steps:\n- reset password\n- Windows10",
    "args: [--token, «SuperSecretPass»]",
    "args: [serve, --password, '«two words»', --port, 80]",
    'args: [\n  "curl",\n  "-u",\n  "admin:«swordfish»"\n]',
    '{"cmd": "[\\"mysql\\", \\"-p«swordfish»\\"]"}',
    "Command '['docker', 'login', '-p', '«swordfish»']' returned non-zero exit status 1",
    "with --password, nothing happens",
]


@pytest.mark.parametrize("line", DISGUISED)
@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_a_secret_goes_however_it_is_encoded_or_laid_out(line, line_break):
    line = line.replace("\n", line_break)
    assert scrub(unmarked(line)) == masked(line)
    assert scrub(masked(line)) == masked(line)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_each_form_finds_its_example(form):
    secret = re.search("«(.*)»", form.example, re.DOTALL)[1]
    assert secret in [candidate.value for candidate in form.find(unmarked(form.example))]
    assert scrub(unmarked(form.example)) == masked(form.example)


@pytest.mark.parametrize(("text", "secret"), SECRETS, ids=[text for text, _ in SECRETS])
def test_the_secret_goes_and_the_rest_stays(text: str, secret: str) -> None:
    assert scrub(text % secret) == text % "[secret]"


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_left_alone(text: str) -> None:
    assert scrub(text) == text


def test_scrubbing_twice_changes_nothing_more() -> None:
    rng = random.Random(0)
    pieces = PIECES * 3 + [piece for form in FORMS for piece in re.split("[«»]", form.example)]
    for _ in range(10_000):
        once = scrub("".join(rng.choices(pieces, k=rng.randint(1, 12))))
        assert scrub(once) == once


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        *(
            ("", unit)
            for unit in (
                "a://b:",
                "ey" + "J-",
                "sk-",
                "password:",
                "token=a ",
                "bearer ",
                "basic ",
                BEGIN,
            )
        ),
        *(("password=", unit) for unit in (" ", ",", "\\", "*")),
        ("a://b:c", "@a"),
        ("basic ", "Aa"),
        ("", "token"),
        ("", "%25"),
        ("", "[-a,"),
        ("", "- -a\n"),
        ("- -a\n", "#\n"),
        ("\\\n", " "),
        ("", "https://a"),
        ("", "key="),
        ("", "cache_key="),
        ("", "cookie: a="),
        (BEGIN, "\\"),
        (BEGIN, " "),
    ],
)
def test_a_secret_is_found_after_many_near_misses(start: str, unit: str) -> None:
    """In quadratic time, these would outlast the whole suite."""
    text = start + unit * (300_000 // len(unit))
    assert scrub(f"{text}\n\nDB_PASS={WEAK}").endswith("[secret]")


@pytest.mark.parametrize(
    "key",
    [
        "password",
        "db_password",
        "api_key",
        "X-API-Key",
        "Authorization",
        "client_secret",
        "accessToken",
        "token",
    ],
)
def test_names_that_hold_secrets(key: str) -> None:
    assert is_secret_name(key)


@pytest.mark.parametrize(
    "key", ["token_count", "password_policy", "secret_name", "key", "bypass", "by-pass", "load", ""]
)
def test_names_that_do_not(key: str) -> None:
    assert not is_secret_name(key)


def test_a_list_under_a_secret_name_is_masked_too(embedded):
    found = (
        embedded.start(conditions={"password": ["hunter2-A9x", "expired"]})
        .get()
        .conditions["password"]
    )
    assert ("hunter2" in found[0], found[1]) == (False, "expired")


@pytest.mark.parametrize(
    "template",
    [
        {"db_password": "X"},
        {"env": [{"name": "DB_PASS", "value": "X"}, {"name": "DB_HOST", "value": "db"}]},
        {"ParameterKey": "DbPassword", "ParameterValue": "X"},
        {"kind": "Secret", "data": {"url": "X"}, "metadata": {"name": "db-creds"}},
        {"args": ["--token", "X", "--verbose", "--port", "80"]},
        {"command": ["redis-cli", "-h", "cache", "-a", "X", "ping"]},
        {"password": {"value": "X", "rotated": "monthly"}},
        {"headers": {"Cookie": "X", "X-Api-Key": ["X"], "Accept": "text/html"}},
    ],
    ids=json.dumps,
)
def test_a_secret_apart_from_its_name_goes_and_the_rest_stays(template):
    def filled(value):
        return json.loads(json.dumps(template).replace('"X"', json.dumps(value)))

    assert scrub_named("", filled("SuperSecretPass")) == filled("[secret]")


def test_a_password_goes_even_if_it_is_a_word_or_was_read_as_a_number(embedded):
    episode = embedded.start(conditions={"db_password": "swordfish", "admin_pass": 492817})
    assert set(episode.get().conditions.values()) == {"[secret]"}


def test_states_names_and_counts_stay_conditions(embedded):
    conditions = {
        "token": "abgelaufen",
        "db_password": "expired",
        "password": "too short",
        "api_key": "not set",
        "access_token": "ExpiredToken",
        "secret": "db-creds-v2",
        "failed_password": 1500,
        "time_to_first_token": 1250,
        "has_password": True,
        "session_id": "0c1d7e52-91ab-4f0e-8d33-5b6a7c8d9e0f",
    }
    assert embedded.start(conditions=conditions).get().conditions == conditions


def test_causes_that_name_a_secret_stay_apart(embedded):
    leads = ["missing secret: ", "secret=", "expired token: ", "invalid api_key: "]
    names = ["db-creds-v2", "tls-cert-v1", "stripe", "creds2", "dbCredsV2", "ci-runner-7f9c4d8b6"]
    causes = [lead + name for lead in leads for name in names]
    causes += ["wrong password: svc-backup", "db_password: reused", "--token ci-deploy"]
    embedded.import_cases({"text": "pod fails", "cause": cause} for cause in causes)
    assert sorted(each.name for each in embedded.causes.list()) == sorted(causes)


def test_no_way_of_writing_stores_a_secret(new_place):
    secret, place = "SuperSecretPass", new_place()
    text, named = f"ran curl -u admin:{secret} host", {"db_password": secret}
    evidence = [{"source_type": "api", "source_id": text, "summary": text}]
    memory = place.open(summariser=lambda summary, turns: text, conversation_turns=1)
    memory.rules.register("echo")(lambda facts: text)

    episode = memory.start(text, conditions=named | {text: 1}, metadata=named, url=text)
    step = episode.decide(text, expected=text, conditions=named, evidence=evidence)
    assert "echo" in [tag.rule_id for tag in step.observe("db_password", secret)]
    task = memory.task("t", episode=episode, intent=text)
    task.set("db_password", secret, confirmed=True)
    task.step(text, evidence=evidence)
    for role in ("user", "assistant", "user"):
        task.add_turn(role, text)
    task.move("executing")
    action = task.begin_action(text, expect={"login": "ok"}, conditions=named)
    task.confirm_action(action.id, observed={"login": "ok"} | named)
    task.move("aborted")
    episode.propose(f"DB_PASS={secret} is stale", detail=text)
    episode.resolve(text, action=text, detail=text)
    memory.import_cases([{"text": text, "conditions": named, "cause": "leak"}])

    memory.facts.add("db", "password", secret, metadata=named)
    memory.facts.add("DB_PASSWORD", "value", secret)
    memory.facts.add("db", "login", named)
    memory.facts.add_document("runbook.md", text)
    memory.facts.import_facts([{"subject": "stripe", "predicate": "API key", "value": secret}])
    memory.facts.search(text)
    memory.recall(text, where=named)
    assert memory.facts.resolve("db", "password").value == "[secret]"

    memory.close()
    files = [file for file in place.settings["home"].rglob("*") if file.is_file()]
    assert [file for file in files if secret.lower().encode() in file.read_bytes().lower()] == []


def test_facts_about_passwords_stay(embedded):
    assert embedded.facts.add("password", "policy", "strict").value == "strict"
    assert embedded.facts.add("password", "minimum length", 12).value == 12


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "key=" * 8_000_000},
        {"text": "key=" * 300_000},
        {"conditions": {"log": "key=" * 3_000}},
        {"text": "leak", "metadata": {"logs": ["key=" * 250_000] * 33}},
    ],
    ids=["32 MB", "a text", "a word", "metadata"],
)
def test_limits_are_checked_before_any_scrubbing(fields, embedded, monkeypatch):
    monkeypatch.setattr(inputs, "scrub_fields", lambda _: pytest.fail("It was scrubbed."))
    with pytest.raises(InvalidInputError, match=r"characters|MB"):
        embedded.start(**fields)


def test_the_public_sets_are_not_altered(public_cases):
    for file in public_cases.glob("*/*.jsonl"):
        for case in map(json.loads, file.read_bytes().splitlines()):
            assert scrub_fields(case) == case


def test_casegraphs_own_tokens_are_scrubbed(embedded):
    tokens = Tokens(embedded.parts.store)
    for _ in range(50):
        assert scrub(f"tried {tokens.add('t', 'reader')} twice") == "tried [secret] twice"


def test_the_first_token_stays_out_of_a_log(new_place):
    place = new_place()
    file = place.settings["home"] / "first-token"
    with served(place) as server:
        token = file.read_text().strip()
        with client(server.url, token) as web:
            assert ok(web.get("/v1/scenes")) == []
        server.terminate()
        assert token not in server.stdout.read() + server.stderr.read()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_the_first_token_is_shown_on_a_terminal_and_kept_nowhere(new_place):
    place = new_place()
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "casegraph", "serve", "--port", "0"]
    with subprocess.Popen(command, env=place.environment(), stdout=terminal) as server:
        os.close(terminal)
        try:
            with os.fdopen(screen) as shown:
                token = shown.readline().strip()
        finally:
            server.kill()
    assert Tokens(place.open().parts.store).grant_of(token).role == "curator"
    assert not (place.settings["home"] / "first-token").exists()


@pytest.mark.parametrize(("name", "form"), [("password", "%s"), ("note", "password=%s")])
def test_no_cache_keeps_a_text_that_held_a_secret(name, form):
    text = form % f"{RANDOM}{name}"
    holders = sys.getrefcount(text)
    for _ in range(2):
        assert RANDOM not in str(scrub_fields({"conditions": {name: text}}))
    assert sys.getrefcount(text) == holders

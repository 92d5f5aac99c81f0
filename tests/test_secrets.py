"""Secrets are assembled at run time, so that no scanner finds one in this file."""

import base64
import random
import time

import pytest

from casegraph.graph_model.secrets import is_secret_name, scrub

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
    *("password", "token", "secret", "api_key", "authorization", "bearer ", "basic ", "--password ", "a://", "sk-"),
    *("ey" + "J", "[secret]", BEGIN, END, RANDOM, WEAK, JWT, "a", "A", "1", *" :=@\"'\\\n.-/&,;"),
]


@pytest.mark.parametrize(("text", "secret"), SECRETS, ids=[text for text, _ in SECRETS])
def test_the_secret_goes_and_the_rest_stays(text: str, secret: str) -> None:
    assert scrub(text % secret) == text % "[secret]"


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_left_alone(text: str) -> None:
    assert scrub(text) == text


def test_scrubbing_twice_changes_nothing_more() -> None:
    rng = random.Random(0)
    for _ in range(10_000):
        once = scrub("".join(rng.choices(PIECES, k=rng.randint(1, 12))))
        assert scrub(once) == once


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        *(("", unit) for unit in ("a://b:", "ey" + "J-", "sk-", "password:", "token=a ", "bearer ", "basic ", BEGIN)),
        *(("password=", unit) for unit in (" ", ",", "\\", "*")),
        ("a://b:c", "@a"),
        ("basic ", "Aa"),
        ("", "token"),
        (BEGIN, "\\"),
        (BEGIN, " "),
    ],
)
def test_a_megabyte_of_near_misses_takes_linear_time(start: str, unit: str) -> None:
    text = start + unit * (1_000_000 // len(unit))
    started = time.process_time()
    scrub(text)
    assert time.process_time() - started < 5  # quadratic time would be minutes


@pytest.mark.parametrize(
    "key", ["password", "db_password", "api_key", "X-API-Key", "Authorization", "client_secret", "accessToken", "token"]
)
def test_names_that_hold_secrets(key: str) -> None:
    assert is_secret_name(key)


@pytest.mark.parametrize("key", ["token_count", "password_policy", "secret_name", "key", "bypass", "pass", "load", ""])
def test_names_that_do_not(key: str) -> None:
    assert not is_secret_name(key)


def test_a_list_under_a_secret_name_is_masked_too(embedded):
    found = embedded.start(conditions={"password": ["hunter2-A9x", "expired"]}).get().conditions["password"]
    assert ("hunter2" in found[0], found[1]) == (False, "expired")

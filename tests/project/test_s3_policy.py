"""The IAM policy allows the requests that the S3 folder really sends, and keys are optional."""

import json
import re
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from relay import Relay
from servers import HOST

from casegraph.cold_storage.s3_folder import _client_options
from casegraph.settings import Settings

POLICY = json.loads((Path(__file__).parents[2] / "deploy" / "s3-policy.json").read_text("utf-8"))
ALLOWED = {
    action: statement["Resource"].removeprefix("arn:aws:s3:::").replace("BUCKET", "cold")
    for statement in POLICY["Statement"]
    for action in statement["Action"]
}
ON_A_BUCKET = {"HEAD": "s3:ListBucket", "GET": "s3:ListBucket"}
ON_AN_OBJECT = {
    "HEAD": "s3:GetObject",
    "GET": "s3:GetObject",
    "PUT": "s3:PutObject",
    "POST": "s3:PutObject",
    "DELETE": "s3:DeleteObject",
}


def test_the_policy_allows_every_request_and_little_else(new_place, s3_server):
    with Relay(urlsplit(s3_server["cold_endpoint"]).port) as relay:
        relayed = {
            "cold_url": "s3://cold/casegraph",
            "cold_endpoint": f"http://{HOST}:{relay.port}",
        }
        memory = new_place(**s3_server | relayed).open()
        folder, path = memory.parts.connections.folder, f"{memory.tenant}/file"
        folder.put(path, b"content")
        assert folder.open(path).read() == b"content"
        assert folder.version(path)
        assert folder.list(memory.tenant) == [path]
        folder.delete(path)
        assert folder.list(memory.tenant) == []
        with pytest.raises(FileNotFoundError):
            folder.version(path)

    sent = b"".join(relay.requests).decode("latin-1")
    needed = set()
    for method, target in re.findall(r"(HEAD|GET|PUT|POST|DELETE) /(\S*) HTTP/1\.1", sent):
        resource = urlsplit(target).path.removesuffix("/")
        action = ON_AN_OBJECT[method] if "/" in resource else ON_A_BUCKET[method]
        assert fnmatch(resource, ALLOWED[action]), (method, target)
        needed.add(action)
    assert ALLOWED.keys() - needed == {"s3:AbortMultipartUpload"}, "only a failed upload needs it"


@pytest.mark.parametrize("blank", [None, ""])
def test_without_keys_arrow_is_given_none_and_so_uses_its_default_chain(monkeypatch, blank):
    """It makes no client, as that would ask a metadata service."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
        if blank is not None:
            monkeypatch.setenv(name, blank)
    options = _client_options(Settings())
    assert [options[name] for name in ("access_key", "secret_key", "session_token")] == [None] * 3

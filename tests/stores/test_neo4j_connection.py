"""What goes wrong between casegraph and Neo4j, and what is said of it."""

import errno
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier
from urllib.parse import urlsplit

import neo4j
import pytest
from relay import Relay
from support import ids

from casegraph.errors import InvalidInputError, StoreError, StoreUnavailableError
from casegraph.settings import load_settings
from casegraph.stores.open_store import open_store
from casegraph.stores.store import Head, Wanted

ANY_REQUEST = tuple(bytes([first]) for first in range(256))


class BoltRelay(Relay):
    """Before the place's server. With `tls`, a server's context, it speaks only TLS."""

    def __init__(self, place, tls=None):
        super().__init__(urlsplit(place.settings["graph_url"]).port)
        self.address = f"127.0.0.1:{self.port}"
        if tls:
            self._listener = tls.wrap_socket(
                self._listener, server_side=True, do_handshake_on_connect=False
            )


@pytest.fixture
def place(new_place):
    return new_place("neo4j")


@pytest.fixture
def tls(tmp_path):
    """A server's context with a self-signed certificate, which is in `tls.pem`."""
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out tls.pem -subj /CN=db"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "tls.pem", tmp_path / "key.pem")
    return context


def store_behind(relay, place, **settings):
    settings = place.settings | settings | {"graph_url": f"bolt://{relay.address}"}
    return closing(open_store(load_settings(**settings)))


def fill_pool(store, tenant, connections=8):
    """Holds that many transactions open at once, which leaves as many idle connections."""
    together = Barrier(connections)

    def hold(snapshot):
        together.wait(60)

    store.head(tenant)
    with ThreadPoolExecutor(connections) as threads:
        tenants = [f"{tenant}-{number}" for number in range(connections)]
        list(threads.map(lambda own: store.transact(own, Wanted(), hold), tenants))


def test_connections_that_were_closed_while_idle_fail_no_call(place):
    tenant = place.settings["tenant"]
    with BoltRelay(place) as relay, store_behind(relay, place) as store:
        fill_pool(store, tenant)
        relay.reset()
        store.put_note(tenant, "key", "body")
        relay.reset()
        assert store.notes(tenant, "") == {"key": "body"}


def test_a_reset_just_after_the_handshake_fails_no_call(place, monkeypatch):
    """A relay hits that moment only by chance, so the driver's error is raised in its stead."""
    resets = [OSError(errno.ENOTCONN, "Transport endpoint is not connected")]
    begin = neo4j.Session.begin_transaction

    def begin_unless_reset(session, **options):
        if resets:
            raise resets.pop()
        return begin(session, **options)

    monkeypatch.setattr(neo4j.Session, "begin_transaction", begin_unless_reset)
    assert place.open().start("leak", id="a").id == "a"
    assert resets == []


def test_connections_that_were_dropped_in_silence_are_all_given_up(place):
    tenant = place.settings["tenant"]
    with BoltRelay(place) as relay, store_behind(relay, place, read_timeout=2) as store:
        fill_pool(store, tenant)
        relay.stall = ANY_REQUEST
        with pytest.raises(StoreUnavailableError, match="did not answer"):
            store.head(tenant)
        relay.stall, before = None, relay.connections
        assert store.head(tenant) == Head()
        assert relay.connections == before + 1


@pytest.mark.parametrize(
    ("setting", "value", "advice"),
    [
        ("graph_password", "wrong", "refused the login. Check CASEGRAPH_GRAPH_USER"),
        ("graph_database", "absent", "no such database. Check CASEGRAPH_GRAPH_DATABASE"),
    ],
)
def test_a_refusal_names_its_setting_and_is_no_outage(place, setting, value, advice):
    with pytest.raises(StoreError, match=advice) as raised:
        place.open(**{setting: value}).recall("leak")
    assert not isinstance(raised.value, StoreUnavailableError)


def test_an_address_of_another_kind_is_refused(place):
    with pytest.raises(InvalidInputError, match="not a Neo4j address"):
        place.open(graph_url="http://127.0.0.1:7474")


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_a_server_that_is_down_is_told_from_one_without_tls(place, scheme):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(StoreUnavailableError, match="neo4j up"):
            place.open(graph_url=f"{scheme}://127.0.0.1:{ours.getsockname()[1]}").recall("leak")
    address = place.settings["graph_url"].partition("://")[2]
    with pytest.raises(StoreError, match="If it has no TLS"):
        place.open(graph_url=f"{scheme}+s://{address}").recall("leak")


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_tls_faults_name_their_cause(place, tls, scheme):
    with BoltRelay(place, tls) as relay:
        with pytest.raises(StoreError, match="not trusted: self"):
            place.open(graph_url=f"{scheme}+s://{relay.address}").recall("leak")
        with pytest.raises(StoreError, match="If it requires TLS"):
            place.open(graph_url=f"{scheme}://{relay.address}").recall("leak")


def test_the_advice_on_certificates_works(place, tls, tmp_path, monkeypatch):
    place.open().start("leak", id="a")
    with BoltRelay(place, tls) as relay:
        assert ids(place.open(graph_url=f"bolt+ssc://{relay.address}").recall("leak")) == ["a"]
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "tls.pem"))
        assert ids(place.open(graph_url=f"bolt+s://{relay.address}").recall("leak")) == ["a"]

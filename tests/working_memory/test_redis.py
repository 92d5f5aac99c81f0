"""Redis as it is deployed: behind one address that moves, in cluster mode, and misconfigured."""

import time
from contextlib import closing, contextmanager

import pytest
from redis_servers import Redis
from relay import Relay
from servers import HOST, free_ports
from sql_servers import running

from casegraph.errors import InvalidInputError, OutcomeUnknownError, StoreError

SLOTS = 16384


def admin(server):
    import redis

    return closing(redis.Redis.from_url(server.url, decode_responses=True))


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def follow(replica, primary):
    with admin(replica) as client:
        client.config_set("masterauth", primary.password)
        client.replicaof(HOST, primary.port)
        until(lambda: client.info()["master_link_status"] == "up")


def new_task(memory):
    return memory.task("t", episode=memory.start(conditions={"load": 1}))


def working_check(memory):
    (check,) = [each for each in memory.check() if each.part == "working"]
    return check


@pytest.fixture
def pair():
    """Two servers with one password."""
    options = {"repl-diskless-sync-delay": 0}
    with running(Redis, options) as first, running(Redis, options) as second:
        with admin(second) as client:
            client.config_set("requirepass", first.password)
        second.url = second.url.replace(second.password, first.password)
        second.password = first.password
        yield first, second


@contextmanager
def cluster_node(slots):
    (bus_port,) = free_ports(1)
    with running(Redis, {"cluster-enabled": "yes", "cluster-port": bus_port}) as server:
        with admin(server) as client:
            client.execute_command("CLUSTER ADDSLOTSRANGE", 0, slots - 1)
            if slots == SLOTS:
                until(lambda: client.cluster("info")["cluster_state"] == "ok")
        yield server


def test_reads_and_writes_follow_a_failover_that_keeps_connections_open(new_place, pair):
    old, new = pair
    with Relay(old.port) as address:
        place = new_place(working_url=old.url.replace(f":{old.port}/", f":{address.port}/"))
        writer, reader = new_task(place.open()), place.open().task("t")
        writer.set("step", "before", ttl=3000)
        assert reader.get("step") == "before"
        follow(new, old)

        with admin(new) as promoted, admin(old) as demoted:
            promoted.replicaof("NO", "ONE")
            # With the wrong password it never catches up, as when the two are cut off.
            demoted.config_set("masterauth", "wrong")
            demoted.replicaof(HOST, new.port)
        address.target = new.port

        writer.set("step", "after", ttl=3000)
        assert reader.get("step") == "after"


def test_an_address_that_stays_on_a_replica_is_named(new_place, pair):
    primary, replica = pair
    follow(replica, primary)
    memory = new_place(working_url=replica.url).open(read_timeout=0.5)
    with pytest.raises(StoreError, match=r"is a replica.*Nothing was written") as raised:
        new_task(memory).set("step", 1)
    assert not isinstance(raised.value, OutcomeUnknownError)
    assert not working_check(memory).ok


def test_a_cluster_node_that_serves_every_slot_works_in_database_0(new_place):
    with cluster_node(SLOTS) as server:
        memory = new_place(working_url=server.url).open()
        new_task(memory).set("step", 1)
        assert (memory.task("t").get("step"), working_check(memory).ok) == (1, True)
        with pytest.raises(StoreError, match="Redis Cluster"):
            new_place(working_url=server.url.removesuffix("0") + "1").open().task("t").get("step")


def test_a_cluster_node_that_lacks_slots_is_refused(new_place):
    with cluster_node(1) as server:
        memory = new_place(working_url=server.url).open()
        with pytest.raises(StoreError, match=r"Redis Cluster.*without cluster mode"):
            new_task(memory).set("step", 1)
        assert "Redis Cluster" in working_check(memory).detail


def test_a_full_server_refuses_writes_but_is_read_and_erased(new_place):
    with running(Redis) as server, admin(server) as client:
        memory = new_place(working_url=server.url).open()
        task = new_task(memory)
        task.set("step", 1)
        client.config_set("maxmemory", 1)
        with pytest.raises(StoreError, match="maxmemory"):
            task.set("step", 2)
        assert task.get("step") == 1
        memory.erase(all=True)
        assert client.dbsize() == 0


@pytest.mark.parametrize("option", ["ssl=true", "ssl_ca_certs=ca.pem", "db=one"])
def test_an_option_that_cannot_take_effect_is_refused(new_place, redis_url, option):
    with pytest.raises(InvalidInputError, match="CASEGRAPH_WORKING_URL"):
        new_place(working_url=f"{redis_url}?{option}").open().task("t").get("step")

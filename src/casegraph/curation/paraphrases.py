"""The abbreviations and stock phrases in which engineers name causes. Chosen by judgement.

They serve only to suggest merges, which a person then reads.
"""

import re

from casegraph.core.terms import fold

# What each line's first phrase may also be called. The others are patterns.
_SAME = """
    memory: mem, ram
    out of memory: oom(?:[ -]?kill(?:ed|er)?)?, memory exhaust(?:ed|ion)
    database: dbms
    postgresql: postgres, pg
    not ready: notready
    kubernetes: k8s, kube
    load balancer: lb, loadbalancer
    hardware: hw
    software: sw
    firmware: fw
    authentication: auth, authn
    authorization: authz, authorisation
    garbage collection: gc
    file descriptor: fds?, file handles?
    connection: conns?, connectors?
    network: net, networking
    temperature: temp
    power supply: psu
    motherboard: mainboard, mobo, system board
    denial of service: dos
    third party: 3rd[ -]party
    replication: replicas?
    disk full: (?:(?:ran|run|running) )?out of disk(?: space)?, no (?:disk )?space left(?: on \\w+)?
    deploy: releases?, rollouts?
    misconfiguration: (?:wrong|bad|incorrect|faulty|invalid) (?:config(?:uration)?|settings?)
    misconfiguration: config(?:uration)? (?:error|mistake)
    human error: (?:operator|human) (?:error|mistake)
    outage: downtime
    power outage: loss of power, power (?:loss|cut|failure), blackout
    spike: surges?(?: in)?, spikes? in, bursts? of
    exhausted: depleted, used up, (?:ran|run|running) out of
    shortage: insufficient, lack of, not enough
    limit: limit (?:hit|reached|exceeded), limited, limiting
    blocked: plugged, choked
    stuck: seized, frozen
    broken: snapped
    worn: worn down
    corroded: rusty, rusted, rust
    screen: display
    dead battery: flat battery, battery flat
    fibre: fiber
    burnt: burned
    misaligned: misalignment
    of: of a(?= \\w{3})
"""


def _substitutions() -> list[tuple[re.Pattern[str], str]]:
    lines = (line.strip().partition(": ") for line in _SAME.strip().splitlines())
    return [
        (re.compile(rf"(?<![\w-])(?:{'|'.join(others.split(', '))})(?![\w-])"), usual)
        for usual, _, others in lines
    ]


_SUBSTITUTIONS = _substitutions()


def in_usual_words(wording: str) -> str:
    said = fold(wording)
    for pattern, usual in _SUBSTITUTIONS:
        said = pattern.sub(usual, said)
    return said

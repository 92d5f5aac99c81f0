"""Which component a pod, a replica or a series belongs to."""

import re

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
"""Kubernetes draws suffixes from these characters, so that they never spell a word."""
_CHOSEN = r"(?:[a-z]?\d+|https|smtps|sftps|rdbms|[a-z]+sql)$"
"""Numbers, tags of equipment and acronyms. About 1 in 200 random suffixes looks like one."""
_GENERATED = re.compile(
    rf"""(?P<component>.+?)
    (?: # A Deployment's pod: the hash of its template, which has digits and letters, and a suffix.
        -(?=[a-z]*\d)(?=\d*[a-z])(?:{_RANDOM}{{6,10}}|[0-9a-f]{{8,10}})-[a-z0-9]{{5}}
        # A CronJob's pod, with its time, or a Deployment's whose hash is of one kind by chance.
      | -(?:\d{{8,10}}|{_RANDOM}{{8,10}})-{_RANDOM}{{5}}
        # A DaemonSet's or a Job's pod.
      | -(?!{_CHOSEN}){_RANDOM}{{5}}
    )""",
    re.VERBOSE,
)


def component_of(name: str) -> str:
    """A pod's name without its random suffix. Any other name is its own component."""
    match = _GENERATED.fullmatch(name)
    return match["component"] if match else name

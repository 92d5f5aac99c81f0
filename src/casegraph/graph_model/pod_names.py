"""Which component a pod, a replica or a series belongs to."""

import re

_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
"""Kubernetes draws suffixes from these characters, so that they never spell a word."""
_GENERATED = re.compile(
    rf"""(?P<component>.+?)
    (?: -(?:{_RANDOM}{{6,10}}|[0-9a-f]{{8,10}})-[a-z0-9]{{5}}  # A Deployment's or CronJob's pod.
      | -{_RANDOM}{{5}}                                        # A DaemonSet's or Job's pod.
    )""",
    re.VERBOSE,
)


def component_of(name: str) -> str:
    """A pod's name without its random suffix. Any other name is its own component."""
    match = _GENERATED.fullmatch(name)
    return match["component"] if match else name

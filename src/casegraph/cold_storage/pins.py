"""The episodes that must stay hot, by hashed id."""

import json
from collections.abc import Mapping

from casegraph.recording.draft import Draft
from casegraph.stores.store import Entry

PINS_KEY = "pins"


def pinned(entries: Mapping[str, Entry]) -> set[int]:
    entry = entries.get(PINS_KEY)
    return set(json.loads(entry.body)) if entry else set()


def set_pins(draft: Draft, keys: set[int]) -> None:
    if keys != pinned(draft.snapshot.entries):
        draft.set(PINS_KEY, json.dumps(sorted(keys)))

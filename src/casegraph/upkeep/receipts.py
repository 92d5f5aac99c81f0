"""The records of erasures, which are entries in the hot store."""

from collections.abc import Mapping

import numpy as np

from casegraph.core.erasure import Erasure, Kind
from casegraph.core.validation import Model
from casegraph.core.values import Time
from casegraph.recording.writer import Writer
from casegraph.stores.store import Entry, Wanted

RECEIPT_PREFIX = "erasure/"


class Receipt(Model):
    """The record of an erasure. It holds no content: `subject` is a hash of the id or the owner."""

    id: str
    kind: Kind
    subject: int | None = None
    started: Time
    finished: Time | None = None
    episodes: int = 0
    facts: int = 0
    """Versions of facts that its last run removed."""
    checked: tuple[str, ...] = ()
    """The parts that were inspected afterwards, and held no residue."""
    unknown_files: int = 0
    """Files in the cold folder that the manifest never knew. They stay, and `verify` names them."""

    @property
    def key(self) -> str:
        return RECEIPT_PREFIX + self.id


def read_receipts(entries: Mapping[str, Entry]) -> list[Receipt]:
    """In the order in which they were last written."""
    found = [entry for key, entry in entries.items() if key.startswith(RECEIPT_PREFIX)]
    found.sort(key=lambda entry: entry.seq)
    return [Receipt.model_validate_json(entry.body) for entry in found]


def save_receipt(writer: Writer, receipt: Receipt) -> Receipt:
    body = receipt.model_dump_json()
    writer.write(Wanted(entries=[receipt.key]), lambda draft: draft.set(receipt.key, body))
    return receipt


def erasures_of_owners(receipts: list[Receipt]) -> list[Erasure]:
    """Those of an owner or of the whole tenant, without their episodes."""
    no_episodes = np.zeros(0, np.int64)
    return [
        Erasure(each.kind, no_episodes, each.started, each.subject)
        for each in receipts
        if each.kind in ("owner", "tenant")
    ]

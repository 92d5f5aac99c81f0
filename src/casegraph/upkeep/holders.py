"""What all that keeps a tenant's data must be able to do. `facade.parts` lists the holders."""

from typing import Protocol

from casegraph.core.erasure import Erasure


class Holder(Protocol):
    """Holders are called once the episodes have left both tiers' answers and have tombstones.

    An episode may have had other scenes, owners and words than its last ones. So a holder either
    records which episodes each of its items came from, or drops what no remaining episode has.
    """

    @property
    def part(self) -> str:
        """Its name on a receipt."""

    def erase(self, erasure: Erasure) -> int | None:
        """Remove all that the erasure covers. It may be repeated, by any process, after a crash.

        A holder of records that the receipt counts returns how many it removed.
        """

    def inspect(self, erasure: Erasure) -> list[str] | None:
        """Read what is really stored, and describe each remnant without quoting it.

        None means that nothing was inspected, and keeps this part off the receipt. It is also
        asked before an owner is erased, with no keys, to learn whether the owner has anything.
        """

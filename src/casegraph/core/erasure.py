"""What an erasure takes, as every holder of data is told. It names nothing but by its hash."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from casegraph.core.keys import id_key, owner_key
from casegraph.core.postings import Longs, Mask

Kind = Literal["episode", "owner", "tenant", "retention"]


@dataclass(frozen=True, eq=False)
class Erasure:
    kind: Kind | Literal["past", "deletion"]
    """`past` stands for all erasures so far, which `verify` inspects again.

    A `deletion` lays no tombstones, so its ids may be written again at any moment.
    """
    keys: Longs
    """The sorted `id_key` of each erased episode."""
    started: datetime
    owner: int | None = None
    """The `owner_key` of the owner who is being erased, if one is."""

    def covers_keys(self, keys: ArrayLike) -> Mask:
        return among(keys, self.keys)

    def covers_episode(self, id: str) -> bool:
        return self.kind == "tenant" or bool(self.covers_keys([id_key(id)])[0])

    def covers_owner(self, owner: str | None) -> bool:
        """What has no owner goes only with its tenant."""
        if self.kind == "tenant":
            return True
        if not owner:
            return False
        return owner_key(owner) == self.owner


def passed_over(rows: int) -> tuple[str, ...]:
    """The note for an import that met erased ids, if it met any."""
    if not rows:
        return ()
    return (
        f"Rows passed over as erased: {rows:,}. They were erased for good, and will never be "
        "imported under those ids. For a mistake that you mean to import again, use `delete` "
        "instead of `erase`.",
    )


def among(keys: ArrayLike, sorted_keys: Longs) -> Mask:
    wanted = np.asarray(keys, np.int64)
    found: Mask = sorted_keys.searchsorted(wanted, "right") > sorted_keys.searchsorted(wanted)
    return found

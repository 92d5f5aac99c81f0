"""Tells a hot store that stays which copy of its other stores is the one to use."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from casegraph.errors import ConflictError
from casegraph.facade.transfer_route import Route
from casegraph.recording.draft import ColdFinds, Draft
from casegraph.stores.store import Commit, Snapshot, Wanted
from casegraph.upkeep.transfer.marks import Mark, MarkPlace
from casegraph.upkeep.transfer.own_stores import OTHER_STORES, OWN_STORES_KEY, OtherStore, OwnStores

if TYPE_CHECKING:
    from casegraph.facade.transfer_sides import Side


def replaced_stores(route: Route) -> list[OtherStore]:
    """Those of which one hot store has two copies."""
    if "graph" not in route.shared:
        return []
    return [store for store in OTHER_STORES if store not in route.shared]


def require_usable_source(route: Route) -> None:
    """A copy that was left is stale. It may only be compared again with the one in use."""
    own = route.source.in_use.recorded()
    for store in OTHER_STORES:
        is_rerun = store in replaced_stores(route) and _is_in_use(route.destination, store)
        if not is_rerun:
            route.source.in_use.require_usable(store, own)


def has_switched(route: Route) -> bool:
    """Whether nothing stands between the destination and its use."""
    stores = replaced_stores(route)
    if stores and route.source.in_use.recorded().is_switching:
        return False
    return all(_is_in_use(route.destination, store) for store in stores)


def needs_switching_back(route: Route) -> bool:
    """A move that never came as far as the switch has left the source in use."""
    stores = replaced_stores(route)
    if stores and route.source.in_use.recorded().is_switching:
        return True
    return any(_is_in_use(route.destination, store) for store in stores)


def require_source_unused(route: Route) -> None:
    own = route.source.in_use.recorded()
    stores = replaced_stores(route)
    if stores and (own.is_switching or any(_is_in_use(route.source, each) for each in stores)):
        raise ConflictError(
            "The tenant still uses the source's stores, so nothing was removed. Move again first."
        )


@contextmanager
def switching(route: Route) -> Iterator[None]:
    """Every process is refused during the block, and afterwards all but the destination's.

    If the block fails, all is as before. If it is killed, they are refused until it is run again.
    """
    old, new = route.source.in_use, route.destination.in_use
    stores = replaced_stores(route)
    before = old.recorded().model_copy(update={"is_switching": False})
    was_in_use = [store for store in stores if not _is_in_use(route.destination, store)]
    after = dict(before.stores)
    _record(route.source, before.model_copy(update={"is_switching": True}))
    try:
        seq = route.source.hot.head(route.source.settings.tenant).seq
        left = {store: _marked(old.marks(store), left_at=seq) for store in stores}
        yield
        for store in stores:
            mark = _marked(new.marks(store), unlike=left[store])
            former = before.stores[store].former_urls if store in before.stores else frozenset()
            after[store] = new.as_own(store, mark, former | {old.url(store)})
    except BaseException:
        _record(route.source, before)
        _take_back(route.source, was_in_use)
        raise
    _record(route.source, OwnStores(stores=after, released_at=before.released_at))


def left_at(side: "Side", store: OtherStore) -> int | None:
    """None unless this is a copy that the tenant has moved out of."""
    own = side.in_use.recorded()
    if store not in own.stores or _is_in_use(side, store):
        return None
    mark = side.in_use.marks(store).read()
    if mark is None:
        return None
    return own.released_at.get(mark.id) if mark.left_at is None else mark.left_at


def adopt_stores(side: "Side") -> bool:
    """Make this side's stores the ones to use. False if they already were."""
    own = side.in_use.recorded()
    others = [store for store in own.stores if not _is_in_use(side, store)]
    if not others and not own.is_switching:
        return False
    stores = dict(own.stores)
    seq = side.hot.head(side.settings.tenant).seq
    released_at = own.released_at | {own.stores[store].mark: seq for store in others}
    for store in others:
        mark = _marked(side.in_use.marks(store))
        former = stores[store].former_urls | {stores[store].settings[f"{store}_url"]}
        stores[store] = side.in_use.as_own(store, mark, former)
    _record(side, OwnStores(stores=stores, released_at=released_at))
    _take_back(side, OTHER_STORES)
    return True


def forget_stores(side: "Side") -> None:
    """For a hot store that the tenant has left. It may come back with any other stores."""
    _change_entry(side, None)


def _is_in_use(side: "Side", store: OtherStore) -> bool:
    return side.in_use.is_recorded(store, side.in_use.recorded())


def _marked(place: MarkPlace, *, left_at: int | None = None, unlike: Mark | None = None) -> Mark:
    """A store keeps its id, which backups of the hot store may name, unless it copied another's."""
    found = place.read()
    if found is None or (unlike and found.id == unlike.id):
        found = Mark(id=uuid.uuid4().hex)
    mark = Mark(id=found.id, left_at=left_at)
    place.write(mark)
    return mark


def _take_back(side: "Side", stores: Sequence[OtherStore]) -> None:
    """A store that is marked as left takes no write while the hot store is down."""
    for store in stores:
        place = side.in_use.marks(store)
        mark = place.read()
        if mark and mark.left_at is not None:
            place.write(Mark(id=mark.id))


def _record(side: "Side", own: OwnStores) -> None:
    _change_entry(side, own.model_dump_json())


def _change_entry(side: "Side", body: str | None) -> None:
    def change(snapshot: Snapshot) -> Commit | None:
        draft = Draft(snapshot, ColdFinds(), {}, "")
        if body is None:
            draft.unset(OWN_STORES_KEY)
        else:
            draft.set(OWN_STORES_KEY, body)
        return draft.commit()

    side.hot.transact(side.settings.tenant, Wanted(entries=[OWN_STORES_KEY]), change)

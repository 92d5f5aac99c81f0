"""The hot store on PostgreSQL and Oracle.

Both are only read-committed, so whatever must be as of one moment is read by one statement.
A write locks the tenant's head first, and so may read and change in as many as it likes.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection, Executable, Row, bindparam, exc, func, select, union_all

from casegraph.core.guarding import Guard, Pace
from casegraph.graph_model.curation import CURATION_KEY, read_curation
from casegraph.settings import Settings
from casegraph.sql.database import MOST_IN_A_LIST, Database, DuplicateKeyError, timed
from casegraph.stores.sql_rows import RowChanges, row_count, save_aliases
from casegraph.stores.sql_tables import (
    KEY_START_BYTES,
    SCHEMA,
    SPELLED_OUT,
    decisions,
    items,
    key_of,
    notes,
)
from casegraph.stores.store import (
    BATCH_BYTES,
    Changes,
    Commit,
    Entry,
    Head,
    Snapshot,
    StoredEpisode,
    Wanted,
    check_batch,
)

_Change = Callable[[Snapshot], Commit | None]
_QUICK_BYTES = 2_000_000
"""By judgement. Writing more than this gets a batch's time."""
_ABOVE_ANY_TEXT = b"\xff"
"""No UTF-8 holds this byte."""

_THIS_ITEM = items.c.item_key == bindparam("this")
_THESE_ITEMS = items.c.item_key.in_(bindparam("these", expanding=True))
_OWN = items.c.tenant_key == bindparam("tenant")
_OWN_EPISODES = (items.c.kind == "episode") & _OWN
_LATER = items.c.seq > bindparam("after")
_THIS_NOTE = notes.c.note_key == bindparam("this")

_HEAD = select(items.c.seq, items.c.stamp).where(_THIS_ITEM)
_LOCK = _HEAD.with_for_update()
_ITEMS = select(*items.c["kind", "seq", "stamp", "labels", "body", "vectors"])
_WANTED = _ITEMS.where(_THESE_ITEMS)
_SIZES = select(items.c.byte_count).where(_THESE_ITEMS)
_UPDATE = items.update().where(_THIS_ITEM)
_HOLDERS = (
    select(decisions.c.decision_key, items.c.labels)
    .join_from(decisions, items, items.c.item_key == decisions.c.episode_key)
    .where(decisions.c.decision_key.in_(bindparam("these", expanding=True)))
)


def _page_query() -> Executable:
    """The head, the later entries, and the later episodes up to a count and a size."""
    first = select(items.c.seq, items.c.byte_count).where(_OWN_EPISODES, _LATER)
    counted = first.order_by(items.c.seq).limit(bindparam("most")).subquery("counted")
    bytes_before = (
        func.sum(counted.c.byte_count).over(order_by=counted.c.seq) - counted.c.byte_count
    )
    sized = select(counted.c.seq, bytes_before.label("bytes_before")).subquery("sized")
    last = select(func.max(sized.c.seq)).where(sized.c.bytes_before < bindparam("budget"))
    latest = select(func.max(items.c.seq)).where(_OWN_EPISODES).correlate(None)
    rows = _ITEMS.add_columns(latest.scalar_subquery().label("latest_episode"))
    return union_all(
        rows.where(items.c.item_key == bindparam("tenant")),
        rows.where(items.c.kind == "entry", _OWN, _LATER),
        rows.where(_OWN_EPISODES, _LATER, items.c.seq <= last.scalar_subquery()),
    )


_PAGE = _page_query()


class _RivalCameFirstError(Exception):
    """Another writer made the tenant's head, which can now be locked."""


class _NeedsLongerError(Exception):
    """The commit is too large for a write's deadline."""


class SqlStore:
    def __init__(self, settings: Settings, guard: Guard | None = None) -> None:
        self._database = Database(SCHEMA, settings, guard)

    @timed("read")
    def head(self, tenant: str) -> Head:
        with self._database.reading() as connection:
            found = connection.execute(_HEAD, {"this": _head_key(tenant)}).first()
        return Head(*found) if found else Head()

    def read(self, tenant: str, wanted: Wanted) -> Snapshot:
        def read() -> Snapshot:
            with self._database.reading() as connection:
                while True:
                    snapshot = _read(connection, tenant, wanted)
                    # A decision may have left its episode between two statements.
                    if snapshot.decisions == _holders(connection, tenant, wanted.decisions):
                        return snapshot

        return self._database.timed(read, "bulk" if wanted.is_batch else "read")

    @timed("bulk")
    def changes(self, tenant: str, after: int, limit: int) -> Changes:
        given = {"tenant": _head_key(tenant), "after": after, "most": limit, "budget": BATCH_BYTES}
        with self._database.reading() as connection:
            rows = sorted(connection.execute(_PAGE, given), key=lambda row: row.seq)
        found = _snapshot(rows, {})
        episodes = list(found.episodes.values())
        last = episodes[-1].seq if episodes else after
        more = any((row.latest_episode or 0) > last for row in rows if row.kind == "head")
        return Changes(found.head, episodes, list(found.entries.values()), more)

    def transact(self, tenant: str, wanted: Wanted, change: _Change) -> None:
        pace: Pace = "bulk" if wanted.is_batch else "write"
        while True:
            try:
                self._database.timed(partial(self._attempt, tenant, wanted, change, pace), pace)
            except _RivalCameFirstError:
                continue
            except _NeedsLongerError:
                pace = "bulk"
            else:
                return

    @timed("bulk")
    def sequence_numbers(self, tenant: str) -> list[int]:
        query = select(items.c.seq).where(items.c.kind.in_(["episode", "entry"]), _OWN)
        with self._database.reading() as connection:
            return list(connection.scalars(query, {"tenant": _head_key(tenant)}))

    @timed("write")
    def put_note(self, tenant: str, key: str, body: str) -> None:
        note_key, note = key_of(tenant, "note", key), _json(key, body)
        new = {"note_key": note_key, "tenant_key": _head_key(tenant), "key_start": _start(key)}
        while True:
            # Where a rival inserts it first, the next round updates it.
            with suppress(DuplicateKeyError), self._database.writing() as connection:
                update = notes.update().where(_THIS_NOTE)
                if not connection.execute(update, {"this": note_key, "note": note}).rowcount:
                    connection.execute(notes.insert(), {**new, "note": note})
                return

    @timed("read")
    def notes(self, tenant: str, prefix: str) -> dict[str, str]:
        start = _start(prefix)
        query = select(notes.c.note).where(
            notes.c.tenant_key == _head_key(tenant),
            notes.c.key_start.between(start, start + _ABOVE_ANY_TEXT),
        )
        with self._database.reading() as connection:
            found = sorted(map(json.loads, connection.scalars(query)))
        return {key: body for key, body in found if key.startswith(prefix)}

    @timed("bulk")
    def drop_notes(self, tenant: str, keys: Sequence[str]) -> None:
        # In one order, so that two of these cannot deadlock.
        gone = [{"this": key_of(tenant, "note", key)} for key in sorted(keys)]
        if gone:
            with self._database.writing() as connection:
                connection.execute(notes.delete().where(_THIS_NOTE), gone)

    @timed("read")
    def tenants(self) -> list[str]:
        with self._database.reading() as connection:
            found = connection.scalars(select(items.c.labels).where(items.c.kind == "head"))
            return sorted(tenant for (tenant,) in map(json.loads, found))

    @timed("bulk")
    def audit(self, tenant: str) -> list[str]:
        counts = [
            select(func.count()).where(table.c.episode_key == items.c.item_key).scalar_subquery()
            for table in SPELLED_OUT
        ]
        query = select(items.c.labels).where(_OWN_EPISODES, items.c.row_count != sum(counts))
        with self._database.reading() as connection:
            broken = sorted(map(_name, connection.scalars(query, {"tenant": _head_key(tenant)})))
        return [f"The views of episode {id!r} have lost or gained rows." for id in broken]

    def scrub(self) -> None:
        """A server's files and logs are beyond a client's reach."""

    def describe(self) -> str:
        self._database.check_privileges()
        return self._database.describe()

    def close(self) -> None:
        self._database.close()

    def _attempt(self, tenant: str, wanted: Wanted, change: _Change, pace: Pace) -> None:
        head = {"this": _head_key(tenant)}
        with self._database.writing() as connection:
            is_new_tenant = connection.execute(_LOCK, head).first() is None
            if is_new_tenant:
                _add_head(connection, tenant)
            snapshot = _read(connection, tenant, wanted)
            commit = change(snapshot)
            if commit is None:
                if is_new_tenant:
                    connection.execute(items.delete().where(_THIS_ITEM), head)
                return
            check_batch(len(commit.episodes), commit.size)
            if pace != "bulk" and commit.size > _QUICK_BYTES:
                raise _NeedsLongerError
            _save(connection, tenant, wanted, snapshot, commit)


def _head_key(tenant: str) -> str:
    """It also marks the tenant's other rows."""
    return key_of(tenant, "head")


def _json(*texts: str) -> str:
    """As JSON, a text may be empty, which Oracle's may not, or hold NUL, unlike PostgreSQL's."""
    return json.dumps(texts, ensure_ascii=False)


def _name(labels: str) -> str:
    name, *_ = json.loads(labels)
    return str(name)


def _start(key: str) -> bytes:
    """The slash keeps it from being empty, and there is room for `_ABOVE_ANY_TEXT`."""
    return f"/{key}".encode()[: KEY_START_BYTES - len(_ABOVE_ANY_TEXT)]


def _among(connection: Connection, query: Executable, keys: Sequence[str]) -> Iterator[Row[Any]]:
    for start in range(0, len(keys), MOST_IN_A_LIST):
        yield from connection.execute(query, {"these": keys[start : start + MOST_IN_A_LIST]})


def _holders(connection: Connection, tenant: str, ids: Sequence[str]) -> dict[str, str]:
    by_key = {key_of(tenant, "decision", id): id for id in ids}
    found = _among(connection, _HOLDERS, list(by_key))
    return {by_key[row.decision_key]: _name(row.labels) for row in found}


def _read(connection: Connection, tenant: str, wanted: Wanted) -> Snapshot:
    holders = _holders(connection, tenant, wanted.decisions)
    ids = dict.fromkeys([*wanted.episodes, *holders.values()])
    episode_keys = [key_of(tenant, "episode", id) for id in ids]
    if wanted.is_batch:
        sizes = [row.byte_count for row in _among(connection, _SIZES, episode_keys)]
        check_batch(len(sizes), sum(sizes))
    # Entries come last, so that they tell of any episode that has gone cold meanwhile.
    entry_keys = [key_of(tenant, "entry", key) for key in wanted.entries]
    keys = [*episode_keys, *entry_keys, _head_key(tenant)]
    return _snapshot(_among(connection, _WANTED, keys), holders)


def _snapshot(rows: Iterable[Sequence[Any]], holders: Mapping[str, str]) -> Snapshot:
    head, episodes, entries = Head(), {}, {}
    for kind, seq, stamp, labels, body, vectors, *_ in rows:
        if kind == "episode":
            id, scene, embedder = json.loads(labels)
            episodes[id] = StoredEpisode(id, scene, seq, stamp, embedder, body, vectors or b"")
        elif kind == "entry":
            key = _name(labels)
            entries[key] = Entry(key, seq, stamp, (body or b"").decode())
        else:
            head = Head(seq, stamp)
    held = {decision: id for decision, id in holders.items() if id in episodes}
    return Snapshot(head, episodes, held, entries)


def _add_head(connection: Connection, tenant: str) -> None:
    """Until this transaction ends, the new row holds off rivals as a lock would."""
    key = _head_key(tenant)
    row = {"item_key": key, "kind": "head", "tenant_key": key, "seq": 0, "stamp": 0}
    try:
        connection.execute(items.insert(), {**row, "labels": _json(tenant)})
    except exc.IntegrityError:
        raise _RivalCameFirstError from None


def _save(
    connection: Connection, tenant: str, wanted: Wanted, snapshot: Snapshot, commit: Commit
) -> None:
    written: dict[tuple[str, str], dict[str, Any]] = {}
    rows = RowChanges(tenant)
    for episode in commit.removed:
        rows.remove(episode.id)
    for stored, after, before in commit.episodes:
        episode = after or stored.episode()
        rows.change(before, episode)
        written["episode", stored.id] = _episode_item(stored, row_count(episode))
    for entry in commit.entries:
        written["entry", entry.key] = _entry_item(entry)

    held = _named(snapshot.episodes, snapshot.entries)
    unread = written.keys() - held - _named(wanted.episodes, wanted.entries)
    gone = _named([episode.id for episode in commit.removed], commit.unset) | unread
    _save_items(connection, tenant, written, held - gone, gone)
    rows.save(connection)
    if ("entry", CURATION_KEY) in written.keys() | gone:
        save_aliases(connection, tenant, read_curation({each.key: each for each in commit.entries}))
    head = {"this": _head_key(tenant), "seq": commit.head.seq, "stamp": commit.head.digest}
    connection.execute(_UPDATE, head)


def _named(episodes: Iterable[str], entries: Iterable[str]) -> set[tuple[str, str]]:
    """Items by kind and name."""
    return {("episode", id) for id in episodes} | {("entry", key) for key in entries}


def _save_items(
    connection: Connection,
    tenant: str,
    written: Mapping[tuple[str, str], dict[str, Any]],
    held: Collection[tuple[str, str]],
    gone: Collection[tuple[str, str]],
) -> None:
    deleted = [{"this": key_of(tenant, kind, name)} for kind, name in gone]
    updated, added = [], []
    for (kind, name), item in written.items():
        key = key_of(tenant, kind, name)
        if (kind, name) in held:
            updated.append({"this": key, **item})
        else:
            added.append({"item_key": key, "kind": kind, "tenant_key": _head_key(tenant), **item})
    steps = [
        (items.delete().where(_THIS_ITEM), deleted),
        (_UPDATE, updated),
        (items.insert(), added),
    ]
    for statement, given in steps:
        if given:
            connection.execute(statement, given)


def _episode_item(stored: StoredEpisode, rows: int) -> dict[str, Any]:
    return {
        "seq": stored.seq,
        "stamp": stored.stamp,
        "byte_count": stored.size,
        "row_count": rows,
        "labels": _json(stored.id, stored.scene, stored.embedder),
        "body": stored.record,
        "vectors": stored.vectors or None,
    }


def _entry_item(entry: Entry) -> dict[str, Any]:
    return {
        "seq": entry.seq,
        "stamp": entry.stamp,
        "byte_count": None,
        "row_count": None,
        "labels": _json(entry.key),
        "body": entry.body.encode() or None,
        "vectors": None,
    }

import random

from casegraph.cold_storage.entries import EntryReader
from casegraph.stores.store import Wanted


def test_a_long_list_of_entries_is_current_after_any_change(memory):
    store, writer = memory.parts.store, memory.parts.writer
    keys = [f"test/{number}" for number in range(130)]
    writer.write(Wanted(entries=keys), lambda draft: [draft.set(key, "0") for key in keys[:120]])
    reader = EntryReader(store, memory.tenant)
    draw = random.Random(0)
    for step in range(25):
        changed, removed = draw.sample(keys, 2)
        writer.write(Wanted(entries=[changed]), lambda d, k=changed, n=step: d.set(k, str(n)))
        if step % 3 == 0:
            writer.write(Wanted(entries=[removed]), lambda draft, key=removed: draft.unset(key))
        if step % 10 == 0:
            memory.import_cases([{"id": str(step), "text": "leak", "cause": "seal"}])
        stored = store.changes(memory.tenant, 0, 0).entries
        assert reader.current() == {entry.key: entry for entry in stored}

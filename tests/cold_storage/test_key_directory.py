from datetime import UTC, datetime

import numpy as np

from casegraph.cold_storage.key_directory import KeyDirectory
from casegraph.cold_storage.manifest import ColdFile


def test_no_file_that_holds_a_key_is_passed_over_as_files_come_and_go():
    draw = np.random.default_rng(0)
    keys, live = {}, {}
    directory = KeyDirectory(lambda file: keys[file.id])
    for number in range(400):
        file = ColdFile(id=str(number), state="live", since=datetime(2020, 1, 1, tzinfo=UTC))
        keys[file.id] = np.append(draw.integers(0, 2**63, 5), number % 50)
        live[file.id] = file
        if number % 3 == 2:
            del live[draw.choice(list(live))]
            directory.forget_replaced(live)
        wanted = keys[draw.choice(list(live))][-2:]
        found = {each.id for each in directory.narrowed(list(live.values()), wanted)}
        holders = {id for id in live if set(keys[id].tolist()) & set(wanted.tolist())}
        assert holders <= found <= live.keys()
    assert len(found) < 30

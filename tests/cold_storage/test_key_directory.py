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
        found = {each.file.id for each in directory.narrowed(list(live.values()), wanted)}
        holders = {id for id in live if set(keys[id].tolist()) & set(wanted.tolist())}
        assert holders <= found <= live.keys()
    assert len(found) < 30


def test_a_long_list_of_keys_is_not_looked_for_in_every_file_that_matches_one():
    keys = np.random.default_rng(0).integers(0, 2**63, (200, 50))
    since = datetime(2020, 1, 1, tzinfo=UTC)
    files = [ColdFile(id=str(number), state="live", since=since) for number in range(len(keys))]
    directory = KeyDirectory(lambda file: keys[int(file.id)])
    found = directory.narrowed(files, keys.ravel())
    assert [each.file for each in found] == files
    for own, (_, positions) in zip(keys, found, strict=True):
        assert sorted(keys.ravel()[positions]) == sorted(own)

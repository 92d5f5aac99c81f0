"""A process whose `cold_url` names another folder changes nothing in the cold tier."""

import pytest
from residue import MARKER, traces

from casegraph.errors import ColdFileError

CASE = {"id": "cold", "time": "2020-01-05", "text": "leak", "cause": "seal"}


def test_no_episode_is_moved_to_a_wrong_folder(new_place, tmp_path):
    place = new_place()
    right = place.open()
    right.import_cases([CASE], cold=True)
    right.import_cases([CASE | {"id": "hot"}])
    wrong = place.open(cold_url=str(tmp_path / "typo"))
    with pytest.raises(ColdFileError, match="Check CASEGRAPH_COLD_URL"):
        wrong.tiers.rebalance()
    verified = right.verify()
    assert (verified.problems, verified.hot, verified.cold) == ((), 1, 1)


def test_a_sweep_of_a_wrong_folder_forgets_no_replaced_file(new_place, tmp_path):
    place = new_place(sweep_hours=0)
    right = place.open()
    right.import_cases([CASE | {"text": MARKER}], cold=True)
    right.import_cases([CASE | {"id": "other"}], cold=True)
    right.tiers.compact()
    with pytest.raises(ColdFileError, match="Check CASEGRAPH_COLD_URL"):
        place.open(cold_url=str(tmp_path / "typo")).tiers.sweep()
    right.erase(episode="cold")
    assert traces(place) == []

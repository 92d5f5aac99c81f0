"""A process whose `cold_url` names another folder changes nothing in the cold tier."""

from pathlib import Path

import pytest
from residue import MARKER, traces
from shop_telemetry import ALERT, series, stored_windows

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


def test_no_telemetry_is_written_to_a_wrong_folder(new_place, tmp_path):
    place = new_place()
    place.open().import_cases([CASE], cold=True)
    wrong = place.open(cold_url=str(tmp_path / "typo"))
    with pytest.raises(ColdFileError, match="Check CASEGRAPH_COLD_URL"):
        wrong.start(id="inc", time=ALERT, series=series())
    assert [line["id"] for line in place.open().export()] == ["cold"]
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize("subject", [{"episode": "inc"}, {"owner": "team-a"}, {"all": True}])
def test_an_erasure_that_cannot_find_the_telemetry_is_left_to_the_right_folder(
    new_place, tmp_path, subject
):
    place = new_place()
    right = place.open()
    right.start(id="inc", owner="team-a", time=ALERT, series=series())
    with pytest.raises(ColdFileError, match="is missing, so it cannot be erased"):
        place.open(cold_url=str(tmp_path / "typo")).erase(**subject)
    assert len(stored_windows(place)) == 1
    assert right.erase(**subject).episodes == 1
    assert stored_windows(place) == {}


def test_an_episode_whose_telemetry_is_lost_is_erased_once_that_is_abandoned(new_place):
    place = new_place()
    memory = place.open()
    memory.start(id="inc", time=ALERT, series=series())
    (path,) = stored_windows(place)
    Path(path).unlink()
    with pytest.raises(ColdFileError) as refusal:
        memory.erase(episode="inc")
    memory.tiers.abandon(str(refusal.value).split()[2])
    assert memory.erase(episode="inc").episodes == 1
    assert memory.verify().problems == ()

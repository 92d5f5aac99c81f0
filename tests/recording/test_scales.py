"""A percentage is recorded on the scale of its scene's confirmed numbers."""

import shutil

import pytest

from casegraph.index.tenant import Index


def teach(memory, **options):
    memory.import_cases(
        [{"text": "slow", "conditions": {"pool": each}, "cause": "leak"} for each in (29, 60, 99)],
        scene="shop",
        **options,
    )


def test_an_opening_a_step_and_an_edit_take_the_scale_of_the_scene(embedded):
    teach(embedded)
    episode = embedded.start("slow", scene="Shop", conditions={"Pool": "97%"})
    step = episode.check("pool", "80%")
    assert [each.conditions["pool"] for each in episode.get().decisions] == [97, 80]
    assert episode.edit(step.id, conditions={"pool": "70%"}).decisions[1].conditions["pool"] == 70


@pytest.mark.parametrize("is_taught_first", [True, False])
def test_a_repeat_is_one_whatever_the_scene_has_learned_since(embedded, is_taught_first):
    def write():
        episode = embedded.start("slow", scene="shop", conditions={"pool": "97%"}, id="a")
        episode.check("pool", "80%", id="b")
        return episode.get()

    if is_taught_first:
        teach(embedded)
    first = write()
    teach(embedded)
    assert write() == first


def test_a_write_without_a_percentage_reads_no_scene(embedded, monkeypatch):
    monkeypatch.delattr(Index, "view")
    episode = embedded.start("slow", scene="shop", conditions={"pool": 97})
    episode.check("pool", "high")
    assert len(episode.get().decisions) == 2


def test_an_import_names_a_column_on_the_other_scale(embedded, tmp_path):
    teach(embedded)
    file = tmp_path / "cases.csv"
    file.write_text("text,cause,conditions.pool,conditions.disk\nslow,leak,97%,50%\n")
    rows = [{"text": "slow", "conditions": {"pool": "97%", "disk": "50%"}}]
    for source in (file, rows):
        notes = embedded.import_cases(source, scene="shop", dry_run=True).notes
        (note,) = [each for each in notes if "% signs" in each]
        assert "pool': 97% is read as 0.97, but shop holds such a value as 97." in note


def test_an_import_of_several_scenes_judges_each_by_its_own_rows(embedded):
    teach(embedded)
    rows = [
        {"scene": "db", "text": "slow", "conditions": {"pool": "97%"}},
        {"scene": "shop", "text": "slow", "conditions": {"pool": 80}},
    ]
    assert not [each for each in embedded.import_cases(rows).notes if "% signs" in each]


def test_a_missing_cold_file_loses_no_step_with_a_percentage(new_place):
    place = new_place("sqlite")
    teach(place.open(embedder="none"), cold=True)
    place.close()
    shutil.rmtree(place.settings["home"] / "cold")
    shutil.rmtree(place.settings["home"] / "cache")
    episode = place.open(embedder="none").start("slow", scene="shop", conditions={"pool": "80%"})
    assert episode.get().conditions == {"pool": "80%"}


def test_a_closing_status_is_no_proposed_fix(embedded):
    embedded.import_cases([{"text": "slow", "action": "Fixed"}], scene="shop")
    (near,) = embedded.diagnose("slow", scene="shop").precedents
    assert near.proposed_fix is None

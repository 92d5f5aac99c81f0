"""While both copies of a moved tenant use one cold folder, neither can damage the other."""

import signal
from contextlib import suppress

import pytest
from residue import traces
from shop_telemetry import ALERT, series
from support import Place, word_vectors
from whole_tenant import KILLED_AT_A_WRITE, answers, fill

from casegraph import Memory
from casegraph.errors import ConflictError, NotFoundError, StoreUnavailableError


@pytest.fixture
def old(new_place, tmp_path):
    place = new_place(cold_url=str(tmp_path / "cold"), sweep_hours=0)
    with Memory(embedder=word_vectors, **place.settings) as memory:
        fill(memory)
    return place


@pytest.fixture
def new(old, tmp_path):
    kept = {name: old.settings[name] for name in ("tenant", "cold_url", "sweep_hours")}
    place = Place(kept | {"home": tmp_path / "new"})
    yield place
    place.close()


def erase_ann(memory):
    with pytest.raises(StoreUnavailableError, match=r"partly done.*until the move ends"):
        memory.erase(owner="ann")
    assert "old-0" not in {each["id"] for each in memory.export()}


@pytest.mark.parametrize("busy", ["source", "destination"])
def test_no_job_or_erasure_of_one_side_damages_the_other(busy, old, new):
    old.open().move(new.settings)
    actor, other = (old, new) if busy == "source" else (new, old)
    bystander = other.open()
    bystander.start(id="only here", scene="shop", time=ALERT, series=series())
    before = answers(bystander)
    memory = actor.open(telemetry_days=1, retention_count=2)
    memory.episode("measured").resolve("bad deploy")
    memory.tiers.restore(["old-1", "old-2"])
    assert memory.tiers.compact()
    assert memory.tiers.sweep().deleted == 0
    erase_ann(memory)
    for harm in (lambda: memory.erase(episode="measured"), memory.tiers.retain, memory.tiers.sweep):
        with suppress(StoreUnavailableError):
            harm()
    with pytest.raises(ConflictError, match="other side of a move"):
        memory.erase(all=True)
    assert answers(other.open()) == before


def test_an_erasure_that_needs_no_file_deleted_does_not_wait(old, new):
    memory = old.open()
    memory.tiers.restore(["old-1", "old-2"])
    memory.tiers.compact()
    memory.move(new.settings)
    assert new.open().erase(episode="anns").finished


def test_an_erasure_during_a_move_is_carried_over_and_finished_when_it_ends(old, new):
    memory = old.open()
    memory.move(new.settings)
    erase_ann(memory)
    memory.move(new.settings)
    memory.remove_moved(new.settings)
    moved = new.open()
    assert moved.tiers.sweep().erasures_finished == 1
    assert traces(new) == traces(old) == []
    assert moved.verify().problems == ()


def test_abandoning_brings_back_nothing_erased_and_leaves_no_file_behind(old, new):
    memory = old.open()
    memory.move(new.settings)
    erase_ann(new.open())
    with pytest.raises(ConflictError, match="still at the source"):
        memory.abandon_move(new.settings, discard_changes=True)
    erase_ann(memory)
    with pytest.raises(ConflictError, match="destination has been written to"):
        memory.abandon_move(new.settings)
    memory.abandon_move(new.settings, discard_changes=True)
    assert list(new.open().export()) == []
    new.open().tiers.sweep()
    swept = memory.tiers.sweep()
    assert (swept.erasures_finished, swept.unknown) == (1, ())
    assert traces(new) == traces(old) == []
    assert memory.verify().problems == ()
    assert memory.move(new.settings).verified


def test_a_killed_move_holds_the_folder_until_it_is_abandoned(old, new, tmp_path):
    to = tmp_path / "new.toml"
    lines = [f"{name} = '{new.settings[name]}'" for name in ("home", "cold_url")]
    to.write_text("\n".join(lines), encoding="utf-8")
    with old.spawn(KILLED_AT_A_WRITE, to) as process:
        assert process.wait() == -signal.SIGKILL
    memory = old.open()
    before = answers(memory)
    new.open().tiers.sweep()
    with pytest.raises(ConflictError, match="other side of a move"):
        memory.move(tmp_path / "third")
    assert "The new copy" in old.run("move", "--to", str(to), "--abandon").stdout
    assert answers(memory) == before
    assert memory.erase(owner="ann").finished


def test_a_side_whose_other_copy_is_gone_can_be_released(old, new):
    old.open().move(new.settings)
    moved = new.open()
    erase_ann(moved)
    moved.release_move()
    assert moved.tiers.sweep().erasures_finished == 1
    with pytest.raises(NotFoundError, match="No move holds"):
        moved.release_move()


def test_what_retention_took_from_one_side_does_not_come_back_with_the_other(old, tmp_path):
    new = {"home": tmp_path / "apart", "cold_url": None}
    old.open().move(new)
    old.open(retention_count=2).tiers.retain()
    old.open(**new, retention_count=4).tiers.retain()
    with pytest.raises(ConflictError, match="Retention erased episodes from the source"):
        old.open().remove_moved(new, discard_changes=True)
    old.open(**new, retention_count=2).tiers.retain()
    assert old.open().remove_moved(new, discard_changes=True).verified

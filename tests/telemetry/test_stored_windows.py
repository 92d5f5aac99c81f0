"""Raw windows in a folder and on S3: they are kept, checked, carried, expired and erased."""

import json
import shutil
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from relay import Relay
from residue import MARKER
from residue import traces as remnants
from servers import HOST, s3_client
from shop_telemetry import ALERT, CALLS, everything, logs, series, stored_windows, unpacked
from support import FakeClock, write_lines

from casegraph.errors import (
    BadRowsError,
    ColdFileError,
    ConflictError,
    NotFoundError,
    StoreUnavailableError,
)
from casegraph.jobs.catalog import JOBS
from casegraph.recording import exported_windows
from casegraph.recording.importer import no_progress
from casegraph.telemetry import extraction, window_file


@pytest.fixture(params=["sqlite-folder", "sqlite-s3", "neo4j-folder"])
def place(request, new_place):
    store, cold = request.param.split("-")
    bucket = request.getfixturevalue("s3_server") if cold == "s3" else {}
    return new_place(store, sweep_hours=0, **bucket)


def start(memory, id="inc", **fields):
    return memory.start(id=id, scene="shop", **{"time": ALERT, **fields})


def case(id, **fields):
    return dict(id=id, scene="shop", time=ALERT, cause="slow", series=series()) | fields


def overwrite(place, path, content):
    """None deletes it."""
    from pyarrow import fs

    files = s3_client(place.settings) if "cold_url" in place.settings else fs.LocalFileSystem()
    if content is None:
        files.delete_file(path)
    else:
        with files.open_output_stream(path) as file:
            file.write(content)


def once_at_a_put(memory, action, *, before=False):
    """Runs `action` when this memory has just written its next window, or is about to."""
    folder = memory.parts.windows.folder
    put = folder.put

    def interrupted(path, data):
        if not path.startswith("telemetry/"):
            return put(path, data)
        folder.put = put
        if before:
            action()
        put(path, data)
        return None if before else action()

    folder.put = interrupted


def leave_an_orphan(memory, **fields):
    """As a process does that dies between its file and its transaction."""

    def die():
        raise KeyboardInterrupt

    once_at_a_put(memory, die)
    with pytest.raises(KeyboardInterrupt):
        start(memory, "never committed", **fields)


def is_sound(memory):
    found = memory.verify()
    return (found.problems, found.notes) == ((), ())


def test_a_window_is_stored_apart_and_read_back_from_either_tier(place, memory):
    start(memory, **everything()).resolve("slow")
    assert "request served" not in memory.get("inc").model_dump_json()
    assert memory.tiers.rebalance().archived == 1
    assert memory.tiers.sweep().deleted == 0
    window = place.open().window("inc")
    assert sorted(window.series.names) == ["cart.latency", "db.latency", "web.latency"]
    expected = np.genfromtxt(series().splitlines(), delimiter=",", skip_header=1)[:, 2]
    assert window.series.values[window.series.names.index("cart.latency")] == pytest.approx(
        expected
    )
    assert (window.logs.num_rows, window.traces.num_rows) == (180, 150)
    assert set(window.calls) == set(CALLS)
    assert is_sound(memory)


def test_tenants_keep_their_own_windows(place, memory):
    other = memory.for_tenant(memory.tenant + "-2")
    start(memory, logs=logs())
    start(other, logs=logs())
    memory.erase(all=True)
    assert stored_windows(place) == {}
    assert other.window("inc").logs.num_rows == 180
    other.close()


@pytest.mark.parametrize("cold", [False, True])
def test_an_export_carries_every_window(place, memory, new_place, cold):
    episode = start(memory, **everything())
    episode.retract(episode.attach(logs=logs("db")).id)
    episode.resolve("slow", component="cart")
    start(memory, "only calls", topology=CALLS)
    path = write_lines("export.jsonl", memory.export())
    target = new_place()
    copy = target.open()
    assert copy.import_cases(path, cold=cold).added == copy.import_cases(path).unchanged == 2
    assert list(copy.export()) == list(memory.export())
    assert sorted(stored_windows(target).values()) == sorted(stored_windows(place).values())
    assert is_sound(copy)


def test_a_window_too_long_for_a_line_travels_in_pieces(embedded, new_place, monkeypatch):
    monkeypatch.setattr(exported_windows, "BYTES_ON_A_LINE", 1500)
    start(embedded, **everything()).attach(topology=[("db", "disk")])
    lines = list(embedded.export())
    assert len(lines) > 2
    copy = new_place().open()
    with pytest.raises(BadRowsError, match=r"trajectory\.windows: .* cannot be read"):
        copy.import_cases(lines[1:])
    assert copy.import_cases(write_lines("export.jsonl", lines)).added == 1
    assert list(copy.export()) == lines


def test_an_exports_windows_are_scrubbed_and_bounded(new_place, monkeypatch):
    careless, place = new_place().open(scrub_secrets=False), new_place()
    start(careless, logs=logs() + b"2020-03-01T11:30:00Z db INFO password=hunter2-Zx81qLmv\n")
    lines = list(careless.export())
    with monkeypatch.context() as patch:
        patch.setattr(window_file, "MAX_TABLE_BYTES", 1000)
        with pytest.raises(BadRowsError, match="unpacks to more than"):
            place.open().import_cases(lines)
    place.open().import_cases(lines)
    (window,) = stored_windows(place).values()
    assert "hunter2" not in unpacked(window)
    assert is_sound(place.open())


@pytest.mark.parametrize("fault", ["is missing", "is damaged"])
def test_a_lost_window_is_named_stops_no_diagnosis_and_can_be_abandoned(place, memory, fault):
    memory.import_cases([case("inc")], cold=True)
    ((path, content),) = stored_windows(place).items()
    with pytest.raises(ConflictError, match="is sound"):
        memory.tiers.abandon(path)
    flipped = content[:400] + bytes([content[400] ^ 1]) + content[401:]
    overwrite(place, path, None if fault == "is missing" else flipped)
    (problem,) = memory.verify().problems
    assert f"of episode 'inc' {fault}" in problem
    for read in (lambda: memory.window("inc"), lambda: list(memory.export())):
        with pytest.raises(ColdFileError, match=fault):
            read()
    assert memory.diagnose(scene="shop", series=series(), time=ALERT).causes[0].cause == "slow"
    assert memory.tiers.abandon(problem.split()[2]) == 0
    assert is_sound(memory)
    assert [line["id"] for line in memory.export()] == ["inc"]


def test_an_orphan_is_noted_and_swept_once_it_is_old(place):
    clock = FakeClock()
    memory = place.open(clock=clock, sweep_hours=1)
    start(memory, series=series())
    leave_an_orphan(memory, series=series())
    (note,) = memory.verify().notes
    assert "no episode names" in note
    assert memory.tiers.sweep().deleted == 0
    clock.advance(hours=2)
    assert memory.tiers.sweep().deleted == len(stored_windows(place)) == 1
    assert is_sound(memory)


@pytest.mark.parametrize("write", ["start", "attach", "import", "cold import"])
def test_a_sweep_that_overtakes_a_writer_loses_nothing(place, memory, write):
    episode = start(memory, "open", text="slow")
    swept = []
    once_at_a_put(memory, lambda: swept.append(place.open().parts.window_upkeep.sweep(timedelta())))
    if write == "start":
        start(memory, series=series())
    elif write == "attach":
        episode.attach(series=series())
    else:
        memory.import_cases([case("inc")], cold=write == "cold import")
    assert swept == [len(stored_windows(place))] == [1]
    assert is_sound(memory)


def test_a_sweep_spares_a_window_that_is_named_while_it_looks(place, memory):
    leave_an_orphan(memory, series=series())
    sweeper = place.open()
    start_generation = sweeper.parts.windows.start_generation

    def overtaken(after):
        start(memory, "never committed", series=series())
        start_generation(after)

    sweeper.parts.windows.start_generation = overtaken
    sweeper.tiers.sweep()
    assert len(stored_windows(place)) == 1
    assert is_sound(memory)


def test_a_file_that_is_swept_half_written_is_written_again(new_place, monkeypatch):
    place = new_place(sweep_hours=0)
    replace = Path.replace

    def swept_first(unfinished, target):
        monkeypatch.setattr(Path, "replace", replace)
        assert place.open().tiers.sweep().deleted == 1
        return replace(unfinished, target)

    monkeypatch.setattr(Path, "replace", swept_first)
    start(place.open(), series=series())
    assert len(stored_windows(place)) == 1
    assert is_sound(place.open())


@pytest.mark.parametrize("choice", [{"episode": "inc"}, {"owner": "ada"}, {"all": True}], ids=str)
def test_an_erasure_leaves_no_window_of_its_own_and_spares_an_equal_one(place, memory, choice):
    episode = start(memory, owner="ada", series=series())
    episode.retract(episode.attach(logs=logs(error=f"{MARKER} is down")).id)
    episode.attach(logs=logs(error=f"lost the {MARKER}"))
    start(memory, "twin", owner="lee", series=series())
    if "episode" not in choice:
        leave_an_orphan(memory, owner="ada", logs=logs(error=MARKER))
    assert "telemetry" in memory.erase(**choice).checked
    left = [unpacked(content) for content in stored_windows(place).values()]
    assert len(left) == (0 if "all" in choice else 1)
    assert MARKER not in "".join(left)
    assert remnants(place) == []
    assert is_sound(memory)


@pytest.mark.parametrize("before", [True, False], ids=["before its file", "after its file"])
def test_an_attachment_that_an_erasure_overtakes_leaves_nothing(place, memory, before):
    episode = start(memory, series=series())
    once_at_a_put(memory, lambda: place.open().erase(episode="inc"), before=before)
    with pytest.raises(NotFoundError):
        episode.attach(logs=logs())
    with pytest.raises(ConflictError, match="was erased"):
        start(memory, series=series())
    assert memory.import_cases([case("inc")]).erased == 1
    assert stored_windows(place) == {}


def test_raw_windows_can_expire_before_their_episodes(place, new_place):
    memory = place.open(clock=FakeClock(ALERT + timedelta(days=40)), telemetry_days=30)
    recent = ALERT + timedelta(days=20)
    memory.import_cases([case("old"), case("pinned"), case("recent", time=recent)], cold=True)
    memory.tiers.restore("pinned", pin=True)
    start(memory, "open", series=series())
    before = memory.get("old")
    JOBS["retention"](memory, no_progress)
    memory.tiers.sweep()
    assert memory.get("old") == before
    assert all(memory.window(id).series for id in ("pinned", "recent", "open"))
    assert sum(map(bool, stored_windows(place).values())) == 3

    copy = new_place().open()
    copy.import_cases(memory.export())
    for each in (memory, copy):
        assert is_sound(each)
        with pytest.raises(NotFoundError, match="has expired"):
            each.window("old")
    memory.episode("old").attach(logs=logs())
    assert memory.window("old").series is None


def test_retention_takes_the_windows_of_its_episodes(place):
    memory = place.open(retention_days=30)
    memory.import_cases([case("old")])
    assert memory.tiers.retain().episodes == 1
    assert stored_windows(place) == {}


@pytest.fixture
def newer_extractor(monkeypatch):
    """Installs the next version, which names the conditions of series otherwise."""
    found_in_series = extraction.found_in_series

    def renamed(*arguments):
        found = found_in_series(*arguments)
        found.conditions = {f"new {name}": value for name, value in found.conditions.items()}
        return found

    def install():
        monkeypatch.setattr(extraction, "EXTRACTOR_VERSION", extraction.EXTRACTOR_VERSION + 1)
        monkeypatch.setattr(extraction, "found_in_series", renamed)

    return install


def test_a_newer_extractor_reads_stored_windows_and_confirms_nothing(memory, newer_extractor):
    def record(id):
        episode = start(memory, id, series=series(), conditions={"region": "eu"})
        episode.attach(logs=logs())
        episode.resolve("slow", component="cart")
        episode.attach(logs=logs(error="disk full"))
        return episode.get()

    before = record("inc")
    memory.import_cases([case("cold")], cold=True)
    assert memory.reread() == 0
    newer_extractor()
    assert JOBS["reread"](memory, no_progress).startswith("2 ")
    assert memory.reread() == 0

    after, fresh = memory.get("inc"), record("fresh")
    assert after.telemetry.version == before.telemetry.version + 1
    assert after.conditions != before.conditions
    for step, expected in zip(after.decisions, fresh.decisions, strict=True):
        assert (step.conditions, step.telemetry) == (expected.conditions, expected.telemetry)
        assert (step.evidence, step.confirmed) == (expected.evidence, expected.confirmed)
    assert (after.confirmations, after.component) == (before.confirmations, "cart")
    assert "disk full" not in json.dumps(after.conditions_when_confirmed)
    assert memory.import_cases([case("cold")]).unchanged == 1


def test_a_lost_window_does_not_stop_the_others_being_read_again(new_place, newer_extractor):
    place = new_place()
    memory = place.open()
    start(memory, "lost", series=series())
    overwrite(place, *stored_windows(place), None)
    start(memory, "damaged", series=series())
    overwrite(place, *stored_windows(place), b"PK")
    start(memory, "sound", series=series())
    newer_extractor()
    with pytest.raises(ColdFileError, match="1 episodes were read again, and 1 could not be"):
        memory.reread()
    assert memory.get("sound").telemetry.version > memory.get("lost").telemetry.version


def refuses_only_new_telemetry(memory):
    episode = memory.episode("inc")
    for write in (lambda: start(memory, "new", logs=logs()), lambda: episode.attach(logs=logs())):
        with pytest.raises(StoreUnavailableError):
            write()
    assert [each.id for each in memory.episodes().episodes] == ["inc", "past"]
    assert episode.get().version == 1
    episode.retract(episode.check("region", "eu").id)
    assert episode.diagnose().causes[0].cause == "slow"
    return memory.diagnose(scene="shop", series=series(), time=ALERT).causes[0].cause == "slow"


def test_with_the_folder_gone_only_new_telemetry_is_refused(embedded):
    embedded.import_cases([case("past", time=ALERT - timedelta(minutes=1))])
    start(embedded, series=series())
    shutil.rmtree(embedded.settings.home / "cold")
    (embedded.settings.home / "cold").write_text("a volume that is not mounted")
    assert refuses_only_new_telemetry(embedded)


def test_with_s3_down_only_new_telemetry_is_refused(new_place, s3_server):
    with Relay(urlsplit(s3_server["cold_endpoint"]).port) as relay:
        memory = new_place(**s3_server).open(cold_endpoint=f"http://{HOST}:{relay.port}")
        memory.import_cases([case("past", time=ALERT - timedelta(minutes=1))])
        start(memory, series=series())
    assert refuses_only_new_telemetry(memory)

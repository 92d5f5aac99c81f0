"""How telemetry gets into an episode, a question and a case."""

import base64
import gzip
import json
import random
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pyarrow
import pyarrow.csv
import pyarrow.parquet
import pytest
from serving import client, served, token_for
from shop_telemetry import (
    ALERT,
    CALLS,
    MINUTES,
    everything,
    logs,
    series,
    stored_windows,
    unpacked,
)
from support import ids, write_lines

from casegraph.api.tools.session import Session
from casegraph.core.values import MAX_CONDITIONS
from casegraph.errors import BadRowsError, ConflictError, InvalidInputError, NotFoundError
from casegraph.graph_model import steps
from casegraph.graph_model.findings import findings_in
from casegraph.graph_model.inputs import Case, GivenFinding
from casegraph.recording import rereading


def start(memory, id="inc", **fields):
    return memory.start(id=id, scene="shop", **{"time": ALERT, **fields})


def said(episode):
    return " ".join(signal.text for signal in episode.telemetry.signals)


def test_telemetry_alone_opens_an_episode_with_signals_conditions_and_evidence(memory):
    alert = ALERT + timedelta(minutes=2)
    episode = start(memory, time=alert, **everything()).get()
    assert episode.time == alert
    assert abs(episode.telemetry.onset - ALERT) <= timedelta(minutes=1)
    assert episode.telemetry.signals[0].component == "cart"
    assert {signal.source for signal in episode.telemetry.signals} == {"series", "logs", "traces"}
    assert set(episode.telemetry.calls) == set(CALLS)
    assert set(episode.conditions) == set(episode.telemetry.conditions) != set()
    assert episode.decisions[0].evidence[0].summary == episode.telemetry.signals[0].text
    assert findings_in(episode) == ()


def test_a_question_finds_the_cause_that_showed_the_same_signals(embedded):
    cases = [
        dict(id=f"{name}{seed}", time=ALERT, cause=f"slow {name}", series=series(name, seed))
        for name in ("cart", "db")
        for seed in range(4)
    ]
    embedded.import_cases(cases, scene="shop")
    for name in ("cart", "db"):
        found = embedded.diagnose(scene="shop", series=series(name, seed=9), time=ALERT)
        assert found.causes[0].cause == f"slow {name}"
    assert len(list(embedded.export())) == len(cases)


def test_old_files_are_read_alike_with_no_time_at_all(embedded):
    episode = start(embedded, time=None, series=series()).get()
    assert abs(episode.telemetry.onset - ALERT) <= timedelta(minutes=1)


def test_a_callers_own_condition_wins_over_every_reading(embedded):
    name = next(iter(start(embedded, "plain", series=series()).get().conditions))
    episode = start(embedded, series=series(), conditions={name.upper(): "mine"})
    episode.attach(series=series(seed=1))
    assert episode.get().decisions[-1].conditions[name] == "mine"


def test_a_reading_keeps_within_an_episodes_conditions(embedded):
    own = {f"c{number}": 1 for number in range(MAX_CONDITIONS)}
    episode = start(embedded, series=series(), conditions=own).get()
    assert episode.conditions == own
    assert episode.telemetry.signals


def test_attached_parts_that_overlap_are_read_as_the_whole(memory):
    whole = start(memory, "whole", series=series(), logs=logs()).get()
    episode = start(memory, series=series(minutes=MINUTES[:45]), logs=logs(minutes=MINUTES[:45]))
    episode.attach(series=series(minutes=MINUTES[42:]), logs=logs(minutes=MINUTES[42:]))
    parts = episode.get()
    assert parts.telemetry.signals == whole.telemetry.signals
    assert parts.decisions[-1].conditions.items() >= whole.conditions.items()
    assert memory.window("inc").logs.num_rows == memory.window("whole").logs.num_rows
    assert findings_in(parts) == ()


@pytest.mark.parametrize("seed", range(3))
def test_a_retracted_attachment_leaves_nothing_in_later_readings(embedded, seed):
    chance = random.Random(seed)
    errors = ["disk full", "certificate expired", "quota exceeded", "deadlock detected"]
    episode = start(embedded, series=series())
    attached = {error: episode.attach(logs=logs(error=error)) for error in errors}
    for error in chance.sample(errors, 2):
        episode.retract(attached.pop(error).id)
    clean = start(embedded, "clean", series=series())
    for error in attached:
        clean.attach(logs=logs(error=error))
    assert episode.get().telemetry == clean.get().telemetry
    assert episode.get().decisions[-1].conditions == clean.get().decisions[-1].conditions
    assert embedded.window("inc").logs == embedded.window("clean").logs


def test_an_attachment_that_lands_meanwhile_is_read_too(place, monkeypatch):
    episode = start(place.open(), series=series())
    read_ahead = rereading.Rereader.read_ahead

    def overtaken(rereader, attached):
        read_ahead(rereader, attached)
        monkeypatch.setattr(rereading.Rereader, "read_ahead", read_ahead)
        place.open().episode("inc").attach(logs=logs(error="disk full"))

    monkeypatch.setattr(rereading.Rereader, "read_ahead", overtaken)
    episode.attach(logs=logs(error="quota exceeded"))
    assert "disk full" in said(episode.get())
    assert "quota exceeded" in said(episode.get())


def test_retries_are_repeats_whatever_form_the_telemetry_takes(place, memory):
    Path("metrics.csv").write_bytes(series())
    for form in (series(), "metrics.csv", gzip.compress(series()), series().decode()):
        episode = start(memory, series=form)
    for form in (logs(), logs().decode().splitlines()):
        episode.attach(logs=form, id="more")
    assert (episode.get().version, len(stored_windows(place))) == (2, 2)
    with pytest.raises(ConflictError):
        episode.attach(logs=logs("db"), id="more")
    with pytest.raises(ConflictError):
        start(memory, series=series("db"))


def test_calls_without_telemetry_keep_their_hashes():
    assert Case(text="leak", cause="seal").write_hash() == "3a55904a9bb194b31f459f236618264c"
    assert GivenFinding(cause="seal").write_hash() == "5287b826e6e7d88aa728784306c55747"


def test_telemetry_attached_after_confirmation_teaches_nothing(memory):
    episode = start(memory, series=series())
    episode.resolve("pool exhausted", component="cart")
    confirmed = episode.get()
    episode.attach(logs=logs(error="disk full"))
    later = episode.get()
    assert "disk full" in said(later)
    assert later.telemetry_when_confirmed == confirmed.telemetry
    assert later.conditions_when_confirmed == confirmed.conditions
    new = next(name for name in later.telemetry.conditions if name not in confirmed.conditions)
    where = {new: later.decisions[-1].conditions[new]}
    assert not memory.diagnose(scene="shop", series=series(), where=where).causes


def test_a_component_stays_with_its_cause_and_goes_with_a_correction(embedded):
    episode = start(embedded, text="slow")
    episode.resolve("pool exhausted", component="cart")
    episode.resolve("pool exhausted", action="restart")
    assert episode.get().component == "cart"
    episode.resolve("missing index")
    assert episode.get().component is None
    assert episode.get().confirmations[0].component == "cart"


def test_secrets_reach_neither_the_window_nor_the_episode(new_place):
    place, secret = new_place(), "hunter2-Zx81qLmv"
    url = f"postgres://app:{secret}@db/shop"
    episode = start(
        place.open(),
        logs=logs(error=f"cannot reach {url}"),
        series=series().replace(b"web.latency", f"{url}.latency".encode()),
        topology=[("web", url)],
    )
    (window,) = stored_windows(place).values()
    assert "cannot reach" in unpacked(window)
    assert secret not in unpacked(window) + episode.get().model_dump_json()


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"series": "no such.csv"}, "series: there is no file no such.csv"),
        ({"logs": ["app.log", "."]}, "logs: there is no file"),
        ({"logs": "."}, "logs: . is a folder"),
        ({"series": b"PAR1 cut short"}, "series: "),
        ({"series": 3.5}, "series: "),
        ({"logs": {"base64": "?"}}, "logs: is not valid base64"),
        ({"topology": [("web", "cart", "db")]}, "topology: give pairs"),
        ({"topology": {"web": "cart"}}, "topology: give pairs"),
        ({"series": series(), "time": "noon"}, "time: "),
    ],
)
def test_bad_telemetry_is_named_and_stores_nothing(new_place, given, problem):
    place = new_place()
    memory = place.open()
    episode = start(memory, "open", text="slow")
    for call in (memory.start, memory.diagnose, episode.attach):
        with pytest.raises(InvalidInputError, match=problem):
            call(**given)
    assert (len(list(memory.export())), episode.get().version) == (1, 1)
    assert stored_windows(place) == {}


def test_an_episode_takes_a_bounded_number_of_windows(embedded, monkeypatch):
    monkeypatch.setattr(steps, "MAX_WINDOWS", 2)
    episode = start(embedded, topology=CALLS)
    episode.attach(logs=logs())
    with pytest.raises(InvalidInputError, match="at most 2 times"):
        episode.attach(series=series())
    with pytest.raises(InvalidInputError, match="Give series, logs"):
        episode.attach()
    with pytest.raises(NotFoundError, match="no telemetry"):
        embedded.window(start(embedded, "bare", text="slow").id)


def case_file(form):
    """Two cases in a folder of their own, with paths that are relative to it."""
    Path("history/data").mkdir(parents=True)
    rows = []
    for name in ("cart", "db"):
        Path(f"history/data/{name}.csv").write_bytes(series(name))
        Path(f"history/data/{name}.log.gz").write_bytes(gzip.compress(logs(name)))
        telemetry = dict(series=f"data/{name}.csv", logs=f"data/{name}.log.gz", topology=CALLS)
        rows.append(
            dict(id=name, time=ALERT.isoformat(), cause="slow", component=name, **telemetry)
        )
    path = Path(f"history/cases.{form.split()[0]}")
    if form == "csv":
        table = pyarrow.Table.from_pylist([row | {"topology": json.dumps(CALLS)} for row in rows])
        pyarrow.csv.write_csv(table, path)
    elif form == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    else:
        write_lines(path, [row | ({} if form == "jsonl" else {"shift": "night"}) for row in rows])
    return path


@pytest.mark.parametrize("form", ["jsonl", "jsonl of another program", "csv", "parquet"])
def test_cases_name_files_beside_their_own_and_import_once(embedded, form):
    path = case_file(form)
    assert embedded.import_cases(path).added == embedded.import_cases(path).unchanged == 2
    episode = embedded.get("db")
    assert episode.component == episode.telemetry.signals[0].component == "db"
    assert episode.windows[0].kinds == ("series", "logs", "topology")
    assert set(episode.telemetry.calls) == set(CALLS)


def test_a_bad_file_is_a_bad_row_and_a_dry_run_stores_no_window(new_place):
    place, path = new_place(), case_file("jsonl")
    memory = place.open()
    assert memory.import_cases(path, dry_run=True).added == 2
    Path("history/data/db.csv").write_bytes(b"PAR1 cut short")
    with pytest.raises(BadRowsError, match=r"line 2: series: "):
        memory.import_cases(path)
    assert stored_windows(place) == {}
    report = memory.import_cases(path, skip_bad=True)
    assert (report.added, report.skipped, len(stored_windows(place))) == (1, 1, 1)


def test_a_tickets_own_columns_are_not_taken_for_telemetry(embedded):
    Path("tickets.csv").write_text("id,text,Series,Logs,Component\na,leak,X200,see above,pump\n")
    embedded.import_cases("tickets.csv")
    assert (embedded.get("a").telemetry, embedded.get("a").component) == (None, None)


def test_an_update_replaces_a_reading_and_one_without_telemetry_keeps_it(embedded):
    case = dict(id="a", time=ALERT, conditions={"region": "eu"})
    embedded.import_cases([case | {"logs": logs(error="disk full")}])
    new = case | {"logs": logs(error="quota exceeded")}
    embedded.import_cases([new], update=True)
    assert embedded.import_cases([new]).unchanged == 1
    embedded.import_cases([dict(id="a", text="slow", cause="quota")], update=True)
    embedded.import_cases([new | {"id": "fresh"}])
    updated, fresh = embedded.get("a"), embedded.get("fresh")
    assert (updated.conditions, updated.telemetry) == (fresh.conditions, fresh.telemetry)
    assert updated.decisions[0].evidence == fresh.decisions[0].evidence


@pytest.mark.parametrize("kind", ["series", "logs", "traces", "topology"])
def test_a_memory_that_is_served_opens_no_path_by_any_route(embedded, tmp_path, kind):
    path = tmp_path / "ours"
    path.write_bytes(json.dumps(CALLS).encode() if kind == "topology" else everything()[kind])
    start(embedded, **{kind: str(path)})
    remote = Session(embedded).memory
    routes = [
        remote.start,
        remote.diagnose,
        remote.episode("inc").attach,
        remote.start("slow").attach,
        remote.for_tenant("other").start,
        embedded.parts.episode_handle("inc").attach,
        lambda **case: remote.import_cases([case]),
    ]
    for route in routes:
        for given in (str(path), "ours", path):
            with pytest.raises(InvalidInputError, match="only Python and the command line"):
                route(**{kind: given})
    with pytest.raises(InvalidInputError, match="Only Python and the command line"):
        remote.import_cases(write_lines("cases.jsonl", [{"text": "leak"}]))


def test_an_import_over_http_takes_contents_and_no_path(new_place, tmp_path):
    place, path = new_place(), tmp_path / "app.log"
    path.write_bytes(logs())
    packed = {"base64": base64.b64encode(gzip.compress(logs())).decode()}
    token = token_for(place, "curator")
    with served(place) as server, client(server.url, token) as http:

        def post(**case):
            return http.post("/v1/cases", json=[{"id": "a", "time": ALERT.isoformat(), **case}])

        assert "only Python and the command line" in post(logs=str(path)).text
        assert post(logs=logs().decode()).json()["added"] == 1
        assert post(logs=packed).json()["unchanged"] == 1
        exported = http.get("/v1/export").json()
        assert "not a known field" in post(**exported, logs=str(path)).text
    assert ids(place.open(embedder="none").episodes().episodes) == ["a"]


def test_a_memory_without_telemetry_loads_no_reader():
    program = (
        "import sys, casegraph; casegraph.Memory(embedder='none').start('leak');"
        "print([name for name in ('pyarrow', 'casegraph.telemetry.logs') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"

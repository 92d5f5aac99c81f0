"""Files as people and their programs save them, from the import to the answer."""

import json
from pathlib import Path

import pytest
from support import ids, investigate

from casegraph import ReadOptions
from casegraph.errors import InvalidInputError
from casegraph.evaluation.history import HistoryReader
from casegraph.recording.import_rows import RowReader

SAMPLES = Path(__file__).parents[1] / "samples"
LOG = {"time": "opened_at", "cause": "closed_code", "conditions": "category"}


def imported(memory, name, **options):
    return memory.import_cases(SAMPLES / name, options=ReadOptions(**options))


def test_repeated_columns_are_one_list_of_tags(memory):
    imported(memory, "jira_labels.csv", id="issuekey", text="Summary", tags="Labels")
    assert memory.get("OPS-2").conditions == {"Labels": ["android", "ios"]}
    assert sorted(ids(memory.recall(where={"Labels": {"has": "ios"}}))) == ["OPS-1", "OPS-2"]


def test_a_header_in_another_case_is_the_same_condition(place):
    for month in ("january", "february"):
        place.run("import", SAMPLES / f"header_case_{month}.csv", "--conditions", "load")
    done = place.run("diagnose", "Pump pressure low", "--set", "load=0.95", "--json")
    assert (json.loads(done.stdout)["causes"][0]["cause"], done.stderr) == ("cavitation", "")
    assert place.open(embedder="none").scenes()[0].conditions == ("Load",)


def test_a_row_that_only_spells_a_name_otherwise_is_unchanged(embedded):
    def row(id, name):
        return {"id": id, "conditions": {name: 1}}

    embedded.import_cases([row("a", "Load"), row("b", "load"), row("b", "LOAD")])
    assert embedded.import_cases([row("a", "load"), row("b", "Load")]).unchanged == 2


def test_a_file_that_holds_two_spellings_keeps_them_apart(embedded):
    Path("both.csv").write_text("id,Load,load\na,1,\nb,,2\n")
    embedded.import_cases("both.csv", options=ReadOptions(conditions="*"))
    assert [embedded.get(id).conditions for id in "ab"] == [{"Load": 1}, {"load": 2}]


def test_a_skipped_row_leaves_no_spelling_behind(embedded):
    embedded.import_cases([{"id": "a", "text": "hum"}])
    embedded.import_cases([{"id": "a", "text": "hum", "cause": "RUST"}], skip_bad=True)
    embedded.import_cases([{"id": "b", "text": "leak", "cause": "rust"}])
    assert embedded.get("b").cause == "rust"


def test_an_event_log_gives_one_episode_a_ticket(memory):
    report = imported(memory, "event_log.csv", id="number", **LOG)
    assert (report.added, report.skipped) == (2, 0)
    assert "--event-log" in report.notes[-1]
    assert (memory.get("INC1").cause, memory.get("INC1").conditions) == (
        "dns",
        {"category": "network"},
    )
    assert imported(memory, "event_log.csv", id="number", **LOG).unchanged == 2


def test_rows_repeated_at_one_moment_count_once(memory):
    report = imported(memory, "event_log_repeats.csv", **LOG)
    assert report.added == 15
    assert "count once" in report.notes[-1]
    assert sum(episode.repeat for episode in memory.episodes(limit=20).episodes) == 11
    assert memory.diagnose(conditions={"category": "network"}).causes[0].cause == "cable"
    assert imported(memory, "event_log_repeats.csv", **LOG).unchanged == 15


def test_importing_again_marks_the_repeats_that_were_stored_unmarked(embedded, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RowReader, "_has_time_of_day", lambda *_: False)
        imported(embedded, "event_log_repeats.csv", **LOG)
    report = imported(embedded, "event_log_repeats.csv", **LOG)
    assert (report.added, report.updated, report.unchanged) == (0, 11, 4)


def test_equal_rows_with_only_a_date_are_separate_incidents(embedded):
    Path("days.csv").write_text("text,time\njam,2024-03-01\njam,2024-03-01\n")
    embedded.import_cases("days.csv", options=ReadOptions(tz="Asia/Tokyo"))
    assert [episode.repeat for episode in embedded.episodes().episodes] == [False, False]


@pytest.mark.parametrize("id", [None, "number"])
def test_an_evaluation_counts_a_ticket_once(id):
    reader = HistoryReader(None, ReadOptions(id=id, **LOG), scrub_secrets=True, skip_bad=False)
    cases = reader.read(SAMPLES / "event_log_repeats.csv", "past")
    assert [case.cause for case in cases] == ["dns", "cable", "cable", "cable"]


def test_fields_of_json_are_picked_as_columns_are(embedded):
    picked = {"text": "title,body", "time": "created_at", "owner": "user.login", "tags": "labels"}
    imported(embedded, "github_issues.json", id="number", **picked)
    issue = embedded.get("7")
    assert (issue.text, issue.owner) == ("Export hangs\nIt stops at 90%.", "someone")
    assert (issue.conditions, issue.time.hour) == ({"labels": ["bug"]}, 10)


def test_versions_stay_apart(embedded):
    imported(embedded, "versions.csv", conditions="Affects version")
    assert embedded.get("A-2").conditions == {"Affects version": "2.10"}
    assert ids(embedded.recall(where={"Affects version": "2.10"})) == ["A-2"]
    assert ids(embedded.recall(where={"Affects version": 2.1})) == ["A-1"]


def test_numbers_written_as_text_are_found_by_a_range(memory):
    imported(memory, "numbers_as_text.jsonl")
    assert sorted(ids(memory.recall(where={"load": {"gt": 0.8}}))) == ["n2", "n4"]
    assert memory.get("n3").conditions == {}


@pytest.mark.parametrize("date_format", [None, "day-first", "%d/%b/%y %I:%M %p"])
def test_german_months_are_read(embedded, date_format):
    imported(embedded, "jira_german_months.csv", date_format=date_format)
    assert [embedded.get(id).time.month for id in ("D-1", "D-2")] == [3, 10]


def test_an_unknown_encoding_is_asked_for(embedded):
    with pytest.raises(InvalidInputError, match=r"--encoding.*gb18030.*cp932.*cp1251.*cp1252"):
        imported(embedded, "gbk_tickets.csv")
    imported(embedded, "gbk_tickets.csv", encoding="gb18030")
    assert embedded.get("G-2").cause == "轴承磨损"


def test_a_table_of_questions_gives_its_conditions(new_place):
    place = new_place()
    imported(place.open(embedder="none"), "numbers_as_text.jsonl")
    questions = "No;Story;LOAD;Shift\r\nq;Pump low;0,93;a\r\nq;Pump low;0,6;b\r\n"
    Path("questions.csv").write_bytes(questions.encode("utf-16"))
    options = ("--from", "questions.csv", "--encoding", "utf-16", "--id", "no", "--text", "story")
    done = place.run("recall", *options, "--json")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["precedents"][0]["cause"] for each in answers] == ["cavitation", "drift"]
    assert "left out: Shift" in done.stderr


def test_a_question_is_read_in_the_kinds_that_the_memory_holds(new_place):
    place = new_place()
    held = {"app": "2.10", "labels": ["ios", "tls"]}
    place.open(embedder="none").import_cases([{"conditions": held}])
    Path("questions.csv").write_text("app,labels\n2.10,ios;tls\n")
    (answer,) = place.json("recall", "--from", "questions.csv")
    assert answer["precedents"][0]["differences"] == []


def test_output_survives_a_windows_code_page(new_place, monkeypatch):
    source, target = new_place(), new_place()
    memory = source.open(embedder="none")
    investigate(memory)
    memory.import_cases([{"id": "泵", "text": "冷却泵 😀", "cause": "轴承 → wear"}])
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "\\u8f74\\u627f" in source.run("show", "泵").stdout
    assert source.json("recall", "冷却泵")[0]["precedents"][0]["cause"] == "轴承 → wear"
    # As Notepad would save it.
    export = "\ufeff" + source.run("export").stdout.replace("\n", "\r\n")
    Path("export.jsonl").write_bytes(export.encode())
    copy = target.open(embedder="none")
    copy.import_cases("export.jsonl")
    assert list(copy.export()) == list(memory.export())

"""A cause that only says "not known" is not learned."""

import csv
import json

import pytest

from casegraph.case_files import ReadOptions
from casegraph.errors import InvalidInputError

ROWS = [
    {"text": "Portal is slow", "cause": cause, "action": "Restart"}
    for cause in ["leak", "Unknown", "Unknown", "TBD", "Unknown host"]
]
AS_CAUSES = ReadOptions(known_cause=["unknown", "tbd"])


@pytest.fixture(params=["rows", "csv", "jsonl"])
def source_of(request, tmp_path):
    def source(rows):
        if request.param == "rows":
            return rows
        path = tmp_path / f"cases.{request.param}"
        with path.open("w", newline="") as file:
            if request.param == "csv":
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
            else:
                file.writelines(json.dumps(row) + "\n" for row in rows)
        return path

    return source


def causes_in(memory):
    return {each.name for each in memory.causes.list()}


def test_such_rows_are_open_and_counted(embedded, source_of):
    report = embedded.import_cases(source_of(ROWS))
    assert report.added == 5
    assert "not known: 'Unknown' (2), 'TBD' (1)." in " ".join(report.notes)
    assert causes_in(embedded) == {"leak", "Unknown host"}
    assert [each.action for each in embedded.episodes(status="open").episodes] == ["Restart"] * 3
    assert embedded.import_cases(source_of(ROWS)).unchanged == 5


def test_any_wording_can_be_declared_a_cause(embedded, source_of):
    rows = [{"text": "Hums", "cause": "N/A"}, {"text": "Quiet", "cause": "None"}]
    embedded.import_cases(source_of(rows), options=ReadOptions(known_cause=["n/a", "None"]))
    assert causes_in(embedded) == {"N/A", "None"}
    with pytest.raises(InvalidInputError, match="both --known-cause and --unknown-cause"):
        ReadOptions(known_cause="None", unknown_cause="none")


def test_a_row_keeps_its_id_however_its_cause_is_read(embedded, source_of):
    rows = [{"text": "Hums", "cause": cause} for cause in ["N/A", "?", "#REF!", "TBD"]]
    embedded.import_cases(rows, options=ReadOptions(known_cause=[row["cause"] for row in rows]))
    assert embedded.import_cases(source_of(rows)).unchanged == 4


def test_declaring_it_later_confirms_the_same_episodes(embedded, source_of):
    embedded.import_cases(source_of(ROWS))
    report = embedded.import_cases(source_of(ROWS), options=AS_CAUSES, update=True)
    assert (report.added, report.updated) == (0, 3)
    assert causes_in(embedded) == {row["cause"] for row in ROWS}


def test_an_update_that_does_not_know_keeps_the_stored_cause(embedded):
    row = {"id": "1", "text": "Slow", "cause": "leak", "component": "cart"}
    embedded.import_cases([row])
    embedded.import_cases([row | {"text": "Very slow", "cause": "TBD"}], update=True)
    episode = embedded.get("1")
    assert (episode.text, episode.cause, episode.component) == ("Very slow", "leak", "cart")


def test_those_learned_earlier_are_withdrawn_and_no_import_doubles_them(new_place):
    place = new_place("sqlite")
    memory = place.open(embedder="none")
    memory.import_cases(ROWS, options=AS_CAUSES)
    assert memory.import_cases(ROWS, update=True).unchanged == 5
    rows = "\n".join(map(json.dumps, ROWS))
    advice = place.run("import", "-", stdin=rows).stderr
    assert "`casegraph causes withdraw -- Unknown TBD`" in advice
    assert "Reopened 2 episodes of 'Unknown'" in place.run("causes", "withdraw").stdout
    memory = place.open(embedder="none")
    assert memory.import_cases(ROWS, update=True).unchanged == 5
    assert causes_in(memory) == {"leak", "Unknown host"}

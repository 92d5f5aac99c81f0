"""One thing is read as one, and alike in every format."""

import json
import random
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from casegraph.case_files import CaseFile, ReadOptions
from casegraph.errors import InvalidInputError
from casegraph.facts.files import read_facts


@pytest.fixture(params=["csv", "xlsx", "parquet", "picked json", "json cases"])
def values_of(request, tmp_path, fields_of):
    """Reads a condition that holds these texts."""

    def values_of(name, cells):
        path = tmp_path / f"cases.{'jsonl' if 'json' in request.param else request.param}"
        options = ReadOptions(conditions=name)
        if request.param == "csv":
            path.write_text(f"text,{name}\n" + "".join(f'a,"{c}"\n' for c in cells), "utf-8")
        elif request.param == "xlsx":
            book = Workbook()
            for row in [("text", name), *(("a", cell) for cell in cells)]:
                book.active.append(row)
            book.save(path)
        elif request.param == "parquet":
            pq.write_table(pa.table({"text": ["a"] * len(cells), name: cells}), path)
        elif request.param == "picked json":
            path.write_text(json.dumps([{"text": "a", name: cell} for cell in cells]))
        else:
            path.write_text(json.dumps([{"conditions": {name: cell}} for cell in cells]))
            options = ReadOptions()
        return [case.get("conditions", {}).get(name) for case in fields_of(CaseFile(path, options))]

    return values_of


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("app", ["2.9", "2.10", "2.11"]),
        ("app", ["2.1", "2.2", "2.2.1"]),
        ("app", ["2.1", "2.2", "3.0-beta"]),
        ("appVersion", ["0.10", "0.50"]),
        ("Error code", ["1E5", "12"]),
        ("alarm", ["12", "7", "E42"]),
        ("status", ["500", "404", "timeout"]),
        ("room", ["007", "12", "1200"]),
        ("caller", ["+4930123456", "+4930123457"]),
        ("sim", ["89490200001234567890", "89490200001234567891"]),
        ("polarity", ["+", "-"]),
        ("region", ["NA", "EU", "none"]),
    ],
)
def test_codes_stay_words(values_of, name, cells):
    assert values_of(name, cells) == cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0.90", "0.9", "0.10"], [0.9, 0.9, 0.1]),
        (["2.1", "2.10", "3.45"], [2.1, 2.1, 3.45]),
        (["0,90", "unknown", "#WERT!", "#SPILL!", "####"], [0.9, None, None, None, None]),
        (["north", "#N/A", "#REF!", "N/A", "?", "NULL", "-"], ["north", *[None] * 6]),
    ],
)
def test_quantities_are_numbers_and_markers_are_missing(values_of, cells, expected):
    assert values_of("x", cells) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", "id,text,cause,owner,action,detail,time\n#REF!,a,#N/A,-,n/a,#NAME?,?"),
        ("c.jsonl", '{"id": "#REF!", "text": "a", "cause": "#N/A", "owner": "-", "time": "?"}'),
    ],
)
def test_no_field_takes_a_marker(open_text, fields_of, name, content):
    """But for the cause, which the import judges."""
    assert fields_of(open_text(content, name)) == [{"text": "a", "cause": "#N/A"}]


def test_no_fact_takes_a_marker(tmp_path):
    path = tmp_path / "facts.csv"
    path.write_text("subject,predicate,value,unit\np,limit,#REF!,\np,colour,red,N/A\np,gap,-,\n")
    file = read_facts(path)
    assert [row.fields for row in file.rows] == [
        {"subject": "p", "predicate": "colour", "value": "red"}
    ]
    assert any("'#REF!' (1), '-' (1)" in note for note in file.notes)


def test_an_export_keeps_what_was_stored(open_text, fields_of):
    line = {"cause": "N/A", "conditions": {"a": "0.90", "b": "?"}, "trajectory": {}}
    assert fields_of(open_text(json.dumps(line), "c.jsonl")) == [line]
    with pytest.raises(InvalidInputError, match="trajectories would be lost"):
        open_text(json.dumps(line), "c.jsonl", cause="cause")


def test_json_that_needs_no_mending_keeps_its_content_and_so_its_id(open_text, fields_of):
    cases = [{"conditions": {"status": "500", "load": load}} for load in (0.5, "0.6", "high")]
    assert fields_of(open_text(json.dumps(cases), "c.json")) == cases


def test_an_id_that_a_spreadsheet_rounded_is_a_bad_row(open_text):
    (row,) = open_text("id,text\n1.23457E+11,a\n").rows()
    assert "rounded" in row.problems[0][1]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tags": "labels"}, {"conditions": {"Labels": ["a", "b"]}}),
        ({"conditions": "Lab*"}, {"conditions": {"Labels": ["a", "b"]}}),
        ({"conditions": "Labels (2)"}, {"conditions": {"Labels (2)": "b"}}),
        ({"text": "Labels"}, {"text": "a\nb\na"}),
        ({"metadata": "Labels"}, {"metadata": {"Labels": ["a", "b"]}}),
    ],
)
def test_repeated_columns_are_one(open_text, fields_of, options, expected):
    file = open_text("text,Labels,Labels,Labels,Labels\nt,a,b,,a\n", **options)
    assert fields_of(file) == [{"text": "t", **expected}]


def test_columns_that_differ_only_in_case_stay_two(open_text, fields_of):
    def conditions(picked):
        return fields_of(open_text("Load,load\n1,2\n", conditions=picked))[0]["conditions"]

    assert conditions("*") == conditions("Load,load") == {"Load": 1, "load": 2}
    assert conditions("load") == {"load": 2}
    with pytest.raises(InvalidInputError, match="several columns"):
        conditions("LOAD")


def test_rows_that_may_be_two_tickets_are_not_merged_unasked(open_text):
    content = "id,text,cause\n1,printer jam,\n2,hum,fan\n1,no toner,empty\n"
    good, bad = open_text(content).cases()
    assert good.fields["id"] == "2"
    assert "--event-log" in bad.problems[0][1]
    _, ticket = open_text(content, event_log=True).cases()
    assert ticket.fields == {"id": "1", "text": "printer jam\nno toner", "cause": "empty"}


def test_a_ticket_with_a_bad_row_is_not_read_in_an_earlier_state(open_text):
    (row,) = open_text("id,text,time\n1,a,2024-03-01\n1,a,soon\n").cases()
    assert (row.place, row.problems[0][0]) == ("line 3", "time")


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_timed_events_does_not_matter(open_text, seed):
    events = [
        {"id": id, "text": "a", "time": f"2024-03-0{day}", "cause": f"{id}{day}"}
        for id in "xyz"
        for day in range(1, 5)
    ]
    random.Random(seed).shuffle(events)
    tickets = [
        row.fields for row in open_text(json.dumps(events), "c.json", event_log=True).cases()
    ]
    assert sorted(ticket["cause"] for ticket in tickets) == ["x4", "y4", "z4"]
    assert {ticket["time"] for ticket in tickets} == {datetime(2024, 3, 1, tzinfo=UTC)}


@pytest.mark.parametrize("indent", [None, 2])
def test_pages_of_an_api_are_read_one_after_another(open_text, indent):
    pages = [{"total": 2, "issues": [{"key": key, "f": {"s": "a"}}]} for key in "xy"]
    content = "".join(json.dumps(page, indent=indent) for page in pages)
    rows = list(open_text(content, "c.json", id="key", text="f.s").rows())
    assert [row.fields["id"] for row in rows] == ["x", "y"]
    assert rows[1].place == "item 2, issues 1"


def test_another_programs_json_names_its_fields(open_text):
    with pytest.raises(InvalidInputError, match=r"--text.*'title', 'user', 'user\.login'"):
        open_text('[{"title": "a", "user": {"login": "b"}}]', "c.json")


@pytest.mark.parametrize(
    "cell", ["3/févr./10", "3. Februar 2010", "03-fev-2010", "3 febbraio 2010"]
)
def test_months_in_other_languages(column, fields_of, cell):
    assert fields_of(column("time", [cell]))[0]["time"] == datetime(2010, 2, 3, tzinfo=UTC)


@pytest.mark.parametrize("date_format", [None, "%d/%b/%y"])
def test_an_unknown_month_names_the_languages(column, date_format):
    (row,) = column("time", ["12/paź/24"], date_format=date_format).rows()
    assert "English" in row.problems[0][1]


def test_one_date_settles_the_order_for_a_whole_json_file(open_text, fields_of):
    file = open_text('{"text": "a", "time": "2/3/10"}\n{"text": "a", "time": "13/3/10"}', "c.jsonl")
    assert [case["time"].month for case in fields_of(file)] == [3, 3]


@pytest.mark.parametrize(
    ("content", "message"), [("", "no rows"), ("// note", "line 1 is not JSON")]
)
def test_json_without_fields_to_pick_says_why(open_text, content, message):
    with pytest.raises(InvalidInputError, match=message):
        open_text(content, "c.json", text="title")

import io
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from casegraph.case_files import ReadOptions
from casegraph.errors import InvalidInputError
from casegraph.facts.files import FactFile, read_facts
from casegraph.facts.models import GivenFact

HEAD = "subject,predicate,value"
PUMP = {"subject": "pump", "predicate": "limit", "value": 3.5}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def read(text: str, name: str = "facts.csv", **options: Any) -> FactFile:
    Path(name).write_bytes(text.encode())
    return read_facts(name, ReadOptions(**options))


def good(file: FactFile) -> list[dict[str, Any]]:
    for row in file.rows:
        assert not row.problems
        GivenFact(**row.fields)
    return [row.fields for row in file.rows]


def one_value(predicate: str, cell: str, unit: str = "", **options: Any) -> FactFile:
    quoted = cell.replace('"', '""')
    return read(f'{HEAD},unit\npump,{predicate},"{quoted}",{unit}\n', **options)


@pytest.mark.parametrize(
    ("predicate", "cell", "unit", "value"),
    [
        ("limit", "3.50", "MPa", 3.5),
        ("limit", "3,5", "MPa", 3.5),
        ("limit", "1,500.5", "rpm", 1500.5),
        ("stages", "3", "", 3),
        ("load", "65%", "", 0.65),
        ("load", "65%", "%", 65),
        ("sealed", "TRUE", "", True),
        ("modes", '["a", 2]', "", ["a", 2]),
        ("range", '{"max": 4}', "", {"max": 4}),
        ("label", '"2.10"', "", "2.10"),
        ("firmware_version", "2.10", "", "2.10"),
        ("Part Number", "1200", "", "1200"),
        *[
            ("label", text, "", text)
            for text in (
                "007",
                "None",
                "1.2.3",
                "192.168.100.200",
                "+4930123456",
                "12E3",
                "[draft]",
            )
        ],
    ],
)
def test_each_value_has_its_own_type(predicate: str, cell: str, unit: str, value: Any) -> None:
    (fields,) = good(one_value(predicate, cell, unit))
    assert (fields["value"], type(fields["value"])) == (value, type(value))


@pytest.mark.parametrize(("cell", "note"), [("2.10", "'2.10' as 2.1"), ("None", "kept as words")])
def test_a_doubtful_value_gets_a_note(cell: str, note: str) -> None:
    assert note in one_value("gap", cell).notes[0]


def test_a_number_that_reads_two_ways_is_not_guessed() -> None:
    with pytest.raises(InvalidInputError, match=r"'1,500' on line 2.*--decimal"):
        one_value("speed", "1,500")
    assert good(one_value("speed", "1,500", decimal="."))[0]["value"] == 1500
    settled = read(f'{HEAD}\npump,limit,3.5\npump,speed,"1,500"\n')
    assert "'1,500' as 1500" in settled.notes[0]


def test_a_spreadsheet_export_is_read() -> None:
    file = read(
        "\ufeffPlant limits;;;;;;;;\r\n\r\n"
        "Subject;Attribute;VALUE;Valid From;valid-to;Trust;Policy;Confidence;Page\r\n"
        "pump;limit;3,5;01.02.2026;31.12.2026;Trusted;Weighted Average;0,9;4\r\n;;;;;;;;\r\n"
        "pump;firmware;2.10;;n/a;;;;\r\n",
        tz="+01:00",
    )
    assert good(file) == [
        PUMP
        | {
            "valid_from": datetime(2026, 1, 31, 23, tzinfo=UTC),
            "valid_until": datetime(2026, 12, 30, 23, tzinfo=UTC),
        }
        | {
            "trust": "trusted",
            "policy": "weighted_average",
            "confidence": 0.9,
            "metadata": {"Page": 4},
        },
        {"subject": "pump", "predicate": "firmware", "value": "2.10"},
    ]
    assert any("metadata" in note and "'Page'" in note for note in file.notes)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (f"{HEAD},valid_untill", "Did you mean 'valid_until'"),
        (f"{HEAD},scen", "Did you mean 'scene'"),
        (f"{HEAD},rloe", "Did you mean 'role'"),
        (f"{HEAD},Value", "several columns give the value"),
        ("subject,value,unit,scene", "no 'predicate' column"),
    ],
)
def test_a_wrong_header_is_refused(header: str, message: str) -> None:
    with pytest.raises(InvalidInputError, match=message):
        read(f"{header}\na,b,c,d\n")


def test_other_columns_are_metadata() -> None:
    file = read(
        f'{HEAD},metadata.scen,score,note,metadata\npump,limit,3.5,x,2,y,"{{""page"": 4}}"\n'
    )
    assert good(file)[0]["metadata"] == {"scen": "x", "score": 2, "note": "y", "page": 4}


def test_a_bad_cell_spoils_only_its_row() -> None:
    file = read(f'{HEAD},confidence,valid_from\na,b,"[1, 2,]",high,soon\npump,limit,3.5,,\n')
    assert [name for name, _ in file.rows[0].problems] == ["value", "confidence", "valid_from"]
    assert (file.rows[1].fields, file.rows[1].problems) == (PUMP, ())


def test_a_workbook_gives_the_sheet_with_facts() -> None:
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Limits")
    for row in (
        ["Subject", "Predicate", "Value"],
        PUMP.values(),
        ["pump", "built", datetime(2020, 5, 1)],
    ):
        sheet.append(list(row))
    book.save("facts.xlsx")
    assert [fields["value"] for fields in good(read_facts("facts.xlsx"))] == [3.5, "2020-05-01"]


@pytest.mark.parametrize("value", [3.5, [1, 2], {"min": 1, "max": 4}])
def test_parquet_keeps_its_types(value: Any) -> None:
    fact = PUMP | {"value": value, "metadata": {"page": 4}}
    pq.write_table(pa.Table.from_pylist([fact]), "facts.parquet")
    assert good(read_facts("facts.parquet")) == [fact]


def test_json_is_untouched_but_for_its_times(monkeypatch: pytest.MonkeyPatch) -> None:
    given = {"value": None, "unit": "007", "scen": "x"}
    text = json.dumps([given | {"valid_from": "01/02/2026"}, 5])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    first, second = read_facts("-", ReadOptions(date_format="day-first")).rows
    assert first.fields == given | {"valid_from": datetime(2026, 2, 1, tzinfo=UTC)}
    assert "not a JSON object" in second.problems[0][1]


def test_front_matter_fills_a_document() -> None:
    front = (
        "---\r\nScene: no\r\ntrust: Trusted\r\nvalid from: 2026-01-01\r\n"
        "version: 2.10\r\nconfidence: 0.50\r\n---"
    )
    assert good(read(f"{front}\r\n\r\n# Pumps\r\n", "manual.md")) == [
        {"kind": "document", "subject": "manual.md", "predicate": "document", "value": "# Pumps\n"}
        | {
            "scene": "no",
            "trust": "trusted",
            "valid_from": datetime(2026, 1, 1, tzinfo=UTC),
            "confidence": 0.5,
        }
        | {"metadata": {"version": "2.10"}}
    ]


def test_a_rule_is_not_front_matter_and_a_format_makes_text_a_table() -> None:
    assert good(read("---\nPumps\n---\n", "a.txt"))[0]["value"] == "---\nPumps\n---\n"
    assert good(read(f"{HEAD}\npump,limit,3.5\n", "a.txt", format="csv")) == [PUMP]


@pytest.mark.parametrize(
    ("front", "message"),
    [
        ("rol: x\nrole: y\n---", "Did you mean 'role'"),
        ("role: x", "never closed"),
        ("a: b\nc: d: e\n---", "line 3"),
    ],
)
def test_bad_front_matter_is_refused(front: str, message: str) -> None:
    with pytest.raises(InvalidInputError, match=message):
        read(f"---\n{front}\nText\n", "a.md")


@pytest.mark.parametrize(
    ("name", "option"), [("a.csv", "cause"), ("a.md", "sheet"), ("a.jsonl", "sheet")]
)
def test_options_that_do_not_apply_are_refused(name: str, option: str) -> None:
    with pytest.raises(InvalidInputError, match=f"--{option} cannot be used"):
        read("x", name, **{option: "x"})


def test_odd_spaces_in_a_name_do_not_make_another_name() -> None:
    assert good(read(f"{HEAD}\ncooling\xa0 pump,limit,1\n"))[0]["subject"] == "cooling pump"

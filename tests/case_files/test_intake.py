"""Cases, facts, evaluations and questions share one loop, so they word bad rows alike."""

import json
import random
from pathlib import Path

import pytest

from casegraph.case_files import CaseFile, Row, json_objects
from casegraph.case_files.intake import BadRow, read_rows
from casegraph.core.validation import FieldError
from casegraph.errors import BadRowsError, InvalidInputError


def test_every_row_gets_its_outcome_in_turn():
    def accept(row):
        if "load" not in row.fields:
            raise FieldError([("load", "is needed")])
        return row.fields["load"]

    rows = [
        Row("line 2", {}),
        Row("line 3", {"load": 1}),
        Row("line 4", {"load": 2}, (("row", "is cut off"),)),
    ]
    outcomes = read_rows(rows, accept, source_name="a.csv", column_of=str.title)
    assert [
        (each.row.place, each.reason) if isinstance(each, BadRow) else each for each in outcomes
    ] == [("a.csv, line 2", "Load: is needed"), 1, ("a.csv, line 4", "Row: is cut off")]


def test_a_fault_of_the_whole_file_is_never_taken_for_a_bad_row():
    def rows():
        yield Row("line 1", {})
        raise InvalidInputError("this is not UTF-8 text")

    with pytest.raises(InvalidInputError, match="not UTF-8"):
        list(read_rows(rows(), lambda row: row))


def test_a_bad_fact_names_its_file_and_its_column(embedded):
    Path("a.csv").write_text("subject,predicate,value\npump,limit,3\n")
    Path("b.csv").write_text("subject,predicate,value,Trust Level\nfan,limit,4,blind\n")
    with pytest.raises(BadRowsError) as raised:
        embedded.facts.import_facts(["a.csv", "b.csv"])
    [problem] = raised.value.problems
    assert problem.startswith("b.csv, line 2: Trust Level: ")


@pytest.mark.parametrize("seed", range(20))
def test_a_json_condition_reads_the_same_however_the_rows_are_batched(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    values = draw.sample(["0,65", "1,5", "07", "2.10", "N/A", "NA", "-", "+", "hot", "true", 3], 4)
    cases = [{"conditions": {"x": draw.choice(values)}} for _ in range(30)]
    path = tmp_path / "cases.jsonl"
    path.write_text("\n".join(map(json.dumps, cases)))

    def reading():
        file = CaseFile(path)
        return list(file.rows()), file.notes()

    all_at_once = reading()
    monkeypatch.setattr(json_objects, "_BATCH_CHARACTERS", 1)
    assert reading() == all_at_once

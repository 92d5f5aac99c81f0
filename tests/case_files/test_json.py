import io
import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from casegraph.case_files import CaseFile
from casegraph.case_files.tables import text_file
from casegraph.errors import InvalidInputError


def test_objects_pass_through(open_text, fields_of):
    case = {"text": " a\u2028b ", "conditions": {"v": "2.10"}, "trajectory": {"x": [None]}, "k": 3}
    file = open_text(json.dumps(case, ensure_ascii=False), "c.txt")
    assert fields_of(file) == [case]
    assert file.columns() == []


def test_time_missing_values_and_unknown_cause_are_applied(open_text, fields_of):
    line = (
        '{"time": "2/3/10", "cause": "Other", "url": null, '
        '"conditions": {"a": "?", "b": null, "c": NaN, "d": 0}}'
    )
    file = open_text(
        line, "c.jsonl", na="?", unknown_cause="other", date_format="month-first", tz="+01:00"
    )
    assert fields_of(file) == [
        {"time": datetime(2010, 2, 2, 23, tzinfo=UTC), "conditions": {"d": 0}}
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a"', "not JSON"),
        ("[1]", "not a JSON object"),
        ('{"conditions": {"a": 1, "a": 2}}', "'a' twice"),
        ('{"a": ' + "[" * 200 + "]" * 200 + "}", "nested"),
        ('{"a": ' + "[" * 100_000, "nested"),
        ('{"a": ' + "1" * 5000 + "}", "digits"),
        ('{"text": "\\ud800"}', "surrogate"),
        ('{"time": "2/3/10"}', "--date-format"),
        ('{"time": {"a": 1}}', "not a date"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_one_bad_row(open_text, line, message):
    bad, good = open_text(f'\n{line}\n{{"text": "b"}}\n', "c.jsonl").rows()
    assert bad.place == "line 2"
    assert message in bad.problems[0][1]
    assert (good.place, good.fields, good.problems) == ("line 3", {"text": "b"}, ())


def test_an_overlong_line_is_one_bad_row(open_text, monkeypatch):
    monkeypatch.setattr(text_file, "MAX_LINE", 20)
    rows = open_text("x" * 70 + '\n{"text": "b"}\n', "c.jsonl").rows()
    assert [(row.place, bool(row.problems)) for row in rows] == [
        ("line 1", True),
        ("line 2", False),
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_one_array_is_read(open_text, fields_of, indent):
    cases = [{"text": "a"}, {"text": "b"}]
    assert fields_of(open_text(json.dumps(cases, indent=indent), "c.json")) == cases


def test_options_of_other_formats_are_refused(open_text):
    with pytest.raises(InvalidInputError, match="--sheet, --delimiter cannot be used"):
        open_text("{}", "c.jsonl", sheet="a", delimiter=";")


def test_standard_input_can_be_read_again_even_in_mid_pass(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"text": "a"}\n' * 5000)))
    file = CaseFile("-")
    assert [file.total for _ in file.rows()] == [5000] * 5000
    assert [row.fields for row in file.rows()] == [{"text": "a"}] * 5000


def test_importing_the_package_loads_no_table_library():
    code = "import sys, casegraph.case_files; print({'pyarrow', 'openpyxl'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

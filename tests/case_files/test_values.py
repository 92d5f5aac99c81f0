from datetime import UTC, datetime

import pytest

from casegraph.errors import InvalidInputError


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1", "-2.5", "1e3", ".5", "+4"], {}, [1, -2.5, 1000, 0.5, 4]),
        (["1,234.5", "1,234", "12,34,567"], {}, [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "1\xa0234,5"], {}, [1234.5, 1234, 1234.5]),
        (["0,125", "1,250"], {}, [0.125, 1.25]),
        (["1,250"], {"decimal": ","}, [1.25]),
        (["1.250"], {}, [1.25]),
        (["(5)", "5-", "−5", "５", "8.2%"], {}, [-5, -5, -5, 5, 0.082]),
        (["UNKNOWN", "????", "N/A", "-", "#DIV/0!", "", "7"], {}, [None] * 6 + [7]),
        (["-999", "-999.0", "Not Read", "7"], {"na": ["-999", "not read"]}, [None, None, None, 7]),
        (["TRUE", "false", "n/a"], {}, [True, False, None]),
        (["NA", "EU", "US", "none", "7"], {}, ["NA", "EU", "US", "none", "7"]),
        (["02134", "77002"], {}, ["02134", "77002"]),
        (
            ["a; b|c,a", "['x, y', 'z']", "[]", "500"],
            {"tags": "x"},
            [["a", "b", "c"], ["x, y", "z"], None, ["500"]],
        ),
    ],
)
def test_conditions_take_their_columns_kind(column, fields_of, cells, options, expected):
    found = [
        case.get("conditions", {}).get("x")
        for case in fields_of(column("x", cells, conditions="x", **options))
    ]
    assert found == expected
    assert [isinstance(value, bool) for value in found] == [
        isinstance(value, bool) for value in expected
    ]


def test_markers_read_as_missing_are_reported(column):
    file = column("x", ["1", "????", "????", ""], conditions="x")
    report = file.columns()[1]
    assert (report.role, report.kind, report.filled, report.missing) == (
        "condition",
        "number",
        1,
        3,
    )
    assert report.note == "read as missing: '????' (2)"
    assert file.notes() == ["Column 'x': read as missing: '????' (2)."]


@pytest.mark.parametrize(
    ("stray", "advice"), [("about 3", "--na 'about 3'"), ("1e999", "finite"), ("3,5", "--decimal")]
)
def test_a_stray_among_numbers_is_a_bad_row(column, stray, advice):
    first, _, bad = column("x", ["1.5", "2.5", stray], conditions="x").rows()
    assert first.fields["conditions"] == {"x": 1.5}
    assert (bad.place, bad.problems[0][0]) == ("line 4", "x")
    assert advice in bad.problems[0][1]


@pytest.mark.parametrize(("cell", "separator"), [("1,250", ","), ("1.250", ";")])
def test_an_ambiguous_number_asks_for_the_decimal_mark(column, cell, separator):
    with pytest.raises(InvalidInputError, match=r"on line 2 .* --decimal"):
        list(column("x", [cell], separator, conditions="x").rows())


def test_other_columns_settle_the_decimal_mark(open_text, fields_of):
    assert fields_of(open_text("a;b\n1.250;0,5\n", conditions="*")) == [
        {"conditions": {"a": 1250, "b": 0.5}}
    ]


def test_metadata_never_makes_a_bad_row(column, fields_of):
    cases = fields_of(column("x", ["1", "2", "see above"], metadata="x"))
    assert [case["metadata"]["x"] for case in cases] == ["1", "2", "see above"]


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["2010-02-03T23:35:00Z"], {"tz": "Asia/Tokyo"}),
        (["2010-02-04 00:35"], {"tz": "Europe/Berlin"}),
        (["2010-02-03 18:35"], {"tz": "-05:00"}),
        (["2/3/10 23:35", "2/13/10 23:35"], {}),
        (["03.02.2010 23:35", "13.02.2010"], {}),
        (["3/2/10 23:35"], {"date_format": "day-first"}),
        (["2/3/10 23:35", "2010-02-03"], {"date_format": "%m/%d/%y %H:%M"}),
        (["2010/2/3 23:35:00"], {}),
        (["03/Feb/10 11:35 PM"], {}),
        (["Thu, February 4th, 2010 12:35 AM +0100"], {}),
        (["1265240100"], {"date_format": "unix"}),
        (["1265240100000"], {"date_format": "unix-ms"}),
        (["40212.98263889"], {"date_format": "excel"}),
    ],
)
def test_times(column, fields_of, cells, options):
    assert fields_of(column("time", cells, **options))[0]["time"] == datetime(
        2010, 2, 3, 23, 35, tzinfo=UTC
    )


@pytest.mark.parametrize("cells", [["2/3/10", "4/5/10"], ["2/13/10", "13/2/10"]])
def test_dates_of_unsettled_order_stop_the_import(column, cells):
    with pytest.raises(InvalidInputError, match="--date-format day-first"):
        list(column("time", cells).rows())


@pytest.mark.parametrize(
    "cell", ["2010-02-30", "yesterday", "40212", "0001-01-01T00:00+05:00", "2/13/10 25:00"]
)
def test_a_bad_time_is_a_bad_row(column, cell):
    (row,) = column("When", [cell], time="when").rows()
    assert row.problems[0][0] == "When"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tz": "Europe/Berln"}, "Europe/Berlin"),
        ({"date_format": "DD/MM/YYYY"}, "strptime"),
        ({"encoding": "base64"}, "--encoding"),
        ({"delimiter": ";;"}, "one character"),
        ({"sheet": "Log"}, "--sheet cannot be used"),
        ({"header_row": 9}, "--header-row 9"),
    ],
)
def test_bad_options_are_named(open_text, options, message):
    with pytest.raises(InvalidInputError, match=message):
        open_text("text\na\n", **options)

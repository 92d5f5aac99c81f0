import csv
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from casegraph.case_files import CaseFile, ReadOptions
from casegraph.errors import InvalidInputError


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.fixture
def open_book(tmp_path):
    def open_book(book, **options):
        book.save(tmp_path / "cases.xlsx")
        return CaseFile(tmp_path / "cases.xlsx", ReadOptions(**options))

    return open_book


@pytest.fixture
def open_parquet(tmp_path):
    def open_parquet(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "cases.parquet")
        return CaseFile(tmp_path / "cases.parquet", ReadOptions(**options))

    return open_parquet


@pytest.mark.parametrize("seed", range(20))
def test_the_same_data_gives_the_same_cases_in_every_format(
    tmp_path, open_book, open_parquet, fields_of, seed
):
    rng = random.Random(seed)
    rows, expected = [], []
    for number in range(rng.randint(1, 30)):
        moment = datetime(2010, 1, 13) + timedelta(minutes=rng.randrange(10**6) if number else 0)
        text = "a" + "".join(rng.choices('b ,;"\t\né泵|', k=rng.randrange(12))) + "z"
        conditions = {
            "load": rng.choice([None, rng.randint(-5, 5000), round(rng.uniform(-9, 9000), 2)]),
            "site": rng.choice([None, "north", "süd"]),
            "alarm": rng.choice([None, True, False]),
            "age": number,
        }
        rows.append({"id": float(number), "time": moment, "text": text, **conditions})
        known = {name: value for name, value in conditions.items() if value is not None}
        expected.append(
            {
                "id": str(number),
                "time": moment.replace(tzinfo=UTC),
                "text": text,
                "conditions": known,
            }
        )

    delimiter, decimal = rng.choice([(",", "."), (";", ","), ("\t", ".")])
    dates = rng.choice(["%Y-%m-%d %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M"])
    with (tmp_path / "cases.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        for row in rows:
            load = "" if row["load"] is None else str(row["load"]).replace(".", decimal)
            writer.writerow(
                row | {"id": int(row["id"]), "time": row["time"].strftime(dates), "load": load}
            )

    assert fields_of(CaseFile(tmp_path / "cases.csv", ReadOptions(conditions="*"))) == expected
    book = workbook(list(rows[0]), *(list(row.values()) for row in rows))
    assert fields_of(open_book(book, conditions="*")) == expected
    assert (
        fields_of(
            open_parquet({name: [row[name] for row in rows] for name in rows[0]}, conditions="*")
        )
        == expected
    )


def test_a_sheet_is_read_as_it_is_shown(open_book, fields_of):
    book = workbook(
        ["Incident log"],
        [],
        ["id", "text", "cause"],
        [7, "a_x000D_\nb", "wear"],
        [8, "c"],
        [9, "d"],
    )
    book.active["A4"].number_format = "000"
    book.active.merge_cells("C4:C5")
    assert fields_of(open_book(book)) == [
        {"id": "007", "text": "a\nb", "cause": "wear"},
        {"id": "8", "text": "c", "cause": "wear"},
        {"id": "9", "text": "d"},
    ]


def test_a_formula_with_no_result_is_bad_only_in_a_used_column(open_book, fields_of):
    book = workbook(["text", "x"], ["a", 1], ["b", "=1+1"])
    assert len(fields_of(open_book(book))) == 2
    _, bad = open_book(book, conditions="x").rows()
    assert bad.place == "row 3"
    assert "formula" in bad.problems[0][1]


def test_a_sheet_is_chosen_only_if_no_other_fits(open_book, fields_of):
    book = workbook(["Read me first"])
    for title in ("2023", "2024"):
        sheet = book.create_sheet(title)
        sheet.append(["text"])
        sheet.append([title])
    with pytest.raises(InvalidInputError, match="Pick one with --sheet"):
        open_book(book)
    assert fields_of(open_book(book, sheet="2024")) == [{"text": "2024"}]
    del book["2024"]
    assert fields_of(open_book(book)) == [{"text": "2023"}]
    assert "only '2023' is read" in open_book(book).notes()[0]


def test_parquet_structs_and_lists(open_parquet, fields_of):
    kind = pa.struct(
        {"load": pa.float32(), "alerts": pa.list_(pa.string()), "bar": pa.decimal128(5, 2)}
    )
    columns = {
        "text": pa.array(["a", "b"]).dictionary_encode(),
        "time": pa.array([1_000_000_001, None], pa.timestamp("ns", "Asia/Tokyo")),
        "conditions": pa.array(
            [{"load": 0.65, "alerts": ["p7, low"], "bar": Decimal("1.25")}, None], kind
        ),
        "blob": [b"\xff", None],
        "far": pa.array([2**31 - 1, None], pa.date32()),
    }
    conditions = {"load": 0.65, "alerts": ["p7, low"], "bar": 1.25}
    file = open_parquet(columns)
    assert fields_of(file) == [
        {"text": "a", "time": datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC), "conditions": conditions},
        {"text": "b"},
    ]
    assert [report.name for report in file.columns() if report.role == "ignored"] == ["blob", "far"]


def test_parquet_maps_across_batches(open_parquet, fields_of, monkeypatch):
    monkeypatch.setattr("casegraph.case_files.tables.parquet._BATCH_CELLS", 6)
    maps = pa.array(
        [[("load", "0.5")], None, [], [("site", "north"), ("load", "1")]],
        pa.map_(pa.string(), pa.string()),
    )
    cases = fields_of(open_parquet({"text": list("abcd"), "conditions": maps}))
    assert [case.get("conditions") for case in cases] == [
        {"load": 0.5},
        None,
        None,
        {"load": 1, "site": "north"},
    ]

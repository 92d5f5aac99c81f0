"""A column that is read at once gives what its cells give one at a time."""

import math
import random

import pytest

from casegraph.case_files.tables.cells import CellError, Unreadable, ValueSet
from casegraph.case_files.tables.profile import ColumnProfile
from casegraph.case_files.tables.readings import as_label, as_number, as_tags, as_text
from casegraph.case_files.tables.table import Record
from casegraph.case_files.tables.times import is_iso_with_dashes, written_readings

KINDS = [
    [1, 0, -999, 12],
    [1.0, 0.5, -999.0, math.inf, -math.inf],
    [True, False],
    ["1", "1,5", "N/A", "a; b", "-999", "seal"],
    [["a", "N/A"], [1], Unreadable("is binary")],
]


def one_at_a_time(reading, cell):
    try:
        return repr(reading.read(cell))
    except CellError as error:
        return repr(error)


@pytest.mark.parametrize("seed", range(40))
def test_a_column_reads_as_its_cells_do(seed):
    draw = random.Random(seed)
    choices = [None, *(cell for kind in draw.sample(KINDS, draw.randint(1, 2)) for cell in kind)]
    cells = draw.choices(choices, k=draw.randint(0, 8))
    profile = ColumnProfile("load", ValueSet(draw.choice([[], ["-999"]])))
    for number, cell in enumerate(cells):
        profile.add(cell, Record("row", number, [cell]))
    for reading in as_number(profile, "."), as_tags(profile), as_label(profile), as_text(profile):
        together = [repr(value) for value in reading.read_all(cells)]
        assert together == [one_at_a_time(reading, cell) for cell in cells]


@pytest.mark.parametrize(
    ("text", "is_iso"),
    [
        ("2024-05-03", True),
        ("2024-05-03T08:22:00+02:00", True),
        ("2024-13-03", False),
        ("20240503", False),
        ("03-05-2024", False),
    ],
)
def test_only_a_valid_year_first_date_passes_for_iso(text, is_iso):
    assert is_iso_with_dashes(text) == is_iso
    assert ("year-first" in written_readings(text)) == is_iso

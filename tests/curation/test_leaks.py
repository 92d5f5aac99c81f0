"""Leaks are named in synthetic exports, and honest columns are not."""

import json
import random

import pytest

from casegraph.curation.leaks import Leak, find_leaks

CAUSES = ["corrosion", "excavation", "weld", "flood", "operator"]


def export(column, count=300, text=lambda cause: "gas released"):
    """Synthetic cases with three honest columns, and `x` from `column(row number, cause)`."""
    dice, cases = random.Random(1), []
    for row in range(count):
        cause = CAUSES[row % 5]
        conditions = {
            "psig": dice.random(),
            "site": dice.choice("abc"),
            "ticket": f"T{row}",
            "x": column(row, cause),
        }
        cases.append(
            (
                text(cause),
                {name: value for name, value in conditions.items() if value is not None},
                cause,
            )
        )
    return cases


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        ("value", lambda row, cause: f"{CAUSES.index(cause)}-{row % 7}"),
        ("value", lambda row, cause: 100 + CAUSES.index(cause)),
        ("value", lambda row, cause: "misc" if row % 31 == 0 else cause[:3]),
        (
            "value",
            lambda row, cause: [f"shift {row % 3}", f"G{CAUSES.index(cause)}", f"t{row // 2}"],
        ),
        ("value", lambda row, cause: f"Report {row}: {cause.upper()}"),
        ("filled", lambda row, cause: row * 0.1 if cause == "corrosion" else None),
        ("filled", lambda row, cause: "pitting" if cause == "corrosion" and row % 3 == 0 else None),
        ("filled", lambda row, cause: "pitting" if cause == "corrosion" else "N/A"),
        ("filled", lambda row, cause: "yes" if cause in CAUSES[:3] else None),
        ("filled", lambda row, cause: None if cause == "flood" else "yes"),
        (None, lambda row, cause: row),
        (None, lambda row, cause: "same"),
        (None, lambda row, cause: "yes" if row % 7 == 0 else None),
        (None, lambda row, cause: "yes" if row in (0, 5, 10) else None),
        (None, lambda row, cause: cause[:3] if row % 3 else "misc"),
        (None, lambda row, cause: " ".join(CAUSES)),
    ],
)
def test_columns(kind, column):
    assert [(leak.condition, leak.kind) for leak in find_leaks(export(column))] == (
        [("x", kind)] if kind else []
    )


def test_reasons_give_the_counts():
    cases = export(
        lambda row, cause: 1 if cause == "weld" else None,
        text=lambda cause: f"Cause: {cause.upper()}.",
    )
    assert find_leaks(cases) == [
        Leak(
            "x",
            "filled",
            "It is filled in 60 of the 60 cases of 'weld', and in 0 of the other 240.",
        ),
        Leak("text", "text", "It holds the cause word for word in 300 of 300 cases."),
    ]


def test_repeated_tickets_and_tiny_files_prove_nothing():
    assert find_leaks(export(lambda row, cause: row, count=40) * 5) == []
    assert find_leaks(export(lambda row, cause: cause[:3], count=7)) == []
    assert find_leaks([]) == []


def test_chance_raises_no_alarm_in_small_wide_files():
    dice = random.Random(2)
    for count in (6, 12, 25, 50):
        rows = [
            {f"c{at}": dice.randrange(2 + at % 9) for at in range(150) if dice.random() < 0.4}
            for _ in range(count)
        ]
        assert find_leaks([("", row, dice.choice(CAUSES[:3])) for row in rows]) == []


def test_the_public_sets_have_none(public_cases):
    for file in public_cases.glob("*/past.jsonl"):
        rows = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
        assert (
            find_leaks(
                [(row.get("text", ""), row.get("conditions", {}), row["cause"]) for row in rows]
            )
            == []
        )

"""The Import screen, whose result is that of the command line."""

import html
import json
import random
import re
import shlex
import tempfile
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from browsing import MARKUP, assert_accessible, console_client
from openpyxl import Workbook
from support import FakeClock

from casegraph.api.console.screens.importing_words import in_screens_words
from casegraph.case_files import CaseFile, ReadOptions, SentFile, mapping
from casegraph.errors import InvalidInputError

CASES = [{"id": f"c{n}", "text": f"Pump {n} is loud", "cause": "bearing"} for n in range(3)]
POSTMORTEM = (
    "# {0}\n\nDate: 2024-03-01\n\n## Impact\n\n{0} failed.\n\n## Root cause\n\nDNS broke.\n"
)


def tickets():
    """Its dates are ambiguous, `Team` gives the cause away, and the last row is bad."""
    quoted = MARKUP.replace('"', '""')
    lines = ["Issue key;Summary;Created;Root cause;Team;Load"]
    for n in range(60):
        cause, team = [("bearing", "mech"), ("dns", "net"), ("disk", "ops")][n % 3]
        lines.append(f'T-{n};"Alarm {n} {quoted}";0{n % 9 + 1}/02/2024;{cause};{team};0,{n % 7}5')
    return "\n".join([*lines, "T-60;Late;never;dns;net;0,5\n"]).encode()


def upload(page, files):
    page.goto("/import")
    sent = [{"name": name, "mimeType": "x/y", "buffer": files[name]} for name in files]
    page.set_input_files("[type=file]", sent)
    press(page, "Preview")


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def stored(memory):
    episodes = memory.episodes(limit=100).episodes
    return {each.id: (each.scene, each.time, each.write_hash) for each in episodes}


def test_a_ticket_export_is_mapped_settled_and_imported(console, memory, tmp_path):
    page = console(memory)
    page.goto("/import")
    assert_accessible(page)
    upload(page, {"tickets.csv": tickets()})
    assert page.get_by_label("Summary", exact=True).input_value() == "text"
    verdict = page.get_by_role("region", name="What would happen")
    assert "Use “Dates: day-first” or “Dates: month-first”." in verdict.inner_text()
    press(page, "Dates: day-first")
    page.get_by_label("Scene of rows").fill("plant")
    press(page, "Use the ignored columns as conditions")
    assert "60 to add, 1 bad row" in verdict.inner_text()
    assert "line 62" in verdict.inner_text()
    assert "--" not in verdict.inner_text()
    assert MARKUP in page.locator("article").first.inner_text()
    assert_accessible(page)
    assert stored(memory) == {}

    page.get_by_label("Store Team, but keep it out").check()
    page.get_by_label("Load", exact=True).select_option("metadata")
    press(page, "Import only the good rows")
    assert "Your choices changed" in verdict.inner_text()
    command = shlex.split(page.locator("#command").text_content())
    press(page, "Import only the good rows")
    assert "60 added" in page.get_by_role("status").inner_text()
    assert memory.curation().ignored == {"plant": ("Team",)}

    assert command == shlex.split(
        "casegraph import tickets.csv --scene plant --id 'Issue key' --text Summary "
        "--cause 'Root cause' --time Created --conditions Team --metadata Load "
        "--date-format day-first"
    )
    (tmp_path / "tickets.csv").write_bytes(tickets())
    options = ReadOptions(
        id="Issue key",
        text="Summary",
        cause="Root cause",
        time="Created",
        conditions="Team",
        metadata="Load",
        date_format="day-first",
    )
    again = memory.import_cases(
        tmp_path / "tickets.csv", scene="plant", options=options, skip_bad=True
    )
    assert (again.unchanged, again.skipped) == (60, 1)


def test_messages_name_the_screens_controls_and_leave_the_users_text_alone():
    readers = Path(mapping.__file__).parent
    sources = [*readers.rglob("*.py"), *(readers.parent / "recording").glob("*.py")]
    code = " ".join(path.read_text(encoding="utf-8") for path in sources)
    flags = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z]", code))
    # The screen takes no vectors, and a dry run is named only within a whole command.
    assert {each for each in flags if "--" in in_screens_words(each)} == {"--vectors", "--dry-run"}
    said = in_screens_words("'pass --tz' is no number. If it holds codes, pass it to --tags.")
    assert said == "'pass --tz' is no number. If it holds codes, give it the role “tags”."


def test_postmortems_and_workbooks_are_uploaded_and_only_by_a_curator(console, embedded, tmp_path):
    page = console(embedded)
    upload(page, {f"{name}.md": POSTMORTEM.format(name).encode() for name in ("cart", "login")})
    press(page, "Import")
    assert stored(embedded).keys() == {"cart", "login"}

    book = Workbook()
    book.active.append(["id", "text", "cause"])
    noise = random.Random(0)
    for n in range(90):
        book.active.append([f"x{n}", noise.randbytes(12_000).hex(), "bearing"])
    book.save(tmp_path / "large.xlsx")
    upload(page, {"large.xlsx": (tmp_path / "large.xlsx").read_bytes()})
    page.get_by_label("text", exact=True).select_option("cause")
    press(page, "Preview again")
    assert "Only one column can be the cause" in page.get_by_role("alert").inner_text()

    agent = console(embedded, "agent")
    agent.goto("/import")
    assert agent.locator("[type=file]").count() == 0


def test_each_step_may_go_to_another_replica_and_a_typo_costs_no_mapping(new_place):
    place = new_place()

    def send(last_page="", **fields):
        hidden = defaultdict(list)
        for name, value in re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', last_page):
            hidden[name].append(html.unescape(value))
        hidden.pop("csrf", None)
        with console_client(place.open()) as web:
            return web.submit("/import", **{**hidden, **fields}).text

    roles = ["id", "text", "cause"]
    page = send(files={"files": ("t.csv", b"a,b,c\n1,Pump is loud,bearing\n")})
    page = send(page, role=roles, encoding="nonsense")
    assert "is not known" in page
    page = send(page)
    assert "1 added" in send(page, role=roles, step="import")
    assert place.open().get("1").cause == "bearing"


def test_a_sent_file_is_read_like_its_path_and_leaves_no_file(new_place, tmp_path, monkeypatch):
    path = tmp_path / "cases.parquet"
    pq.write_table(pa.Table.from_pylist(CASES), path)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    clock = FakeClock()
    by_path, sent = (new_place("sqlite").open(clock=clock) for _ in range(2))
    by_path.import_cases(path)
    sent.without_files().import_cases(SentFile(path.name, path.read_bytes()))
    assert stored(sent) == stored(by_path) != {}
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("absolute", [True, False])
def test_a_sent_file_names_no_file_of_the_servers(embedded, tmp_path, monkeypatch, absolute):
    monkeypatch.chdir(tmp_path)
    log = tmp_path / "app.log" if absolute else Path("app.log")
    log.write_text("2024-01-01T00:00:00Z ERROR private\n")
    served = embedded.without_files()
    table = SentFile("cases.csv", f"text,logs\nDown,{log}\n".encode())
    with pytest.raises(InvalidInputError, match="only Python and the command line read files"):
        served.import_cases(table)
    with pytest.raises(InvalidInputError, match="does not end in a format"):
        served.import_cases(SentFile("-", b""))


@pytest.mark.parametrize("seed", range(40))
def test_every_mapping_is_read_as_it_was_chosen(seed):
    chance = random.Random(seed)
    names = ["text", "id", "cause", "Summary", "a, b", "conditions.load", "metadata.x", "n*", "url"]
    file = SentFile("t.csv", (";".join(names) + "\n" + ";".join("v" * len(names))).encode())
    settings = ReadOptions(delimiter=";")
    single = ["id", "cause", "action", "owner"]
    roles = [
        "text",
        *chance.sample([*single, *["ignored", "condition", "metadata", "text"] * 3], 8),
    ]
    chance.shuffle(roles)
    options = mapping.options_for(mapping.columns_of(file, settings), roles, settings)
    assert [column.role for column in CaseFile(file, options).columns()] == roles


def test_a_note_on_postmortems_is_said_once_and_counts_every_file(embedded):
    undated = POSTMORTEM.replace("Date: 2024-03-01", "")
    files = [("files", (f"{name}.md", undated.format(name))) for name in ("cart", "login", "mail")]
    with console_client(embedded) as web:
        preview = web.submit("/import", files=files).text
    assert re.findall(r"with no date[^:]*: (\d+)", preview) == ["3"]


def test_json_that_only_resembles_our_form_can_be_mapped_as_a_table(console, embedded):
    rows = [case | {"conditions": {"load": 0.5}, "seen": {"noise": "high"}} for case in CASES]
    page = console(embedded)
    upload(page, {"cases.jsonl": "\n".join(map(json.dumps, rows)).encode()})
    assert "3 bad rows" in page.inner_text("main")
    page.get_by_label("Map the fields").check()
    press(page, "Preview again")
    assert "3 to add" in page.inner_text("main")
    page.get_by_label("seen.noise").select_option("condition")
    press(page, "Preview again")
    press(page, "Import")
    assert embedded.get("c0").conditions == {"load": 0.5, "seen.noise": "high"}

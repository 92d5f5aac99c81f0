"""Each imported file is one document."""

import shutil
from pathlib import Path

import pytest

PUMP, FAN = "pump/README.md", "fan/README.md"


@pytest.fixture
def facts(new_place):
    write(PUMP, "Grease the pump seals monthly.")
    write(FAN, "Tighten the fan belt weekly.")
    return new_place().open(embedder="none").facts


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def current(facts):
    return {line["subject"]: line["value"].split()[0] for line in facts.export()}


@pytest.mark.parametrize("imports", [[[PUMP, FAN]], [[PUMP], [FAN]]])
def test_files_of_one_name_are_two_documents_and_each_updates_its_own(facts, imports, monkeypatch):
    for files in imports:
        facts.import_facts(files)
    assert current(facts) == {"README.md": "Grease", FAN: "Tighten"}
    assert facts.import_facts([FAN, PUMP, f"fan/../{PUMP}"]).unchanged == 3
    write(FAN, "Replace it.")
    monkeypatch.chdir("fan")
    assert facts.import_facts("README.md").updated == 1
    assert current(facts) == {"README.md": "Grease", FAN: "Replace"}


def test_files_whose_folders_also_share_names_stay_apart(facts):
    files = [f"{top}/a/b/c/x.md" for top in "uvwxyz"]
    for name in files:
        write(name, name)
        facts.import_facts(name)
    assert sorted(current(facts).values()) == files
    assert facts.import_facts(files).unchanged == 6


def test_a_document_stored_without_its_origin_is_updated_by_its_own_file(facts):
    facts.add_document("README.md", Path(PUMP).read_text() + "\n")
    assert facts.import_facts(FAN).added == 1
    write(PUMP, "Oil it.")
    assert facts.import_facts(PUMP).updated == 1
    assert current(facts) == {"README.md": "Oil", FAN: "Tighten"}


def test_a_moved_folder_updates_its_documents(facts):
    facts.import_facts([PUMP, FAN])
    for folder in ("pump", "fan"):
        shutil.move(folder, f"moved/{folder}")
    write(f"moved/{FAN}", "Tighten the fan belt daily.")
    report = facts.import_facts([f"moved/{FAN}", f"moved/{PUMP}"])
    assert (report.added, report.updated, report.unchanged) == (0, 1, 1)


def test_a_document_as_windows_saves_it_is_the_same_document(facts):
    text = "---\nrole: staff\n---\n# Pümps\nGrease them.\n"
    Path(PUMP).write_bytes(text.encode())
    facts.import_facts(PUMP)
    Path(PUMP).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert facts.import_facts(PUMP).unchanged == 1
    assert facts.search("grease", roles="staff")[0].heading == "Pümps"

"""casegraph.toml, as people save it."""

from pathlib import Path

import pytest

from casegraph.errors import InvalidInputError
from casegraph.settings import load_settings


def save(text, encoding="utf-8"):
    Path("casegraph.toml").write_text(text, encoding=encoding, newline="\r\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_file_is_read_as_windows_saves_it(encoding):
    save("tenant = 'Köln'\ncold_url = 'C:\\temp\\new'\n[scene_priorities]\nshop = 2\n", encoding)
    settings = load_settings()
    assert (settings.tenant, settings.cold_url) == ("Köln", str(Path(r"C:\temp\new").absolute()))
    assert settings.scene_priorities == {"shop": 2}


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_with_advice(encoding):
    save("tenant = 'Köln'\n", encoding)
    with pytest.raises(InvalidInputError, match="Save it as UTF-8"):
        load_settings()


@pytest.mark.parametrize("name", ["home", "cold_url"])
@pytest.mark.parametrize("path", [r"C:\temp\new", r"C:\Users\ann"])
def test_backslashes_never_name_another_folder(monkeypatch, name, path):
    monkeypatch.delenv("CASEGRAPH_HOME")
    save(f'{name} = "{path}"\n')
    with pytest.raises(InvalidInputError, match="single quotes"):
        load_settings()


def test_an_unnamed_database_keeps_its_cache():
    assert load_settings().cache == load_settings(graph_database="neo4j").cache
    assert load_settings().cache != load_settings(graph_database="other").cache

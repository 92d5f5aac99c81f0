import pytest

from casegraph.case_files import CaseFile, ReadOptions


@pytest.fixture
def open_text(tmp_path):
    def open_text(content, name="cases.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return CaseFile(path, ReadOptions(**options))

    return open_text


@pytest.fixture
def fields_of():
    def fields_of(file):
        rows = list(file.rows())
        assert [row.problems for row in rows if row.problems] == []
        assert file.total == len(rows)
        return [row.fields for row in rows]

    return fields_of


@pytest.fixture
def column(open_text):
    """Opens a CSV file with a text and one more column, which holds these cells."""

    def column(name, cells, separator=",", **options):
        lines = [f"text{separator}{name}", *(f'a{separator}"{cell}"' for cell in cells)]
        return open_text("\n".join(lines), **options)

    return column

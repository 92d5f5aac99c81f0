import pytest

from casegraph.case_files import CaseFile
from casegraph.errors import InvalidInputError


@pytest.mark.parametrize(
    "content",
    [
        '\ufeff"ID", Text ,load\r\n007,pump,0.5\r\n',
        "id;text;load\r007;pump;0,5\r;;\r",
        "id\ttext\tload\t\n\n007\tpump\t0.5\t\n   \n",
        "sep=|\nid|text|load\n007|pump|0.5",
        "Incidents, 2024\nTime,noon\n\nid,text,load\n007,pump,0.5\nid,text,load\n",
    ],
)
def test_layouts_give_the_same_case(open_text, fields_of, content):
    assert fields_of(open_text(content, conditions="LOAD")) == [
        {"id": "007", "text": "pump", "conditions": {"load": 0.5}}
    ]


def test_a_skipped_title_is_reported(open_text):
    assert "line 2" in open_text("Report\nid,text\n1,a\n").notes()[0]


def test_a_cell_named_like_a_field_is_not_the_header(open_text, fields_of):
    assert len(fields_of(open_text("a,b\n1,time\n2,x\n", conditions="*"))) == 2


def test_header_row_is_a_physical_line(open_text, fields_of):
    assert fields_of(open_text("text,id\n\ntext,x\na,b\n", header_row=3)) == [{"text": "a"}]


def test_bad_rows_are_named_by_physical_line(open_text):
    rows = list(open_text('text,x\n"two\r\nlines",1\nshort\na,b,c\n"a"b,1\nok,2\nTotal,3\n').rows())
    assert rows[0].fields == {"text": "two\nlines"}
    assert [row.place for row in rows if row.problems] == ["line 4", "line 5", "line 6", "line 8"]


def test_an_unclosed_quote_never_swallows_rows(open_text):
    with pytest.raises(InvalidInputError, match="line 2 opens a quote"):
        list(open_text('text,x\n"a,1\nb,2\nc,3\n').rows())


def test_a_long_cell_is_read(open_text, fields_of):
    assert fields_of(open_text("text\n" + "a" * 200_000)) == [{"text": "a" * 200_000}]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_needs_the_option(open_text, fields_of, encoding):
    content = "text\ncafé\n".encode(encoding)
    with pytest.raises(InvalidInputError, match="--encoding"):
        open_text(content)
    assert fields_of(open_text(content, encoding=encoding)) == [{"text": "café"}]


def test_options_pick_the_columns(open_text, fields_of):
    file = open_text(
        'no,title,body,why,"temp [C], in",p_1,P_2,p_note,owner,rest\n1,a,b,Unknown,20,1,2,n,me,z\n',
        id="no",
        text=["title", "body"],
        cause="why",
        unknown_cause="unknown",
        conditions=["temp [C], in", "p_*,title"],
        metadata="p_note",
    )
    conditions = {"title": "a", "temp [C], in": 20, "p_1": 1, "P_2": 2}
    assert fields_of(file) == [
        {
            "id": "1",
            "owner": "me",
            "text": "a\nb",
            "conditions": conditions,
            "metadata": {"p_note": "n"},
        }
    ]
    assert [file.column_of(field) for field in ("cause", "conditions.p_1", "url")] == [
        "why",
        "p_1",
        "url",
    ]
    assert [(c.name, c.kind) for c in file.columns() if c.role == "ignored"] == [("rest", "word")]


def test_a_wildcard_leaves_other_roles_and_unnamed_columns(open_text, fields_of):
    file = open_text(",cause,x,x,note\n0,wear,1,2,n\n", conditions="*", metadata="no*")
    assert fields_of(file) == [
        {"cause": "wear", "conditions": {"x (1)": 1, "x (2)": 2}, "metadata": {"note": "n"}}
    ]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text,pressure\n", {"conditions": "presure*"}, "Did you mean 'pressure'"),
        ("text,cause\n", {"conditions": "*"}, "another role"),
        ("text,cause,cause\n", {}, "Pick one with --cause"),
        ("a,b\n1,2\n", {}, "--text and --conditions"),
        ("", {}, "empty"),
        ("", {"name": "cases.xls"}, "Save it as .xlsx"),
        ("text\na\n", {"name": "cases.xlsx"}, "not a readable xlsx"),
        ("text\na\n", {"name": "cases.parquet"}, "not a readable Parquet"),
    ],
)
def test_faults_of_the_file_name_the_fix(open_text, content, options, message):
    with pytest.raises(InvalidInputError, match=message):
        open_text(content, **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidInputError, match=r"absent\.csv: there is no such file"):
        CaseFile(tmp_path / "absent.csv")

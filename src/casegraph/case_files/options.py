"""The choices that a caller can make about how a file is read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from casegraph.case_files.tables.cells import ValueSet
from casegraph.errors import InvalidInputError

FORMATS = ("jsonl", "csv", "xlsx", "parquet")
PROSE_FORMATS = ("markdown", "html", "text")

_SEQUENCES = (
    *("text", "conditions", "tags", "metadata", "leave_out"),
    *("na", "unknown_cause", "known_cause"),
)
_COLUMN_OPTIONS = (
    *("id", "text", "cause", "time", "action", "detail", "owner", "url", "scene_column"),
    *("conditions", "tags", "metadata", "leave_out"),
)
_NOT_FOR = {
    "jsonl": ("sheet", "delimiter", "header_row", "vectors"),
    "csv": ("sheet", "vectors"),
    "xlsx": ("encoding", "delimiter", "vectors"),
    "parquet": ("sheet", "encoding", "delimiter", "header_row"),
}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the `casegraph import` option of the same name.

    Where a field takes a list, a bare string counts as a list of one.
    """

    id: str | None = None
    text: Sequence[str] = ()
    cause: str | None = None
    time: str | None = None
    action: str | None = None
    detail: str | None = None
    owner: str | None = None
    url: str | None = None
    scene_column: str | None = None
    conditions: Sequence[str] = ()
    tags: Sequence[str] = ()
    metadata: Sequence[str] = ()
    na: Sequence[str] = ()
    unknown_cause: Sequence[str] = ()
    date_format: str | None = None
    tz: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    format: str | None = None
    header_row: int | None = None
    event_log: bool | None = None
    leave_out: Sequence[str] = ()
    vectors: str | None = None
    known_cause: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in _SEQUENCES:
            given = getattr(self, name)
            values = [given] if isinstance(given, str) else given or ()
            object.__setattr__(self, name, tuple(map(str, values)))
        if self.format is not None:
            object.__setattr__(self, "format", self.format.lower())
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        self._check_values()

    def _check_values(self) -> None:
        if self.format not in (None, *FORMATS, *PROSE_FORMATS):
            raise InvalidInputError(
                f"--format is one of {', '.join(FORMATS + PROSE_FORMATS)}, not {self.format!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InvalidInputError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InvalidInputError(
                f"--delimiter is one character, such as ';', or 'tab', not {self.delimiter!r}."
            )
        unknown = ValueSet(self.unknown_cause)
        both = [cause for cause in self.known_cause if cause in unknown]
        if both:
            raise InvalidInputError(
                f"{both[0]!r} is in both --known-cause and --unknown-cause. Leave one out."
            )
        if self.header_row is not None and self.header_row < 1:
            raise InvalidInputError(
                f"--header-row counts from 1, so it cannot be {self.header_row}."
            )

    @property
    def picks_columns(self) -> bool:
        return any(getattr(self, name) for name in _COLUMN_OPTIONS)

    @property
    def needs_a_file(self) -> bool:
        """Only `known_cause` also applies to rows that a caller passes."""
        return self.given() != ["known_cause"]

    def given(self) -> list[str]:
        """The names of the options that are set."""
        names = (field.name for field in fields(self))
        return [name for name in names if getattr(self, name) not in (None, ())]

    def check_fit(self, file_format: str) -> None:
        """Refuses options that mean nothing for this format, rather than ignore them."""
        unfit = [name for name in self.given() if name in _NOT_FOR[file_format]]
        if unfit:
            refusal = leave_out(unfit, f"a {file_format} file")
            raise InvalidInputError(f"{refusal}, or pass --format if this is another kind of file.")


def leave_out(options: Sequence[str], what: str) -> str:
    """The words that refuse these options for `what`, without a full stop."""
    flags = ", ".join(map(flag, options))
    them = "it" if len(options) == 1 else "them"
    return f"{flags} cannot be used with {what}. Leave {them} out"


def flag(option: str) -> str:
    """The command line's spelling of an option."""
    return "--" + option.replace("_", "-")

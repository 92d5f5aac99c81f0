"""Which files are documents, and reading one or a folder of them."""

import csv
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from casegraph.case_files.opening import TABLE_SUFFIXES, check_is_file, naming_the_file
from casegraph.case_files.options import PROSE_FORMATS, ReadOptions, leave_out
from casegraph.case_files.sent_file import File, SentFile
from casegraph.case_files.tables.text_file import TextFile
from casegraph.errors import InvalidInputError

if TYPE_CHECKING:
    from casegraph.case_files.prose.postmortem import Postmortem

MAX_DOCUMENT_BYTES = 2_000_000
"""By judgement: some hundreds of pages, which take seconds to parse."""

_BY_SUFFIX = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".txt", ".text"), "text"),
}
_OPTIONS = ("format", "encoding", "tz", "date_format")
_NO_INCIDENT = re.compile(
    r"(?:readme|licen[cs]e|copying|contributing|changelog|code.of.conduct)(?:[._-]\w{2,5})?"
    r"|(?:[\d ._-]|post.?mortem|incident|rca|report)*templates?|(?:.*复盘|故障)?模板",
    re.IGNORECASE,
)
_LINES_SAMPLED = 20
_MOST_WORDS_IN_A_HEADER = 4
"""By judgement. Clauses between commas are longer than the names of columns."""
_FILES_NAMED = 5


def holds_prose(path: File, options: ReadOptions) -> bool:
    """Whether it is a document, or a folder in which to look for some."""
    if path.is_dir():
        return True
    with naming_the_file(path):
        return _format_of(path, options) is not None


def files_in(folder: Path) -> list[Path]:
    """In order of name. Links to folders are not followed, and hidden folders are not entered."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_refuse_the_folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names]
    return sorted(path for path in found if path.is_file())


def tables_in(folder: Path) -> list[Path]:
    """The files of cases in a folder with no documents. Beside documents, they are attachments."""
    files = [path for path in files_in(folder) if not _is_about_no_incident(path, folder)]
    if any(path.suffix.lower() in _BY_SUFFIX for path in files):
        return []
    return [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]


class Documents:
    """One document, or those of a folder and the folders in it."""

    def __init__(self, path: File, options: ReadOptions) -> None:
        self.path = path
        self._options = options
        self._passed_over: list[str] = []
        with naming_the_file(path):
            unfit = [name for name in options.given() if name not in _OPTIONS]
            if unfit:
                raise InvalidInputError(f"{leave_out(unfit, 'documents')}.")
            self.files: list[File] = [path]
            if isinstance(path, Path) and path.is_dir():
                self.files = list(self._documents(path))
            else:
                check_is_file(path)
            if not self.files:
                raise InvalidInputError("this folder holds no postmortems and no files of cases.")

    def read(self, file: File, clean: Callable[[str], str]) -> "Postmortem":
        """`clean` sees each paragraph whole, before anything is cut out of it."""
        # Here, so that other imports do not load the parsers.
        from casegraph.case_files.prose import blocks
        from casegraph.case_files.prose.outline import outline_of
        from casegraph.case_files.prose.postmortem import postmortem_of
        from casegraph.case_files.prose.timeline import Timeline

        front_matter, text = blocks.split_front_matter(self._text_of(file))
        file_format = self._options.format or _BY_SUFFIX[file.suffix.lower()]
        if file_format == "html":
            parsed = blocks.html_blocks(text)
        else:
            parsed = blocks.markdown_blocks(text, is_plain=file_format == "text")
        outline = outline_of([block._replace(text=clean(block.text)) for block in parsed])
        for key, value in front_matter.items():
            if isinstance(value, str):
                front_matter[key] = clean(value)
        timeline = Timeline(self._options.date_format, self._options.tz)
        name = Path(self.name_of(file)).with_suffix("").as_posix()
        return postmortem_of(name, front_matter, outline, timeline)

    def name_of(self, file: File) -> str:
        if isinstance(file, SentFile) or file == self.path:
            return file.name
        return file.relative_to(str(self.path)).as_posix()

    def notes(self) -> list[str]:
        if not self._passed_over:
            return []
        names = ", ".join(self._passed_over[:_FILES_NAMED])
        others = len(self._passed_over) - _FILES_NAMED
        more = f" and {others:,} more" if others > 0 else ""
        return [f"Passed over, as no postmortems: {names}{more}. Name a file to import it."]

    def _documents(self, folder: Path) -> Iterator[Path]:
        for file in files_in(folder):
            is_prose = file.suffix.lower() in _BY_SUFFIX and file.stat().st_size > 0
            if is_prose and not _is_about_no_incident(file, folder):
                yield file
            else:
                self._passed_over.append(self.name_of(file))

    def _text_of(self, file: File) -> str:
        lines = []
        size = 0
        try:
            for line in TextFile(file, self._options.encoding).lines():
                size += len(line.encode()) if line is not None else MAX_DOCUMENT_BYTES + 1
                if line is None or size > MAX_DOCUMENT_BYTES:
                    raise InvalidInputError(
                        f"a document holds at most {MAX_DOCUMENT_BYTES // 10**6} MB. "
                        "Take out its logs and pictures, or split it."
                    )
                # Editors put non-breaking spaces where Markdown needs plain ones.
                lines.append(line.rstrip("\r\n").replace("\u00a0", " "))
        except OSError as error:
            raise InvalidInputError(f"cannot be read: {error.strerror or error}.") from error
        return "\n".join(lines) + "\n"


def _format_of(path: File, options: ReadOptions) -> str | None:
    """None for a file of cases."""
    if options.format:
        return options.format if options.format in PROSE_FORMATS else None
    by_name = _BY_SUFFIX.get(path.suffix.lower())
    if by_name != "text":
        return by_name
    is_told_of_columns = any(name not in _OPTIONS for name in options.given())
    if is_told_of_columns or not path.is_file() or _is_a_table(path, options):
        return None
    return by_name


def _is_a_table(path: File, options: ReadOptions) -> bool:
    """Spreadsheets save as .txt too. Most lines then have as many cells as a header among them."""
    filled = (line for line in TextFile(path, options.encoding).lines() if line and line.strip())
    longest = csv.field_size_limit() // _LINES_SAMPLED
    lines = [line[:longest] for line in islice(filled, _LINES_SAMPLED)]
    if not lines or lines[0].lstrip().startswith("{") or lines[0].strip().lower() == "text":
        return True
    for delimiter in "\t,;|":
        rows = list(csv.reader(lines, delimiter=delimiter))
        ((width, count),) = Counter(map(len, rows)).most_common(1)
        header = next(row for row in rows if len(row) == width)
        is_a_header = all(map(_is_like_a_name, header)) and any(header[:1])
        if width > 1 and count > max(len(rows) / 2, 1) and is_a_header:
            return True
    return False


def _is_like_a_name(cell: str) -> bool:
    return len(cell.split()) <= _MOST_WORDS_IN_A_HEADER and not re.search(r"\d:\d|[.。]$", cell)


def _is_about_no_incident(file: Path, folder: Path) -> bool:
    """A README below the top folder is a postmortem, if it is its folder's only document."""
    within = file.relative_to(folder)
    if file.name.startswith((".", "~$")) or any(map(_NO_INCIDENT.fullmatch, within.parts[:-1])):
        return True
    if file.stem.lower() == "readme" and file.parent != folder:
        beside = (each for each in file.parent.rglob("*") if each != file)
        return any(each.suffix.lower() in _BY_SUFFIX for each in beside)
    return bool(_NO_INCIDENT.fullmatch(file.stem))


def _refuse_the_folder(error: OSError) -> None:
    raise InvalidInputError(f"{error.filename} cannot be read: {error.strerror}.")

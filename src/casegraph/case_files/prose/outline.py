"""A document's blocks, sorted under what their headings stand for."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from casegraph.case_files.prose.blocks import Block
from casegraph.case_files.prose.headings import Role, field_of, role_of

_LABELLED = re.compile(r"(?P<label>[^:：\t]{1,60})[:：\t]\s*(?P<rest>.*)", re.DOTALL)
_LABEL_LEVEL = 7
"""A heading that is only a line of text ranks below every marked one."""
_LONGEST_TITLE = 150
"""Characters, by judgement."""


class Paragraph(NamedTuple):
    role: Role | None
    """None before the first heading, and under one that is not a usual one."""
    text: str
    is_aside: bool = False
    """Whether it is code, a heading or a table's header, and so makes no statement."""


@dataclass
class Outline:
    title: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    """What lines such as "Severity: 2" give."""
    paragraphs: list[Paragraph] = field(default_factory=list)

    def under(self, *roles: Role | None) -> list[str]:
        return [each.text for each in self.paragraphs if each.role in roles and not each.is_aside]


class _Heading(NamedTuple):
    level: int
    role: Role | None


def outline_of(blocks: list[Block]) -> Outline:
    reader = _Outliner()
    for block in blocks:
        reader.read(block)
    return reader.outline


class _Outliner:
    def __init__(self) -> None:
        self.outline = Outline()
        self._headings: list[_Heading] = []
        """Those that the next block is under, outermost first."""

    @property
    def _role(self) -> Role | None:
        return self._headings[-1].role if self._headings else None

    @property
    def _is_at_the_top(self) -> bool:
        return not (self.outline.title or self.outline.paragraphs or self._headings)

    def read(self, block: Block) -> None:
        if block.level:
            self._read_heading(block)
        elif block.is_code or (block.is_header_row and not self._is_labelled(block.text)):
            is_aside = not (block.is_code and self._role == "timeline")
            self.outline.paragraphs.append(Paragraph(self._role, block.text, is_aside))
        else:
            self._read_lines(block.text.split("\n"))

    def _is_labelled(self, row: str) -> bool:
        """Markdown makes a header of a table's first row, even if that is "Date | 3 May"."""
        label, *values = row.split("\t")
        return self._role is None and len(values) == 1 and field_of(label) is not None

    def _read_heading(self, block: Block) -> None:
        labelled = _LABELLED.fullmatch(block.text)
        role = role_of(block.text, loosely=block.level > 1)
        if role is None and self._is_at_the_top:
            self.outline.title = block.text
        elif labelled and labelled["rest"] and role_of(labelled["label"]):
            self._open(block.level, role_of(labelled["label"]))
            self._add(self._role, [labelled["rest"]])
        else:
            self._open(block.level, role)
            if role in (None, "timeline"):
                # A timeline's heading may name the day or the time zone.
                self.outline.paragraphs.append(Paragraph(self._role, block.text, is_aside=True))

    def _open(self, level: int, role: Role | None) -> None:
        while self._headings and self._headings[-1].level >= level:
            self._headings.pop()
        self._headings.append(_Heading(level, role or self._role))

    def _read_lines(self, lines: list[str]) -> None:
        role = self._role
        gathered: list[str] = []
        for line in lines:
            labelled = _LABELLED.fullmatch(line)
            label, rest = (labelled["label"], labelled["rest"]) if labelled else (line, "")
            # The last word of a wrapped sentence may be "impact." or "recovery."
            named = None if label.endswith((".", "。")) else role_of(label)
            name = field_of(label) if rest and role in (None, "summary") else None
            if named:
                self._add(role, gathered)
                role = named
                gathered = [rest]
                self._open_by_label(named, line, has_text=bool(rest))
            elif name and name not in self.outline.fields:
                self.outline.fields[name] = rest.strip()
            elif self._is_at_the_top and not gathered and _is_like_a_title(line, lines):
                self.outline.title = line
            else:
                gathered.append(line)
        self._add(role, gathered)

    def _open_by_label(self, role: Role, line: str, *, has_text: bool) -> None:
        """Under a usual heading, "Impact: none" speaks only for its own paragraph."""
        is_in_a_section = any(each.role and each.level < _LABEL_LEVEL for each in self._headings)
        if not (has_text and is_in_a_section):
            self._open(_LABEL_LEVEL, role)
        if role == "timeline" and not has_text:
            self.outline.paragraphs.append(Paragraph(role, line, is_aside=True))

    def _add(self, role: Role | None, lines: list[str]) -> None:
        text = "\n".join(lines).strip()
        if text:
            self.outline.paragraphs.append(Paragraph(role, text))


def _is_like_a_title(line: str, lines: list[str]) -> bool:
    """A short line that is no sentence, and does not run on into the next."""
    following = lines[lines.index(line) + 1 :]
    stands_alone = not following or bool(_LABELLED.fullmatch(following[0]) or role_of(following[0]))
    return stands_alone and len(line) <= _LONGEST_TITLE and not line.endswith((".", "。"))

"""One document, told apart into what was seen at the time and what was known afterwards."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from casegraph.case_files.prose import sentences
from casegraph.case_files.prose.fixes import the_fix_among
from casegraph.case_files.prose.headings import field_of, role_of
from casegraph.case_files.prose.outline import Outline, Paragraph
from casegraph.case_files.prose.sentences import one_line, sentences_of, symptom_in, telling_words
from casegraph.case_files.prose.timeline import Entry, Timeline, first_date
from casegraph.errors import InvalidInputError

NO_SYMPTOMS = "An incident whose symptoms were not written down."
_CONDITIONS = ("service", "product", "company", "severity", "environment", "region")
"""The facts that are known when an incident begins. Any other may give its cause away."""
_OF_THE_EPISODE = ("id", "scene", "owner", "url")

# All in characters, and by judgement.
_LONGEST_OPENING = 800
_LONGEST_CAUSE = 200
_LONGEST_FIX = 300
_LONGEST_DETAIL = 4_000
_SHORTEST_NOTE = 120
"""A shorter paragraph joins the next, as it would say too little alone."""

_SHORTEST_STORY = 3
"""Paragraphs: what was seen, why, and what was done."""
_MOST_LESSONS = 20
"""By judgement. The rest are still in its steps."""
_MOST_SHARED_WITH_THE_CAUSE = 0.5
"""By judgement: a sentence that holds more of the cause's words gives it away."""


@dataclass(frozen=True)
class Postmortem:
    id: str
    is_structured: bool
    """Whether it has any of the usual headings."""
    fields: Mapping[str, Any]
    """Those of a case that it gives: conditions, metadata, and perhaps a scene, owner or url."""
    time: datetime | None
    opening: str
    entries: tuple[Entry, ...]
    hindsight: tuple[str, ...]
    """Every paragraph that neither the opening nor the timeline holds whole."""
    cause: str | None
    detail: str | None
    fix: str | None
    lessons: tuple[str, ...]

    @property
    def has_symptoms(self) -> bool:
        return self.opening != NO_SYMPTOMS


def postmortem_of(
    name: str, front_matter: Mapping[str, Any], body: Outline, timeline: Timeline
) -> Postmortem:
    """`name` is its id, unless it gives one."""
    facts, metadata, outline = _with_front_matter(front_matter, body)
    if not outline.paragraphs and not outline.title:
        raise InvalidInputError("it holds no text.")
    began = _beginning(name, facts, outline, timeline)
    entries = timeline.entries(each for each in outline.paragraphs if each.role == "timeline")
    entries = [replace(entry, text=one_line(entry.text)) for entry in entries]
    times = [entry.time for entry in entries if entry.time]
    if times and not (began and ":" in facts.get("time", "")):
        began = min(times)

    conditions = {each: facts[each] for each in _CONDITIONS if each in facts}
    cause, detail = _cause(outline)
    opening = _opening(outline, entries, cause or "", " ".join(conditions.values()))
    fields = {each: facts[each] for each in _OF_THE_EPISODE if each in facts}
    if outline.title:
        metadata["title"] = outline.title
    return Postmortem(
        id=fields.pop("id", name),
        is_structured=any(each.role for each in body.paragraphs),
        fields={**fields, "conditions": conditions, "metadata": metadata},
        time=began,
        opening=opening,
        entries=tuple(entries),
        hindsight=tuple(_hindsight(outline, opening, facts.get("keywords"))),
        cause=cause and _shortened(cause, _LONGEST_CAUSE),
        detail=detail and _shortened(detail, _LONGEST_DETAIL),
        fix=_fix(outline, entries),
        lessons=tuple(_lessons(outline)[:_MOST_LESSONS]),
    )


def _with_front_matter(
    front_matter: Mapping[str, Any], body: Outline
) -> tuple[dict[str, str], dict[str, Any], Outline]:
    """The facts that have a meaning here, what is only kept, and the outline with its sections."""
    facts: dict[str, str] = {}
    metadata: dict[str, Any] = {}
    paragraphs = list(body.paragraphs)
    for key, value in [*front_matter.items(), *body.fields.items()]:
        values = value if isinstance(value, list) else [value]
        words = [each.strip() for each in values if isinstance(each, str)]
        words = [each for each in words if each not in ("", "null", "~")]
        role, name = role_of(key), field_of(key)
        if role and words:
            paragraphs += [Paragraph(role, each) for each in words]
            continue
        if name == "keywords" and name in facts:
            facts[name] = ", ".join([facts[name], *words])
        elif name and words:
            facts.setdefault(name, ", ".join(words))
        if value and name not in (*_CONDITIONS, *_OF_THE_EPISODE):
            metadata[key] = value
    if body.title and facts.get("title", body.title) != body.title:
        paragraphs.insert(0, Paragraph(None, body.title, is_aside=True))
    return facts, metadata, Outline(one_line(facts.get("title", body.title)), {}, paragraphs)


def _beginning(
    name: str, facts: Mapping[str, str], outline: Outline, timeline: Timeline
) -> datetime | None:
    first_paragraph = "".join(outline.under(None, "summary", "impact")[:1])
    mentioned = (first_date(text) for text in (name, outline.title, first_paragraph))
    for written in (facts.get("time"), *mentioned, facts.get("published")):
        began = timeline.begin(written) if written else None
        if began:
            return began
    return None


def _cause(outline: Outline) -> tuple[str | None, str | None]:
    """In a few words, and in full."""
    stated = outline.under("cause") + outline.under("factors")
    if stated:
        named = sentences.the_stated_cause(sentences_of(stated))
        if named is None:
            return None, None
        return sentences.without_lead_in(named), "\n".join(map(one_line, stated))
    paragraphs = outline.under(None, "summary", "impact", "timeline", "other")
    sentence = sentences.the_cause_among(
        sentences_of(paragraphs), summary=sentences_of(outline.under("summary"))
    )
    if sentence is None:
        return None, None
    detail = next(text for text in map(one_line, paragraphs) if sentence in text)
    return sentences.without_lead_in(sentence), detail


def _fix(outline: Outline, entries: list[Entry]) -> str | None:
    stated = sentences_of(outline.under("fix"))
    told = sentences_of(outline.under(None, "summary", "other"))
    if stated:
        fix = the_fix_among(stated, is_about_the_fix=True)
    else:
        fix = the_fix_among(told) or the_fix_among([entry.text for entry in entries])
    return fix and _shortened(fix, _LONGEST_FIX)


def _lessons(outline: Outline) -> list[str]:
    told = sentences_of(outline.under(None, "summary", "fix", "other"))
    stated = [text for text in map(one_line, outline.under("lessons")) if text[-1] not in ":："]
    return list(dict.fromkeys(stated or filter(sentences.is_a_lesson, told)))


def _opening(outline: Outline, entries: list[Entry], cause: str, known: str) -> str:
    """`known` are words that give nothing away, such as the service's name."""
    of_the_cause = telling_words(cause) - telling_words(known)
    impact = [symptom_in(each, is_expected=True) for each in sentences_of(outline.under("impact"))]
    # What the impact mentions too was there to be seen.
    of_the_cause -= telling_words(" ".join(filter(None, impact)))
    told = [symptom_in(each) for each in sentences_of(_introduction(outline))]
    seen = [
        each
        for each in (*told, *impact)
        if each
        and len(telling_words(each) & of_the_cause)
        <= _MOST_SHARED_WITH_THE_CAUSE * len(of_the_cause)
    ]
    if not seen:
        seen = list(filter(None, (symptom_in(entry.text) for entry in entries)))[:1]
    # A title is written last, and one word of it can name the cause.
    title = symptom_in(outline.title, is_expected=not (cause and seen)) if outline.title else None
    unseen = of_the_cause - telling_words(" ".join(seen))
    lines = [sentences.as_a_sentence(title)] if title and not telling_words(title) & unseen else []
    lines.append(_shortened(" ".join(dict.fromkeys(seen)), _LONGEST_OPENING))
    return "\n".join(lines).strip() or NO_SYMPTOMS


def _introduction(outline: Outline) -> list[str]:
    """Without headings, a story tells the symptoms first, and in a paragraph on the impact."""
    untitled = outline.under(None)
    on_the_impact = [text for text in untitled[1:] if sentences.is_about_impact(text)]
    is_a_story = len(untitled) >= _SHORTEST_STORY and not outline.under("cause", "impact")
    # A story's summary is of all of it, and so mostly of the cause.
    return [*untitled[:1], *on_the_impact, *([] if is_a_story else outline.under("summary"))]


def _hindsight(outline: Outline, opening: str, keywords: str | None) -> Iterator[str]:
    texts = [outline.title]
    texts += [each.text for each in outline.paragraphs if each.role != "timeline"]
    note = ""
    for text in map(one_line, texts):
        if text not in opening:
            note = f"{note}\n{text}".strip()
        if len(note) >= _SHORTEST_NOTE:
            yield note
            note = ""
    if keywords:
        note = f"{note}\nKeywords: {keywords}".strip()
    if note:
        yield note


def _shortened(text: str, longest: int) -> str:
    """Cut between words where there are any."""
    if len(text) <= longest:
        return text
    return textwrap.wrap(text[: longest + 1], longest - 1)[0] + "…"

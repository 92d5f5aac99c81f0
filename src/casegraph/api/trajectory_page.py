"""A trajectory as one HTML page that needs no script and loads nothing."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from importlib.resources import files

from casegraph.api.trajectory_page_graph import graph_svg
from casegraph.api.trajectory_page_text import as_text, measured, shortened, spelled, verdict
from casegraph.graph_model.models import Decision, Episode, Finding, Reflection

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_Line = tuple[str, str, str]
"""A style, a label and a text."""


def to_html(episode: Episode) -> str:
    style = files("casegraph.api").joinpath("trajectory_page.css").read_text(encoding="utf-8")
    about = [
        episode.id,
        episode.scene,
        episode.status,
        f"{episode.time:%Y-%m-%d %H:%M} UTC",
        episode.owner,
    ]
    conditions = [f"{name} = {spelled(value)}" for name, value in episode.conditions.items()]
    chips = [
        *conditions[:10],
        *([f"{len(conditions) - 10:,} more"] if len(conditions) > 10 else []),
    ]
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{as_text(episode.id)} · casegraph</title><style>{style}</style></head><body>",
            f'<p class="about">{as_text(" · ".join(filter(None, about)))}</p>',
            f'<h1 dir="auto">{as_text(shortened(episode.text or episode.id, 160))}</h1>',
            f'<p class="chips">{"".join(f"<span>{as_text(shortened(chip, 60))}</span>" for chip in chips)}</p>',
            f"<figure>{graph_svg(episode)}</figure>",
            f"<h2>Timeline</h2><ol>{''.join(_timeline(episode))}</ol></body></html>\n",
        ]
    )


def _timeline(episode: Episode) -> Iterator[str]:
    findings = [("guess", "Proposed", each) for each in episode.proposals]
    findings += [("cause", "Confirmed", each) for each in episode.confirmations]
    findings.sort(key=lambda found: found[2].time)
    last = (episode.confirmations or episode.proposals or (None,))[-1]
    count = len(episode.decisions)
    for position, decision in enumerate(episode.decisions):
        lines = [
            *_decision_lines(decision, position),
            *([("", "link", episode.url)] if episode.url and not position else []),
        ]
        heading = f"{position} · {decision.decision_type}"
        yield _entry(
            "decision",
            f"step-{position}",
            decision.time,
            heading,
            decision.agent,
            decision.text,
            lines,
        )
        for kind, heading, finding in findings:
            if min(finding.after, count) == position + 1:
                lines = [
                    *_finding_lines(finding),
                    *_lessons(episode.reflections if finding is last else ()),
                ]
                anchor = "cause" if finding is last else None
                yield _entry(kind, anchor, finding.time, heading, finding.by, finding.cause, lines)


def _decision_lines(decision: Decision, position: int) -> Iterator[_Line]:
    names = decision.added if position else decision.conditions
    if known := [
        f"{name} = {spelled(decision.conditions[name])}"
        for name in names
        if name in decision.conditions
    ]:
        yield "", "conditions", "; ".join(known)
    for each in decision.evidence:
        source = f"{each.source_type} {each.source_id}, relevance {each.relevance:.2g}"
        kind, label = (
            ("evidence", "evidence") if each.status == "ok" else ("failed", "failed source")
        )
        yield kind, label, f"{source}: {each.summary}" if each.summary else source
    if decision.expected is not None:
        yield "", "expected", spelled(decision.expected)
    for outcome in decision.outcomes:
        yield (
            verdict(outcome),
            verdict(outcome),
            f"{measured(outcome)}, at {outcome.time:%Y-%m-%d %H:%M:%S}",
        )
        yield from _lessons(outcome.reflections)


def _finding_lines(finding: Finding) -> list[_Line]:
    return [
        ("", label, text)
        for label, text in (("detail", finding.detail), ("fixed by", finding.action))
        if text
    ]


def _lessons(reflections: Iterable[Reflection]) -> list[_Line]:
    return [("lesson", "lesson", f"{each.tag_type}: {each.suggestion}") for each in reflections]


def _entry(
    kind: str,
    anchor: str | None,
    time: datetime,
    heading: str,
    by: str | None,
    text: str,
    lines: Iterable[_Line],
) -> str:
    details = "".join(
        f'<dt class="{style}">{label}</dt><dd dir="auto">{as_text(line)}</dd>'
        for style, label, line in lines
    )
    id = f' id="{anchor}"' if anchor else ""
    return (
        f'<li class="{kind}"{id}><time>{time:%Y-%m-%d %H:%M:%S}</time><div>'
        f"<b>{as_text(f'{heading} · {by}' if by else heading)}</b>"
        f'<p dir="auto">{as_text(text)}</p><dl>{details}</dl></div></li>\n'
    )

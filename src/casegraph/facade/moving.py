"""Exports one owner's episodes, facts and preferences, and merges such an export in."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from casegraph.core.keys import owner_key
from casegraph.core.validation import Model, checked
from casegraph.errors import ForbiddenError, InvalidInputError, NotFoundError, did_you_mean
from casegraph.facade.parts import WiredParts
from casegraph.facade.telemetry import with_raw_windows
from casegraph.facts.corrections import is_visible
from casegraph.facts.moving import FACT, MovedFact
from casegraph.facts.writer import Roles
from casegraph.graph_model.exchange import to_export
from casegraph.index import browsing
from casegraph.recording.exported_windows import is_a_piece
from casegraph.recording.importer import no_progress
from casegraph.recording.merging import EpisodeMerge, WasErased
from casegraph.telemetry.sources import Paths
from casegraph.upkeep import subjects
from casegraph.upkeep.selectors import ChosenName

Line = Mapping[str, Any]
MergeSource = str | os.PathLike[str] | Iterable[Line]
_NOBODY = "(no owner)"


class Merged(Model):
    """The ids of the episodes, or of the versions of facts, by what became of them."""

    added: tuple[str, ...] = ()
    replaced: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """This memory already had the same, or something newer."""
    held: tuple[str, ...] = ()
    """Facts that wait for review, and episodes that were left out.

    Such an episode has steps on each side that the other lacks, or would tear a merge apart.
    """
    erased: tuple[str, ...] = ()
    """Passed over, because they or their owner were erased here for good."""


class MergeReport(Model):
    episodes: Merged
    facts: Merged


class _Owner(Model):
    owner: ChosenName


def export_owner(parts: WiredParts, owner: str, roles: Roles) -> Iterator[dict[str, Any]]:
    """Curation stays behind, as it is in the words of other people's episodes too."""
    owner = checked(_Owner, {"owner": owner}).owner.strip()
    parts.tasks.land_idle()
    own = [each for each in browsing.everything(parts.index.view()) if each.owner == owner]
    facts = parts.facts.of_owners.export(owner, roles)
    if not own and not facts:
        hint = did_you_mean(owner, subjects.owners(parts.mover))
        raise NotFoundError(f"The owner {owner!r} has no episodes or facts.{hint}")
    change = parts.changes.begin("export owner", owner)
    parts.changes.finish(change, episodes=len(own), facts=len(facts))

    def lines() -> Iterator[dict[str, Any]]:
        yield from with_raw_windows(parts, map(to_export, own))
        yield from facts

    return lines()


def merge_export(
    parts: WiredParts, source: MergeSource, paths: Paths | None, roles: Roles
) -> MergeReport:
    """Every line is checked before any is written."""
    trajectories, facts = _sorted_out(parts, _lines(source, paths))
    if not all(is_visible(each.given, roles) for each in facts):
        raise ForbiddenError("A fact of this export needs a role that you lack.")
    was_erased = _erased_owners(parts)
    episodes = EpisodeMerge(
        writer=parts.writer,
        windows=parts.windows,
        paths=None,
        now=parts.clock(),
        scrub_secrets=parts.settings.scrub_secrets,
        scene=None,
        update=True,
        options=None,
        progress=no_progress,
        was_erased=was_erased,
    )
    written = episodes.run([trajectories], dry_run=False, skip_bad=False)
    parts.index.save_after_writing(written.added + written.updated)
    report = MergeReport(
        episodes=_by_effect(episodes.effects),
        facts=_by_effect(parts.facts.of_owners.merge(facts, was_erased, roles)),
    )
    _record(parts, report, trajectories, facts)
    return report


def _lines(source: MergeSource, paths: Paths | None) -> Iterator[Any]:
    if not isinstance(source, str | os.PathLike):
        yield from source
        return
    if paths is None:
        raise InvalidInputError("Only Python and the command line read files. Send the lines.")
    if not Path(source).exists():
        raise NotFoundError(f"There is no file {source}.")
    with Path(source).open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InvalidInputError(
                    f"Line {number} of {source} is not JSON, so nothing was merged."
                ) from error


def _sorted_out(parts: WiredParts, lines: Iterable[Any]) -> tuple[list[Line], list[MovedFact]]:
    trajectories = []
    facts = []
    for number, line in enumerate(lines, 1):
        keys = line.keys() if isinstance(line, Mapping) else ()
        if "trajectory" in keys:
            trajectories.append(line)
        elif FACT in keys:
            try:
                facts.append(parts.facts.of_owners.read(line))
            except InvalidInputError as error:
                raise InvalidInputError(f"Row {number}: {error}") from error
        else:
            raise InvalidInputError(
                f"Row {number} is not from `export --owner`, so nothing was merged. "
                "Cases are read by `import`."
            )
    return trajectories, facts


def _erased_owners(parts: WiredParts) -> WasErased:
    """All that an owner had by their erasure stays out, even under ids that were never here."""
    receipts = [each for each in parts.eraser.receipts() if each.kind == "owner"]

    def was_erased(owner: str | None, since: datetime) -> bool:
        key = owner_key(owner) if owner else None
        return any(each.subject == key and since <= each.started for each in receipts)

    return was_erased


def _by_effect(effects: Mapping[str, str]) -> Merged:
    def having(effect: str) -> tuple[str, ...]:
        return tuple(sorted(id for id in effects if effects[id] == effect))

    return Merged(
        added=having("added"),
        replaced=having("updated"),
        kept=having("unchanged"),
        held=having("held"),
        erased=having("erased"),
    )


def _record(
    parts: WiredParts, report: MergeReport, trajectories: list[Line], facts: list[MovedFact]
) -> None:
    """Once for each owner of whom something was added or replaced."""
    episode_ids = {*report.episodes.added, *report.episodes.replaced}
    fact_ids = {*report.facts.added, *report.facts.replaced, *report.facts.held}
    whole = [line for line in trajectories if not is_a_piece(line)]
    of_episodes = Counter(
        line.get("owner") or _NOBODY for line in whole if line["id"] in episode_ids
    )
    of_facts = Counter(each.given.owner or _NOBODY for each in facts if each.given.id in fact_ids)
    for owner in sorted(of_episodes + of_facts):
        change = parts.changes.begin("merge owner", owner)
        parts.changes.finish(change, episodes=of_episodes[owner], facts=of_facts[owner])

"""An episode's raw telemetry: reading it back, reading it again, and carrying it in an export."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from casegraph.errors import ColdFileError, NotFoundError
from casegraph.facade.parts import WiredParts
from casegraph.graph_model.signals import WindowRef
from casegraph.recording.exported_windows import with_windows
from casegraph.recording.importer import Progress
from casegraph.recording.rereading import stale_steps
from casegraph.telemetry.window import Window


def window(parts: WiredParts, id: str) -> Window:
    from casegraph.telemetry.reading import joined_windows

    episode = parts.recorder.get(id)
    steps = [episode.decisions[0], *episode.standing_steps]
    references = dict.fromkeys(step.window for step in steps if step.window)
    if not references:
        raise NotFoundError(f"Episode {id!r} has no telemetry.")
    loaded = [parts.windows.load(episode.id, reference) for reference in references]
    if not any(loaded):
        raise NotFoundError(
            f"The raw telemetry of episode {id!r} has expired. Its signals are still kept."
        )
    return joined_windows([each for each in loaded if each])


def reread(parts: WiredParts, progress: Progress) -> int:
    """A window that cannot be read does not hold up the others."""
    from casegraph.telemetry.extraction import EXTRACTOR_VERSION

    candidates = parts.window_upkeep.with_whole_windows()
    stale = [episode.id for episode in candidates if stale_steps(episode, EXTRACTOR_VERSION)]
    changed = 0
    failures = []
    for done, id in enumerate(stale):
        progress("Reading telemetry", done, len(stale))
        try:
            # It may have been erased since it was listed.
            with suppress(NotFoundError):
                changed += parts.recorder.reread(id, EXTRACTOR_VERSION)
        except ColdFileError as error:
            failures.append(error)
    if failures:
        raise ColdFileError(
            f"{changed:,} episodes were read again, and {len(failures):,} could not be. "
            f"{failures[0]}"
        )
    return changed


def with_raw_windows(
    parts: WiredParts, lines: Iterable[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    for line in lines:
        steps = line["trajectory"]["decisions"]
        references = dict.fromkeys(
            WindowRef(**step["window"]) for step in steps if "window" in step
        )
        windows = {}
        for reference in references:
            loaded = parts.window_upkeep.as_it_is_now(line["id"], reference)
            if loaded:
                windows[reference.id] = loaded.data
        yield from with_windows(line, windows)

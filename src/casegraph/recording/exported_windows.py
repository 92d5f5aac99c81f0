"""Raw windows inside an export, as base64 under `trajectory.windows`.

An import reads lines of a bounded length. So where an episode's windows would pass that, all but
their last pieces go on lines of their own, before the episode's.
"""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from casegraph.core.validation import FieldError
from casegraph.errors import FormatVersionError, InvalidInputError
from casegraph.graph_model.exchange import EXPORT_FORMAT, WINDOWS
from casegraph.graph_model.models import Episode
from casegraph.graph_model.readings import with_renamed_windows
from casegraph.graph_model.signals import WindowRef
from casegraph.recording.windows import WindowFile
from casegraph.telemetry.sources import decoded

BYTES_ON_A_LINE = 16_000_000
"""As base64, and beside the largest episode, this is within the longest line of an import."""
_PIECE = "window_piece"


def with_windows(line: dict[str, Any], windows: Mapping[str, bytes]) -> Iterator[dict[str, Any]]:
    """An episode's line with its windows, after any lines that hold pieces of them."""
    room = BYTES_ON_A_LINE
    own = {}
    for id, data in windows.items():
        if len(data) <= room:
            own[id] = _encoded(data)
            room -= len(data)
            continue
        own[id] = ""
        for start in range(0, len(data), BYTES_ON_A_LINE):
            piece = {id: _encoded(data[start : start + BYTES_ON_A_LINE])}
            yield {"id": line["id"], "trajectory": {"format": EXPORT_FORMAT, _PIECE: piece}}
    if own:
        line["trajectory"][WINDOWS] = own
    yield line


def is_a_piece(line: Mapping[str, Any]) -> bool:
    trajectory = line.get("trajectory")
    return isinstance(trajectory, Mapping) and _PIECE in trajectory


class ExportedWindows:
    """Reads the windows of one export, line by line."""

    def __init__(self, *, scrub_secrets: bool) -> None:
        self._scrub = scrub_secrets
        self._pieces: dict[str, list[bytes]] = defaultdict(list)

    def add_piece(self, line: Mapping[str, Any]) -> None:
        for id, data in _contents(line, _PIECE).items():
            self._pieces[id].append(data)

    def take(self, line: Mapping[str, Any]) -> dict[str, bytes]:
        """The files that came with an episode's line, by id."""
        pieces = self._pieces
        self._pieces = defaultdict(list)
        return {id: b"".join([*pieces[id], data]) for id, data in _contents(line, WINDOWS).items()}

    def checked(
        self, episode: Episode, contents: Mapping[str, bytes]
    ) -> tuple[Episode, tuple[WindowFile, ...]]:
        """With the checks that any telemetry gets. A window that the line lacks has expired."""
        files = []
        renamed = {}
        for reference in episode.windows:
            data = contents.get(reference.id)
            if data is not None:
                renamed[reference], data = self._as_stored(reference, data)
            files.append(WindowFile(episode.id, renamed.get(reference, reference).id, data))
        if any(old != new for old, new in renamed.items()):
            episode = with_renamed_windows(episode, renamed)
        return episode, tuple(files)

    def _as_stored(self, reference: WindowRef, data: bytes) -> tuple[WindowRef, bytes]:
        """Scrubbing may change a window, and so its id."""
        from casegraph.telemetry.reading import checked_window
        from casegraph.telemetry.window_file import decode, encode, reference_to

        try:
            window = checked_window(decode(data, reference.id), scrub_secrets=self._scrub)
        except (ValueError, InvalidInputError, FormatVersionError) as error:
            problem = f"{reference.id} cannot be read: {error}"
            raise FieldError([(f"trajectory.{WINDOWS}", problem)]) from error
        return reference_to(window), encode(window)


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _contents(line: Mapping[str, Any], key: str) -> dict[str, bytes]:
    trajectory = line["trajectory"]
    given = trajectory.get(key, {}) if isinstance(trajectory, Mapping) else {}
    if not isinstance(given, Mapping):
        raise FieldError([(f"trajectory.{key}", "must map the ids of windows to base64")])
    try:
        return {id: decoded(text) for id, text in given.items()}
    except InvalidInputError as error:
        raise FieldError([(f"trajectory.{key}", str(error))]) from None

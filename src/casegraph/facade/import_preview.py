"""The first episodes that an import would write."""

from collections.abc import Sequence
from itertools import chain, islice

from casegraph.case_files import ReadOptions, SentFile
from casegraph.case_files.intake import Intake
from casegraph.facade.parts import WiredParts
from casegraph.graph_model.models import Episode
from casegraph.recording.case_source import CaseReader
from casegraph.recording.naming import Naming


def first_episodes(
    parts: WiredParts, files: Sequence[SentFile], options: ReadOptions, scene: str | None, most: int
) -> list[Episode]:
    """Bad rows are passed over, as a dry run names them. Nothing is written."""
    spellings = Naming(parts.writer).spellings()
    scrub_secrets = parts.settings.scrub_secrets
    reader = CaseReader(Intake(), options, scene, scrub_secrets, parts.clock(), spellings)
    rows = chain.from_iterable(reader.read(reader.open(file), name=None) for file in files)
    return [row.episode for row in islice(rows, most)]

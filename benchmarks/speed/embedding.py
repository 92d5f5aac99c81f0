"""An import of distinct real notes with the default embedder. Any commit can run it."""

from pathlib import Path

import workload

from casegraph import Memory
from speed.job import Figures, Job
from speed.notes import distinct_notes
from speed.timing import seconds


def measure(job: Job) -> Figures:
    notes = distinct_notes(Path(job.options["notes"]))
    cases = [
        {"id": f"note-{number}", "scene": workload.SCENE, **note}
        for number, note in enumerate(notes[: job.cases + 1])
    ]
    first, *timed = cases
    yield "cases", len(timed)
    with Memory(job.emptied()) as memory:
        memory.import_cases([first])  # It loads the model.
        yield "imported a second", len(timed) / seconds(memory.import_cases, timed)

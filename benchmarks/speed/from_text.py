"""casegraph's whole question, from real text to a top 10, with the default embedder."""

import gc
import json
from pathlib import Path

import numpy as np
import workload
from kernels import wait_for_kernels

from casegraph import Memory
from casegraph.core.passages import passages_of
from casegraph.embedding.embedders import DEFAULT_MODEL, load_embedder
from casegraph.evaluation.scratch import remembering
from speed.asking import asker, ids
from speed.brute_force import true_tops
from speed.job import WARM_UP, Figures, Job
from speed.notes import COPIES, FILTERS, NotesJob, distinct_notes, file_of
from speed.timing import share_found, timed, warm_jvm

_FEWEST_WORDS = 20
"""Of a question."""
_CHECKED = 50
"""Questions that brute force answers too. It takes a tenth of a second for each."""


def prepare(source: Path, folder: Path, cases: int) -> None:
    """Chooses the notes and the questions, and embeds each text once for all later runs."""
    # A longer note would have a vector for each passage, which no peer would store.
    whole = [note for note in distinct_notes(source) if not passages_of(note["text"])]
    long = [note["text"] for note in whole if len(note["text"].split()) >= _FEWEST_WORDS]
    questions = long[-WARM_UP.stop :]
    asked = set(questions)
    notes = [note for note in whole if note["text"] not in asked][: cases // COPIES]
    if len(questions) < WARM_UP.stop or len(notes) < cases // COPIES:
        raise SystemExit(
            f"{source} must hold {cases // COPIES:,} distinct notes, "
            f"and {WARM_UP.stop:,} more of at least {_FEWEST_WORDS} words."
        )
    chosen = json.dumps({"model": DEFAULT_MODEL, "notes": notes, "questions": questions})
    listing = file_of(folder, cases, "texts.json")
    if listing.exists() and listing.read_text() == chosen:
        return
    listing.parent.mkdir(exist_ok=True)
    listing.unlink(missing_ok=True)
    embed = load_embedder(DEFAULT_MODEL).embed
    np.save(file_of(folder, cases, "notes.npy"), embed([note["text"] for note in notes]))
    np.save(file_of(folder, cases, "questions.npy"), embed(questions))
    listing.write_text(chosen)


def measure(job: Job) -> Figures:
    job = NotesJob.of(job)
    yield "cases", job.cases
    _import(job)
    with Memory(job.path, **job.options) as memory:
        wait_for_kernels()
        askers = {name: asker(job, memory.recall, bounds) for name, bounds in FILTERS.items()}
        warm_jvm(job, list(askers.values()))
        runs = {name: timed(ask, job.timed, ids) for name, ask in askers.items()}
        filters = [bounds or workload.EVERYTHING for bounds in FILTERS.values()]
        truths = true_tops(job, memory, job.timed[:_CHECKED], filters)
    for (name, (times, found)), truth in zip(runs.items(), truths, strict=True):
        yield name, times | {"found": share_found(found, truth)}


def _import(job: NotesJob) -> None:
    known = dict(zip((note["text"] for note in job.notes), job.note_vectors, strict=True))
    embedder = remembering(load_embedder(DEFAULT_MODEL), known)
    with Memory(job.emptied(), embedder=embedder, **job.options) as memory:
        memory.import_cases(job.history(0, job.cases))
        memory.recall(job.questions[WARM_UP[0]]["text"])
    gc.collect()

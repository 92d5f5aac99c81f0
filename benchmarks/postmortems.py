"""Asks for each long postmortem by one of its last sentences, and prints how often it is found.

FOLDER holds the documents, as Markdown with front matter.
"""

import argparse
import random
import re
from pathlib import Path

from casegraph import Memory
from casegraph.embedding.embedders import load_embedder
from casegraph.evaluation.scratch import scratch_memory
from casegraph.settings import load_settings

SCENE = "postmortems"
LONG = 1500
"""Characters. A shorter document's last third is still within the embedder's reach."""
FEWEST_WORDS = 8
"""Of a question. Shorter sentences are mostly headings and greetings."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


def body_of(path: Path) -> str:
    *_front_matter, body = path.read_text(encoding="utf-8").split("---\n", maxsplit=2)
    return body.strip()


def questions_for(bodies: dict[str, str]) -> dict[str, str]:
    """By id."""
    draw = random.Random(0)
    questions = {}
    for id, body in bodies.items():
        _cut_short, *sentences = _SENTENCE_END.split(body[2 * len(body) // 3 :])
        telling = [each for each in sentences if len(each.split()) >= FEWEST_WORDS]
        if len(body) > LONG and telling:
            questions[id] = draw.choice(telling)
    return questions


def print_row(stored_as: str, memory: Memory, questions: dict[str, str]) -> None:
    first = in_first_five = 0
    for id, question in questions.items():
        found = [each.id for each in memory.recall(question, scene=SCENE, k=5)]
        first += found[0] == id
        in_first_five += id in found
    print(f"| {stored_as} | {len(questions)} | {first} | {in_first_five} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    bodies = {path.stem: body_of(path) for path in sorted(folder.glob("*.md"))}
    questions = questions_for(bodies)
    sources = {
        "One text each": [{"id": id, "text": body} for id, body in bodies.items()],
        "Postmortems": folder,
    }
    settings = load_settings()
    embedder = load_embedder(settings.embedder)
    print("| Stored as | Asked | First | In the first five |")
    print("|---|---:|---:|---:|")
    for stored_as, source in sources.items():
        with scratch_memory(settings, embedder) as memory:
            memory.import_cases(source, scene=SCENE)
            print_row(stored_as, memory, questions)


if __name__ == "__main__":
    main()

"""How often the leading suspect or cause is right, from raw telemetry.

python benchmarks/telemetry.py FOLDER [--set NAME] [--past-only] [--baro PYTHON]

FOLDER has a folder for each set, with `past.jsonl` and `new.jsonl`. "synthetic" is generated.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import case_sets
import pyarrow.parquet as pq
import telemetry_cases
from case_sets import Case
from synthetic_services import System

from casegraph import Memory
from casegraph.embedding.embedders import load_embedder
from casegraph.evaluation.scratch import scratch_memory
from casegraph.settings import load_settings

SYNTHETIC = "synthetic"
OF_COMPONENTS = ("petshop", "trainticket", SYNTHETIC)
"""The sets whose causes are components. In the others, only history can name a cause."""
_SYSTEMS = 10
_INCIDENTS_OF_A_SYSTEM = 10

Variant = Callable[[Case], Case]
VARIANTS: dict[str, Variant] = {
    "true onset": dict,
    "two samples late": telemetry_cases.given_late,
    "control": telemetry_cases.before_the_onset,
}


class Answer(NamedTuple):
    name: str | None
    probability: float


def ask(memory: Memory, case: Case, of_components: bool) -> Answer:
    diagnosis = memory.diagnose(case.get("text", ""), **telemetry_cases.arguments_of(case))
    if of_components:
        answers = [Answer(each.component, each.probability) for each in diagnosis.suspects]
    else:
        answers = [Answer(each.cause, each.probability) for each in diagnosis.causes]
    return answers[0] if answers else Answer(None, 0.0)


def answers_to(new: Sequence[Case], past: Sequence[Case], of_components: bool) -> list[Answer]:
    settings = load_settings(background=False)
    with scratch_memory(settings, load_embedder(settings.embedder)) as memory:
        for case in past:
            episode = memory.start(case.get("text", ""), **telemetry_cases.arguments_of(case))
            episode.resolve(case["cause"])
        return [ask(memory, case, of_components) for case in new]


def top1(names: Sequence[str | None], cases: Sequence[Case]) -> float:
    return 100 * fmean(name == case["cause"] for name, case in zip(names, cases, strict=True))


def answers_of_baro(python: Path, cases: Sequence[Case]) -> list[str | None]:
    with tempfile.TemporaryDirectory() as folder:
        questions = []
        for case in cases:
            file = Path(folder, f"{len(questions)}.parquet")
            pq.write_table(telemetry_cases.table_of(case["series"]), file)
            questions.append(json.dumps([str(file), telemetry_cases.onset_of(case).timestamp()]))
        command = [python, Path(__file__).with_name("baro_ranker.py")]
        output = subprocess.check_output(command, input="\n".join(questions), text=True)
    return [json.loads(line) for line in output.splitlines()]


def report(label: str, answers: Sequence[Answer], cases: Sequence[Case], baro: str = "") -> None:
    right = top1([each.name for each in answers], cases)
    stated = 100 * fmean(each.probability for each in answers)
    silent = 100 * fmean(each.name is None for each in answers)
    figures = f"{len(cases)} | {right:.1f} | {stated:.1f} | {silent:.1f} | {baro}"
    print(f"| {label} | {figures} |", flush=True)


def measure(name: str, variant: str, options: argparse.Namespace) -> None:
    if name == SYNTHETIC:
        past = []
        systems = map(System, range(_SYSTEMS))
        new = [case for system in systems for case in system.incidents(_INCIDENTS_OF_A_SYSTEM)]
    else:
        past, new = telemetry_cases.read(options.folder / name, options.past_only)
    # The control learns from before the onset too, to show what a recording alone gives away.
    past_as_asked, new = (list(map(VARIANTS[variant], cases)) for cases in (past, new))
    of_components = name in OF_COMPONENTS
    if of_components:
        cases = past_as_asked + new
        baro = f"{top1(answers_of_baro(options.baro, cases), cases):.1f}" if options.baro else ""
        answers = answers_to(cases, [], of_components)
        report(f"{name} | {variant} | none", answers, cases, baro)
        if past:
            report(f"{name} | {variant} | none, new cases", answers[len(past) :], new)
    if past:
        answers = answers_to(new, past_as_asked, of_components)
        report(f"{name} | {variant} | {len(past)} cases", answers, new)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", action="append", help="only this set")
    parser.add_argument("--variant", action="append", choices=VARIANTS, help="only this variant")
    parser.add_argument("--past-only", action="store_true", help="hold out some of past.jsonl")
    parser.add_argument("--baro", type=Path, help="a Python that has fse-baro and pyarrow")
    options = parser.parse_args()
    print("| Set | Onset | History | Asked | Top-1 % | Stated % | No answer % | BARO top-1 % |")
    print("|---|---|---|---|---|---|---|---|")
    for name in options.set or [*case_sets.names_in(options.folder), SYNTHETIC]:
        for variant in options.variant or VARIANTS:
            measure(name, variant, options)


if __name__ == "__main__":
    main()

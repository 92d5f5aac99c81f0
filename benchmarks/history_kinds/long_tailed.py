"""A third of 300 pipeline cases get a cause of their own, and are asked with half their words."""

import random
from collections.abc import Iterator

import case_sets
from accuracy import taught
from case_sets import Case, ask

from history_kinds.measuring import Figure, Run, percent, scores

CASES = 300
ONE_OFF_IN = 3
BEHIND_RECALL = 5
"""The points by which `diagnose` may trail."""


def measure(run: Run) -> Iterator[Figure]:
    cases = run.load("pipelines")
    past = case_sets.sample(cases.past, CASES)
    count = len(past) // ONE_OFF_IN
    one_offs = [case | {"cause": f"one-off {at}"} for at, case in enumerate(past[:count])]
    draw = random.Random(0)
    asked = [_with_half_its_words(case, draw) for case in one_offs]
    history = one_offs + past[count:]
    draw.shuffle(history)

    found, named, ranked = [], [], []
    with taught(history, cases.embedder) as memory:
        for case in asked:
            found.append(ask(memory.recall, case, k=1)[0].cause == case["cause"])
            first, *runners_up = ask(memory.diagnose, case).causes
            named.append(first.cause == case["cause"])
            ranked.append(all(each.probability > 0 for each in runners_up))
        recurring = scores(memory, cases.new)
    yield Figure("`recall` finds the one-off, %", percent(found))
    yield Figure("`diagnose` names it, %", percent(named), at_least=percent(found) - BEHIND_RECALL)
    yield Figure("Every runner-up has a probability above 0, %", percent(ranked), at_least=100)
    yield Figure("Top-1 on new cases, whose causes recur, %", 100 * recurring.top1)


def _with_half_its_words(case: Case, draw: random.Random) -> Case:
    words = case.get("text", "").split()
    kept = sorted(draw.sample(range(len(words)), len(words) // 2))
    return case | {"text": " ".join(words[at] for at in kept)}

"""The true top 10 by casegraph's blended score: every row is scored, with no index, bound or compiled code."""

from collections.abc import Sequence

import numpy as np
import workload

from casegraph import Memory
from casegraph.index.matching import condition_match, embedding_match, keyword_match
from casegraph.index.table import TableBuilder
from casegraph.recall.scoring import query_of
from speed.asking import Bounds
from speed.job import Job, K


def true_tops(
    job: Job, memory: Memory, numbers: Sequence[int], filters: Sequence[Bounds]
) -> list[list[list[str]]]:
    """For each filter and question."""
    view, recaller = memory._index.view(workload.SCENE), memory._recaller
    statistics = recaller.statistics(recaller.syllabus(view, view.scenes[0]))
    probes = [
        query_of(
            job.questions[n]["text"],
            job.asked[n],
            False,
            job.questions[n]["conditions"],
            statistics,
        )
        for n in numbers
    ]
    best: list[list[list[tuple[float, str]]]] = [[[] for _ in probes] for _ in filters]
    for start in range(0, job.cases, workload.BLOCK):
        stop = min(start + workload.BLOCK, job.cases)
        cases, builder = list(workload.cases(start, stop)), TableBuilder()
        for case in cases:
            builder.add(case["text"], case["conditions"])
        table, rows = builder.build([job.vectors[start:stop].tobytes()]), np.arange(len(cases))
        load = np.array([case["conditions"]["load"] for case in cases])
        passing = [
            rows[(load >= bounds[0]) & (load < bounds[1])] if bounds else rows for bounds in filters
        ]
        for at, probe in enumerate(probes):
            text = probe.embedding_share * embedding_match(probe, table, rows, exact=True)
            text += (1 - probe.embedding_share) * keyword_match(probe, table)
            scores = probe.text_share * text + (1 - probe.text_share) * condition_match(
                probe, table
            )
            for tops, among in zip(best, passing, strict=True):
                leaders = among[np.argsort(-scores[among], kind="stable")[:K]]
                tops[at] = sorted(
                    [*tops[at], *((-scores[row], cases[row]["id"]) for row in leaders)]
                )[:K]
    return [[[id for _, id in top] for top in tops] for tops in best]

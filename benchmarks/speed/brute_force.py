"""The true top 10 by casegraph's score. Every row is scored, with no index, bound or kernel."""

from collections.abc import Sequence

import numpy as np
import workload

from casegraph import Memory
from casegraph.index.matching import condition_match, embedding_match, keyword_match
from casegraph.index.query import Query
from casegraph.index.table import Table, TableBuilder
from casegraph.recall.focus import focusing
from casegraph.recall.scoring import query_of
from casegraph.recall.setting import SceneSetting
from speed.job import Job, K


class Leaders:
    """The best cases so far, for one question under one filter."""

    def __init__(self) -> None:
        self._ranked: list[tuple[float, str]] = []

    def offer(self, ids: np.ndarray, scores: np.ndarray) -> None:
        best = np.argsort(-scores, kind="stable")[:K]
        self._ranked = sorted([*self._ranked, *zip(-scores[best], ids[best], strict=True)])[:K]

    @property
    def ids(self) -> list[str]:
        return [str(id) for _, id in self._ranked]


def true_tops(
    job: Job, memory: Memory, numbers: Sequence[int], filters: Sequence[workload.Bounds]
) -> list[list[list[str]]]:
    """The ids, for each filter and question."""
    queries = queries_of(job, memory, numbers)
    leaders = {bounds: [Leaders() for _ in queries] for bounds in filters}
    for start in range(0, job.cases, workload.BLOCK):
        stop = min(start + workload.BLOCK, job.cases)
        cases = list(job.history(start, stop))
        table = table_of(cases, job.vectors[start:stop])
        ids = np.array([case["id"] for case in cases])
        load = np.array([case["conditions"]["load"] for case in cases])
        for position, query in enumerate(queries):
            scores = scores_of(query, table)
            for bounds in filters:
                rows = bounds.passing(load)
                leaders[bounds][position].offer(ids[rows], scores[rows])
    return [[each.ids for each in leaders[bounds]] for bounds in filters]


def queries_of(job: Job, memory: Memory, numbers: Sequence[int]) -> list[Query]:
    view = memory.parts.index.view(workload.SCENE)
    (statistics,) = memory.parts.models.statistics(view)
    plain = [
        query_of(
            job.questions[number]["text"],
            job.asked[number],
            latin_only=SceneSetting.of(workload.SCENE, view.entries).latin_only,
            conditions=job.questions[number]["conditions"],
            statistics=statistics,
        )
        for number in numbers
    ]
    return [focusing(query, statistics.vocabulary)(query.vector) for query in plain]


def table_of(cases: list[dict], vectors: np.ndarray) -> Table:
    builder = TableBuilder()
    for case in cases:
        builder.add(case["text"], case["conditions"])
    return builder.build([vectors.tobytes()])


def scores_of(query: Query, table: Table) -> np.ndarray:
    embedding = embedding_match(query, table, np.arange(table.size))
    keywords = keyword_match(query, table)
    text = query.embedding_share * embedding + (1 - query.embedding_share) * keywords
    return query.text_share * text + (1 - query.text_share) * condition_match(query, table)

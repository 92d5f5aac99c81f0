"""Embeds the causes' names. No example changes them, so every fold has the same member."""

from casegraph.learning.fitting.data import Sample, TrainingData
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.members.cause_names import CauseNames


class CauseNamesTrainer(Trainer[CauseNames]):
    def __init__(self, member: CauseNames) -> None:
        self._member = member

    def fit(self, sample: Sample) -> CauseNames:
        return self._member


def trainer(data: TrainingData) -> CauseNamesTrainer | None:
    if data.embed_names is None or not data.features.embedding_width:
        return None
    return CauseNamesTrainer(CauseNames(data.embed_names(data.causes)))

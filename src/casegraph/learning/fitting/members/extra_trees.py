"""Grows a forest on the selected columns."""

from casegraph.learning.fitting.data import Sample, TrainingData
from casegraph.learning.fitting.forest import fit_forest
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.members.extra_trees import ExtraTrees

_COLUMNS_TRIED = 0.15
"""The share tried at each split. By judgement: it is more than the usual square root."""


class ExtraTreesTrainer(Trainer[ExtraTrees]):
    def fit(self, sample: Sample) -> ExtraTrees:
        forest = fit_forest(
            sample.selection.rows,
            sample.labels,
            classes=len(sample.data.causes),
            trees=sample.trees,
            max_features=_COLUMNS_TRIED,
            min_samples_leaf=1,
        )
        return ExtraTrees(sample.selection.columns, forest)


def trainer(data: TrainingData) -> ExtraTreesTrainer:
    return ExtraTreesTrainer()

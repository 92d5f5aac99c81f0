"""Trains the members.

Each has a module here under its name, with a function `trainer(data)`. That gives its `Trainer`,
or None if the member would have nothing to say in this scene.
"""

from importlib import import_module
from typing import Any, get_args

from casegraph.learning.fitting.data import TrainingData
from casegraph.learning.fitting.trainer import Trainer
from casegraph.learning.model.members import AnyMember

Trainers = dict[str, Trainer[Any]]
"""By the member's name."""

_MODULES = {
    member.name: import_module(f"{__name__}.{member.name}") for member in get_args(AnyMember)
}


def trainers_for(data: TrainingData) -> Trainers:
    trainers = {name: module.trainer(data) for name, module in _MODULES.items()}
    return {name: trainer for name, trainer in trainers.items() if trainer is not None}

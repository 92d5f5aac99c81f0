"""Checks a caller's names before a scene or a condition is renamed."""

from casegraph.core.validation import Model
from casegraph.facade.causes import one_scene
from casegraph.facade.parts import WiredParts
from casegraph.graph_model.inputs import accept
from casegraph.upkeep.changes import Change
from casegraph.upkeep.selectors import ChosenName


class _Names(Model):
    old: ChosenName
    new: ChosenName


def rename_scene(parts: WiredParts, old: str, new: str) -> Change:
    names = _accepted(parts, old, new)
    return parts.renamer.rename_scene(names.old, names.new)


def rename_condition(parts: WiredParts, scene: str | None, old: str, new: str) -> Change:
    names = _accepted(parts, old, new)
    held, _ = one_scene(parts.index, scene)
    return parts.renamer.rename_condition(held, names.old, names.new)


def _accepted(parts: WiredParts, old: str, new: str) -> _Names:
    return accept(_Names, {"old": old, "new": new}, scrub_secrets=parts.settings.scrub_secrets)

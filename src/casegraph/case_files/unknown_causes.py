"""Cases whose cause is only a way of saying that it is not known, such as "TBD"."""

from collections import Counter
from collections.abc import Iterable

from casegraph.case_files.tables.cells import ValueSet
from casegraph.case_files.tables.markers import is_sure_marker
from casegraph.core.placeholders import names_no_cause
from casegraph.graph_model.inputs import Case

LEFT_OPEN = "Read as open episodes, since their cause is not known"
_MOST_NAMED = 10
"""Wordings in the note. By judgement, to fit a line or two."""
_ONLY_WITH_A_CAUSE = ("cause", "component")


def means_not_known(cause: str) -> bool:
    return names_no_cause(cause) or is_sure_marker(cause)


class UnknownCauses:
    """Those of one source. `known` are causes, however they read."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = ValueSet(known)
        self._counts: Counter[str] = Counter()

    def left_open(self, case: Case) -> Case:
        """The case as if it gave no cause, or the very same one if its cause is real."""
        if case.cause is None or not means_not_known(case.cause) or case.cause in self._known:
            return case
        self._counts[case.cause] += 1
        given = case.model_fields_set.difference(_ONLY_WITH_A_CAUSE)
        fields = {name: getattr(case, name) for name in given}
        if case.component:
            fields["metadata"] = {"component": case.component, **case.metadata}
        return type(case).model_construct(**fields)

    def notes(self) -> list[str]:
        if not self._counts:
            return []
        commonest = self._counts.most_common(_MOST_NAMED)
        wordings = ", ".join(f"{cause!r} ({count:,})" for cause, count in commonest)
        if len(self._counts) > _MOST_NAMED:
            wordings += " and others"
        return [f"{LEFT_OPEN}: {wordings}. If one is a real cause, pass it to --known-cause."]

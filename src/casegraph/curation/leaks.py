"""Finds the columns of an export that give the cause away, and so would flatter any accuracy.

A column can do that by its value, by being filled or empty, or by quoting the cause. Each test asks
both that the effect is large and that chance would hardly explain it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc, gammaln, logsumexp

from casegraph.core.terms import fold, term
from casegraph.core.values import ConditionValue

Codes = NDArray[np.intp]
_Cells = Mapping[int, Any]
"""A column's values by row, without the empty ones."""

# The numbers were all chosen by judgement.
_FALSE_ALARM = 0.001
"""The chance allowed for one kind of test to name any column that is unrelated to the causes."""
_NEARLY_ALWAYS = 0.9
_CONFINED = 0.98
"""The share of the marked cases that a group of causes must hold."""
_FORMULAIC = 8
"""With this many cases for each distinct one, a file is made of forms, and not of repeats."""
_RULED_OUT = 0.25
"""The share of cases whose causes a column must rule out by being filled, or by being empty."""
_RULED_OUT_IF_PATCHY = 0.5
_SELDOM = 0.25
"""The most often that a telling text may also hold another case's cause."""
_SHUFFLES = 5
_CAUSES_NAMED = 3

_PLACEHOLDERS = frozenset(
    {"-", "--", "n/a", "N/A", "not applicable", "Not applicable", "NOT APPLICABLE"}
)
_PIECES = re.compile(r"[a-z0-9]+|[^\W_]")


@dataclass(frozen=True)
class Leak:
    """`condition` is "text" for the kind "text"."""

    condition: str
    kind: Literal["value", "filled", "text"]
    reason: str


class _LabelledCase(NamedTuple):
    text: str
    conditions: Mapping[str, ConditionValue]
    cause: str


def find_leaks(cases: Sequence[tuple[str, Mapping[str, ConditionValue], str]]) -> list[Leak]:
    """The leaks in one scene's (text, conditions, cause), by name, with the text's last."""
    rows = _without_repeats(_with_one_spelling(cases))
    names = sorted({row.cause for row in rows})
    if len(names) < 2:
        return []
    code_of = {name: code for code, name in enumerate(names)}
    causes = np.array([code_of[row.cause] for row in rows])
    spaced_causes = [_spaced(row.cause) for row in rows]
    columns = _columns(rows)
    # Bonferroni's correction, for the columns and the text.
    level = _FALSE_ALARM / (len(columns) + 1)

    leaks = []
    for name, cells in sorted(columns.items()):
        reason = _by_value(cells, causes, level) or _verbatim(cells, spaced_causes, level)
        if reason:
            leaks.append(Leak(name, "value", reason))
            continue
        filled = np.zeros(len(rows), dtype=bool)
        filled[list(cells)] = True
        reason = _confined("filled", filled, causes, names, level)
        reason = reason or _confined("empty", ~filled, causes, names, level)
        if reason:
            leaks.append(Leak(name, "filled", reason))
    texts = {number: row.text for number, row in enumerate(rows) if row.text}
    reason = _verbatim(texts, spaced_causes, level)
    if reason:
        leaks.append(Leak("text", "text", reason))
    return leaks


def _with_one_spelling(
    cases: Sequence[tuple[str, Mapping[str, ConditionValue], str]],
) -> list[_LabelledCase]:
    first_spelling: dict[str, str] = {}
    return [
        _LabelledCase(text, conditions, first_spelling.setdefault(cause.casefold(), cause))
        for text, conditions, cause in cases
    ]


def _without_repeats(cases: list[_LabelledCase]) -> list[_LabelledCase]:
    """A repeated ticket is no new evidence, and makes its values look like codes for its cause.

    Where a few forms make up the whole file, though, they are many incidents described alike.
    """
    distinct = {(case.text, case.cause, hash(_frozen(case.conditions))): case for case in cases}
    return cases if len(cases) >= _FORMULAIC * len(distinct) else list(distinct.values())


def _frozen(conditions: Mapping[str, ConditionValue]) -> frozenset[tuple[str, Any]]:
    return frozenset(
        (name, tuple(value) if isinstance(value, list) else value)
        for name, value in conditions.items()
    )


def _columns(cases: Sequence[_LabelledCase]) -> dict[str, dict[int, Any]]:
    columns: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, case in enumerate(cases):
        for name, value in case.conditions.items():
            is_placeholder = isinstance(value, str) and value in _PLACEHOLDERS
            if value != [] and not is_placeholder:
                columns[name][row] = value
    return columns


def _by_value(cells: _Cells, causes: Codes, level: float) -> str | None:
    """Guesses each case's cause from the others that share its value, or its most telling tag."""
    all_rows, all_values = _coded(cells)
    is_shared = np.bincount(all_values)[all_values] > 1
    rows, values = all_rows[is_shared], all_values[is_shared]
    if len(np.unique(rows)) < max(2, len(cells) / 2):
        return None

    own, rival = _votes(values, causes[rows])
    is_right = own > rival
    purity = np.maximum(own, rival) / np.bincount(values)[values]
    # Each row goes by its purest tag. Of two as pure, a wrong one counts, so as not to flatter.
    order = np.lexsort((is_right, -purity, rows))
    _, first_of_each_row = np.unique(rows[order], return_index=True)
    best = order[first_of_each_row]
    judged = len(best)
    right = int(is_right[best].sum())

    baseline = np.bincount(causes[rows[best]]).max() / judged
    if baseline == 1 or right / judged - baseline < _NEARLY_ALWAYS * (1 - baseline):
        return None
    # The first case with a value only teaches what it stands for, so it is no trial.
    teachers = len(np.unique(values[best]))
    # A row with several tags has had as many tries.
    allowed = level * len(cells) / len(all_rows)
    if right <= teachers or _at_least(right - teachers, judged - teachers, baseline) > allowed:
        return None
    return (
        f"Its value alone names the cause in {right:,} of {judged:,} cases, "
        f"where the commonest cause is right in {baseline:.0%}."
    )


def _coded(cells: _Cells) -> tuple[Codes, Codes]:
    """The row, and a code, for each value and each distinct tag. Equal terms share a code."""
    rows = list(cells)
    values = list(cells.values())
    if list in set(map(type, values)):
        rows, values = [], []
        for row, value in cells.items():
            tags = dict.fromkeys(value) if isinstance(value, list) else [value]
            rows += [row] * len(tags)
            values += tags
    code_of_term: dict[Any, int] = {}
    code_of = {}
    for value in dict.fromkeys(values):
        key = term(value) if isinstance(value, str) else value
        code_of[value] = code_of_term.setdefault(key, len(code_of_term))
    return np.array(rows), np.array([code_of[value] for value in values])


def _votes(values: Codes, causes: Codes) -> tuple[Codes, Codes]:
    """For each entry, how many others with its value have its cause, and its strongest rival."""
    cause_count = int(causes.max()) + 1
    pairs, pair_of_entry, sizes = np.unique(
        values * cause_count + causes, return_inverse=True, return_counts=True
    )
    value_of_pair = pairs // cause_count
    # The pairs by value, largest first. A last one of no value spares a check of the bounds.
    order = np.lexsort((-sizes, value_of_pair))
    ranked_values = np.append(value_of_pair[order], -1)
    ranked_sizes = np.append(sizes[order], 0)

    largest = np.searchsorted(ranked_values[:-1], values)
    has_second = ranked_values[largest + 1] == values
    second_size = np.where(has_second, ranked_sizes[largest + 1], 0)
    is_in_largest = order[largest] == pair_of_entry
    return sizes[pair_of_entry] - 1, np.where(is_in_largest, second_size, ranked_sizes[largest])


def _confined(
    state: str, marked: NDArray[np.bool_], causes: Codes, names: Sequence[str], level: float
) -> str | None:
    """Whether the marked cases keep to a few causes, beyond the luckiest choice of causes."""
    total = len(causes)
    count = int(marked.sum())
    if count in (0, total):
        return None
    sizes = np.bincount(causes)
    hits = np.bincount(causes[marked], minlength=len(names))
    most_marked_first = np.argsort(-hits / sizes, kind="stable")
    needed = int(np.searchsorted(np.cumsum(hits[most_marked_first]), _CONFINED * count)) + 1
    group = most_marked_first[:needed]
    inside = int(sizes[group].sum())
    found = int(hits[group].sum())

    # A patchy column that only skips some causes is honest: no pipe diameter is noted when a
    # compressor fails.
    is_patchy = len(group) > 1 and found < _NEARLY_ALWAYS * inside
    if total - inside < (_RULED_OUT_IF_PATCHY if is_patchy else _RULED_OUT) * total:
        return None
    log_groups_tried = _log_choose(len(names), len(group)) + math.log(len(names))
    if _log_hypergeometric_tail(found, count, inside, total) + log_groups_tried > math.log(level):
        return None

    listed = ", ".join(repr(names[code]) for code in group[:_CAUSES_NAMED])
    if len(group) > _CAUSES_NAMED:
        listed += f" and {len(group) - _CAUSES_NAMED} more"
    return (
        f"It is {state} in {found:,} of the {inside:,} cases of {listed}, "
        f"and in {count - found:,} of the other {total - inside:,}."
    )


def _verbatim(cells: _Cells, spaced_causes: Sequence[str], level: float) -> str | None:
    """Words that hold their own case's cause, and seldom another case's.

    A list of every service holds the cause too, and gives nothing away.
    """
    texts = {}
    misses = 0
    for row, value in cells.items():
        texts[row] = _spaced(value) if isinstance(value, str) else ""
        if spaced_causes[row] not in texts[row]:
            misses += 1
        if misses > (1 - _NEARLY_ALWAYS) * len(cells):
            return None
    if not texts:
        return None
    rows = list(texts)
    right = len(rows) - misses

    # How often a text holds the cause of a case drawn at random.
    random = np.random.default_rng(0)
    holds_any, holds_another = [], []
    for _ in range(_SHUFFLES):
        for row, drawn in zip(rows, random.permutation(rows).tolist(), strict=True):
            holds = spaced_causes[drawn] in texts[row]
            holds_any.append(holds)
            if spaced_causes[drawn] != spaced_causes[row]:
                holds_another.append(holds)
    if not holds_another or np.mean(holds_another) > _SELDOM:
        return None
    if _at_least(right, len(rows), float(np.mean(holds_any))) > level:
        return None
    return f"It holds the cause word for word in {right:,} of {len(rows):,} cases."


def _spaced(text: str) -> str:
    """Spaces around each word keep "fault 1" out of "fault 11".

    Scripts without spaces split into characters.
    """
    return f" {' '.join(_PIECES.findall(fold(text)))} "


def _at_least(successes: int, trials: int, chance: float) -> float:
    """The binomial distribution's upper tail."""
    return float(bdtrc(successes - 1, trials, chance))


def _log_hypergeometric_tail(found: int, drawn: int, inside: int, total: int) -> float:
    """Of the chance that `drawn` of `total` cases include `found` or more of the `inside` ones."""
    as_many = np.arange(found, min(drawn, inside) + 1)
    ways = _log_choose(inside, as_many) + _log_choose(total - inside, drawn - as_many)
    return float(logsumexp(ways) - _log_choose(total, drawn))


def _log_choose(n: Any, k: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

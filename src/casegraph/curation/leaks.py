"""Finds the columns of an export that give the cause away, and so would flatter any measure of accuracy."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc, gammaln, logsumexp

from casegraph.core.terms import fold, term
from casegraph.core.values import ConditionValue

Codes = NDArray[np.intp]

_FALSE_ALARM = 0.001
"""The chance allowed for one kind of test to name any column of a file that is unrelated to its causes."""
_NEARLY_ALWAYS = 0.9
_CONFINED = 0.98
_FORMULAIC = 8
_RULED_OUT = 0.25
"""The share of cases whose causes a column must rule out by being filled, or by being empty."""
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


def find_leaks(cases: Sequence[tuple[str, Mapping[str, ConditionValue], str]]) -> list[Leak]:
    """The leaks in one scene's (text, conditions, cause), in order of name, with the text's last."""
    spelling = {cause.casefold(): cause for _, _, cause in reversed(cases)}
    cases = [(text, given, spelling[cause.casefold()]) for text, given, cause in cases]
    # A repeated ticket is no new evidence, and would make each of its values look like a code for its cause.
    # Where a few forms make up the whole file, though, they are many incidents that were described alike.
    distinct = list(
        {
            (text, cause, hash(_frozen(given))): (text, given, cause)
            for text, given, cause in cases
        }.values()
    )
    cases = cases if len(cases) >= _FORMULAIC * len(distinct) else distinct
    names = sorted({cause for _, _, cause in cases})
    if len(names) < 2:
        return []
    code = {name: at for at, name in enumerate(names)}
    causes = np.array([code[cause] for _, _, cause in cases])
    spelled = [_spaced(cause) for _, _, cause in cases]
    columns: dict[str, dict[int, Any]] = defaultdict(dict)
    for row, (_, conditions, _) in enumerate(cases):
        for name, value in conditions.items():
            if value != [] and not (isinstance(value, str) and value in _PLACEHOLDERS):
                columns[name][row] = value
    level = _FALSE_ALARM / (len(columns) + 1)
    leaks = []
    for name, cells in sorted(columns.items()):
        filled = np.zeros(len(cases), dtype=bool)
        filled[list(cells)] = True
        if reason := _by_value(cells, causes, level) or _verbatim(cells, spelled, level):
            leaks.append(Leak(name, "value", reason))
        elif reason := _confined("filled", filled, causes, names, level) or _confined(
            "empty", ~filled, causes, names, level
        ):
            leaks.append(Leak(name, "filled", reason))
    if reason := _verbatim(
        {row: case[0] for row, case in enumerate(cases) if case[0]}, spelled, level
    ):
        leaks.append(Leak("text", "text", reason))
    return leaks


def _frozen(conditions: Mapping[str, ConditionValue]) -> frozenset[tuple[str, Any]]:
    return frozenset(
        (name, tuple(value) if isinstance(value, list) else value)
        for name, value in conditions.items()
    )


def _by_value(cells: Mapping[int, Any], causes: Codes, level: float) -> str | None:
    """Guesses each case's cause from the other cases that share its value, or its most telling tag."""
    rows, held = list(cells), list(cells.values())
    if list in set(map(type, held)):
        tags = [dict.fromkeys(value if isinstance(value, list) else [value]) for value in held]
        rows, held = (
            [row for row, own in zip(rows, tags, strict=True) for _ in own],
            [t for own in tags for t in own],
        )
    terms: dict[Any, int] = {}
    code = {
        raw: terms.setdefault(term(raw) if isinstance(raw, str) else raw, len(terms))
        for raw in dict.fromkeys(held)
    }
    row, value = np.array(rows), np.array([code[raw] for raw in held])
    shared = np.bincount(value)[value] > 1
    row, value = row[shared], value[shared]
    if len(np.unique(row)) < max(2, len(cells) / 2):
        return None
    own, rival = _votes(value, causes[row])
    order = np.lexsort((own > rival, -np.maximum(own, rival) / np.bincount(value)[value], row))
    best = order[np.unique(row[order], return_index=True)[1]]
    judged, right = len(best), int((own[best] > rival[best]).sum())
    commonest = np.bincount(causes[row[best]]).max() / judged
    if (right / judged - commonest) < _NEARLY_ALWAYS * (1 - commonest) or commonest == 1:
        return None
    # The first case with a value only teaches what it stands for, so it is no trial.
    used = len(np.unique(value[best]))
    if right <= used or bdtrc(right - used - 1, judged - used, commonest) > level * len(
        cells
    ) / len(rows):
        return None
    return (
        f"Its value alone names the cause in {right:,} of {judged:,} cases, "
        f"where the commonest cause is right in {commonest:.0%}."
    )


def _votes(value: Codes, cause: Codes) -> tuple[Codes, Codes]:
    """For each entry, how many others with its value have its cause, and how many have the strongest other cause."""
    width = int(cause.max()) + 1
    pairs, pair, count = np.unique(value * width + cause, return_inverse=True, return_counts=True)
    order = np.lexsort((-count, pairs // width))
    owner, ranked = np.append(pairs[order] // width, -1), np.append(count[order], 0)
    top = np.searchsorted(owner[:-1], value)
    second = np.where(owner[top + 1] == value, ranked[top + 1], 0)
    return count[pair] - 1, np.where(order[top] == pair, second, ranked[top])


def _confined(
    state: str, marked: NDArray[np.bool_], causes: Codes, names: Sequence[str], level: float
) -> str | None:
    """Whether the marked cases keep to a few causes more closely than the luckiest choice of causes would explain."""
    total, count = len(causes), int(marked.sum())
    if count in (0, total):
        return None
    sizes, hits = np.bincount(causes), np.bincount(causes[marked], minlength=len(names))
    order = np.argsort(-hits / sizes, kind="stable")
    group = order[: int(np.searchsorted(np.cumsum(hits[order]), _CONFINED * count)) + 1]
    inside, found = int(sizes[group].sum()), int(hits[group].sum())
    # A patchy column that only skips some causes is honest: no pipe diameter is noted when a compressor fails.
    patchy = len(group) > 1 and found < _NEARLY_ALWAYS * inside
    if total - inside < _RULED_OUT * total * (2 if patchy else 1):
        return None
    tail = np.arange(found, min(count, inside) + 1)
    chance = logsumexp(
        _log_choose(inside, tail) + _log_choose(total - inside, count - tail)
    ) - _log_choose(total, count)
    if chance + _log_choose(len(names), len(group)) + math.log(len(names)) > math.log(level):
        return None
    listed = ", ".join(repr(names[at]) for at in group[:3]) + (
        f" and {len(group) - 3} more" if len(group) > 3 else ""
    )
    return (
        f"It is {state} in {found:,} of the {inside:,} cases of {listed}, "
        f"and in {count - found:,} of the other {total - inside:,}."
    )


def _log_choose(n: Any, k: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _verbatim(cells: Mapping[int, Any], causes: Sequence[str], level: float) -> str | None:
    """Words that hold their own case's cause, and seldom another case's: a list of every service gives nothing away."""
    texts, misses = {}, 0
    for row, value in cells.items():
        texts[row] = _spaced(value) if isinstance(value, str) else ""
        misses += causes[row] not in texts[row]
        if misses > (1 - _NEARLY_ALWAYS) * len(cells):
            return None
    if not texts:
        return None
    rows, random = list(texts), np.random.default_rng(0)
    pairs = [
        pair for _ in range(5) for pair in zip(rows, random.permutation(rows).tolist(), strict=True)
    ]
    chance, right = (
        sum(causes[other] in texts[row] for row, other in pairs) / len(pairs),
        len(rows) - misses,
    )
    others = [causes[other] in texts[row] for row, other in pairs if causes[other] != causes[row]]
    if not others or np.mean(others) > 0.25 or bdtrc(right - 1, len(rows), chance) > level:
        return None
    return f"It holds the cause word for word in {right:,} of {len(rows):,} cases."


def _spaced(text: str) -> str:
    """Spaces around each word keep "fault 1" out of "fault 11". Scripts without spaces split into characters."""
    return f" {' '.join(_PIECES.findall(fold(text)))} "

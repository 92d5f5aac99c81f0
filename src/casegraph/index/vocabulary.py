"""Whether a scene's confirmed episodes hold a gram or a term at all. It scores no row."""

from functools import partial

import numpy as np

from casegraph.core.erasure import among
from casegraph.core.postings import Longs, Mask, Postings
from casegraph.core.terms import read
from casegraph.core.values import ConditionValue
from casegraph.index.packed_grams import PackedGrams
from casegraph.index.part import Part
from casegraph.index.scene import SceneView, parts_of
from casegraph.index.table import condition_key


def term_keys(name: str, value: ConditionValue) -> list[int]:
    """A number has none."""
    return [condition_key(name, term) for term in read(value).terms]


def teaches(scene: SceneView, keys: Longs) -> Mask:
    """For each key, whether an episode that teaches held it when it was confirmed."""
    found = np.zeros(len(keys), bool)
    for part in parts_of(scene):
        found |= among(keys, part.remembered("vocabulary", partial(_taught_keys, part)))
    return found


def _taught_keys(part: Part) -> Longs:
    """In order."""
    segment = part.segment
    rows = segment.by_row(part.teaching).copy()
    rows[segment.catalog.late_rows] = False
    grams = _held_by(rows, segment.table.text.grams)
    terms = _held_by(rows, segment.table.terms)
    return np.sort(np.concatenate([grams, terms]))


def _held_by(rows: Mask, postings: Postings | PackedGrams) -> Longs:
    if isinstance(postings, PackedGrams):
        return postings.held_by(rows)
    if rows.all() or not len(postings.keys):
        return postings.keys
    held: Longs = postings.keys[np.logical_or.reduceat(rows[postings.rows], postings.starts[:-1])]
    return held

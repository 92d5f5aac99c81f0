"""A merge of duplicates stays whole through imports, erasures, deletions and questions."""

import pytest

from casegraph.errors import ConflictError, InvalidInputError

ROWS = [{"id": id, "text": f"{id} words", "cause": "leak", "owner": "ann"} for id in "abc"]


@pytest.fixture
def pair(embedded, new_place):
    embedded.import_cases(ROWS)
    copy = new_place().open()
    copy.merge_export(embedded.export(owner="ann"))
    return embedded, copy


def test_a_chain_of_merges_arrives_whole_and_is_deleted_whole(pair):
    source, copy = pair
    source.episode("b").merge("c")
    source.episode("a").merge("b")
    assert copy.merge_export(source.export(owner="ann")).episodes.replaced == ("a", "b", "c")
    assert len(copy.get("a").decisions) == 3
    assert copy.verify().ok
    with pytest.raises(InvalidInputError, match="merged into 'a'"):
        copy.delete(episode="c")
    assert copy.delete(episode="a").episodes == 3


@pytest.mark.parametrize(
    "diverge",
    [
        lambda copy: copy.episode("b").merge("a"),
        lambda copy: copy.episode("c").merge("b"),
        lambda copy: copy.episode("a").resolve("rust"),
        lambda copy: copy.episode("b").resolve("rust"),
        lambda copy: copy.episode("b").attempt("Kick it", worked=False),
        lambda copy: copy.erase(episode="b"),
    ],
)
def test_half_a_merge_is_never_written(pair, diverge):
    source, copy = pair
    source.episode("a").merge("b")
    diverge(copy)
    before = list(copy.export())
    assert copy.merge_export(source.export(owner="ann")).episodes.held
    assert copy.import_cases(list(source.export()), update=True, skip_bad=True).skipped
    assert list(copy.export()) == before
    assert copy.verify().ok


def test_a_newer_version_drops_no_merged_duplicate(pair):
    source, copy = pair
    copy.episode("a").merge("b")
    source.episode("a").resolve("rust")
    source.episode("b").resolve("rust")
    before = list(copy.export())
    assert copy.merge_export(source.export(owner="ann")).episodes.held == ("a", "b")
    assert list(copy.export()) == before


def test_verify_finds_a_marker_whose_steps_are_nowhere(embedded, new_place):
    embedded.import_cases(ROWS)
    embedded.episode("a").merge("b")
    other = new_place().open()
    other.import_cases([line for line in embedded.export() if line["id"] == "b"])
    assert "no episode here holds" in other.verify().notes[0]
    other.import_cases(ROWS[:1])
    assert "lacks its steps" in other.verify().problems[0]


def test_a_merge_confirms_no_open_episode(embedded):
    embedded.import_cases(ROWS)
    with pytest.raises(ConflictError, match="other way"):
        embedded.start("Guess", owner="ann").merge("a")


def test_questions_about_a_duplicate_are_about_the_kept_episode(embedded):
    embedded.import_cases([{"text": "Cart is slow", "cause": "leak", "action": "Restart"}])
    kept, twin = embedded.start("Cart is slow"), embedded.start("Cart is slow")
    task = embedded.task("t", episode=twin)
    twin.attempt("Restart", worked=False)
    kept.merge(twin.id)
    assert twin.diagnose().causes == kept.diagnose().causes
    assert "Merged into" not in embedded.context(task).text
    assert embedded.context(twin).text == embedded.context(kept).text

"""Names imported documents, so that each file is one document whatever others share its name."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from casegraph.core.names import name_key
from casegraph.core.values import MAX_NAME
from casegraph.facts.models import DOCUMENT, MAX_VALUE, ORIGIN, Fact, GivenFact
from casegraph.facts.rows import chain_name, digest

Heads = Callable[[Sequence[tuple[str, str]]], list[Fact]]
"""The latest versions under these subjects and predicates."""

# The numbers here were chosen by judgement.
_FOLDERS_IN_A_NAME = 3
_HASH_LENGTH = 8
_CERTAIN = float("inf")
_MOSTLY_ALIKE = 0.5
"""The share of words that a file and a document have in common if one is an edit of the other."""


class _Match(NamedTuple):
    """A stored document that a file may be a version of."""

    likeness: float
    path: Path
    name: str


def named(files: Sequence[tuple[Path, GivenFact]], heads: Heads) -> list[GivenFact]:
    """Each file's claim, under the name of the document that it updates, or else a free one."""
    claims = dict(files)
    names = {path: _names_for(path, given.subject) for path, given in claims.items()}
    stored: dict[str, list[Fact]] = defaultdict(list)
    for fact in heads([(name, claims[path].predicate) for path in claims for name in names[path]]):
        stored[name_key(fact.subject)].append(fact)

    def rivals(path: Path, name: str) -> list[Fact]:
        """What an untrusted source has stored decides nothing for a file that is vouched for."""
        facts = stored.get(name_key(name), [])
        return [fact for fact in facts if fact.vouched or not claims[path].vouched]

    matches = []
    for path, given in claims.items():
        for name in names[path]:
            for fact in rivals(path, name):
                likeness = _likeness(path, given, fact)
                if likeness is not None:
                    matches.append(_Match(likeness, path, name))
    chosen: dict[Path, str] = {}
    chains: set[str] = set()
    # The surest matches go first, so that two files cannot both take one document.
    for match in sorted(matches, key=lambda match: match.likeness, reverse=True):
        chain = _chain_under(match.name, claims[match.path])
        if match.path not in chosen and chain not in chains:
            chosen[match.path] = match.name
            chains.add(chain)
    taken = {name_key(name) for name in chosen.values()}
    for path in claims:
        if path not in chosen:
            *plain, hashed = names[path]
            unused = (name for name in plain if name_key(name) not in taken)
            chosen[path] = next((name for name in unused if not rivals(path, name)), hashed)
            taken.add(name_key(chosen[path]))
    return [_with_name(given, chosen[path], path) for path, given in files]


def is_named_after(path: Path, given: GivenFact) -> bool:
    """False if it is no document, or its front matter gives it another subject."""
    return given.kind == given.predicate == DOCUMENT and given.subject == path.name.strip()


def _chain_under(name: str, given: GivenFact) -> str:
    return chain_name(given.model_copy(update={"subject": name}))


def _names_for(path: Path, name: str) -> list[str]:
    """`README.md`, `pump/README.md` and so on, and last a name that no other file can have."""
    folders = [folder.name for folder in path.parents if folder.name][:_FOLDERS_IN_A_NAME]
    names = [name]
    for folder in folders:
        names.append(f"{folder}/{names[-1]}")
    suffix = f" ({digest(path.as_uri())[:_HASH_LENGTH]})"
    fitting = [each for each in names if len(each) <= MAX_NAME and each.isprintable()]
    return [*fitting, name[: MAX_NAME - len(suffix)] + suffix]


def _likeness(path: Path, given: GivenFact, fact: Fact) -> float | None:
    """How sure it is that the fact came from this file, or None if it did not."""
    origin = fact.metadata.get(ORIGIN)
    if origin == path.as_uri():
        return _CERTAIN
    shared = _shared_words(given.value, str(fact.value))
    if not isinstance(origin, str):
        # It was added by name, or by a release that kept no origin.
        if fact.value == given.value:
            return shared
        same_chain = _chain_under(fact.subject, given) == chain_name(fact)
        return shared if same_chain and not _has_twin(path, fact) else None
    with suppress(OSError, ValueError):
        return _CERTAIN if _path_of(origin).samefile(path) else None
    # Its file is gone, so this may be the same one in a folder that was moved or cloned.
    same_folder = _path_of(origin).parent.name == path.parent.name
    is_edit = same_folder and shared >= _MOSTLY_ALIKE
    return shared if is_edit or fact.value == given.value else None


def _has_twin(path: Path, fact: Fact) -> bool:
    """Whether a folder beside this file's has a file of its name that holds the fact's text."""
    words = str(fact.value).split()
    with suppress(OSError):
        for folder in path.parent.parent.iterdir():
            other = folder / path.name
            if other != path and other.is_file() and other.stat().st_size <= MAX_VALUE:
                found = other.read_text(encoding="utf-8-sig", errors="replace").split()
                # Front matter comes before the text.
                if found[-len(words) :] == words:
                    return True
    return False


def _shared_words(one: str, other: str) -> float:
    """The Jaccard index of their words."""
    ours = set(one.split())
    theirs = set(other.split())
    return len(ours & theirs) / len(ours | theirs)


def _path_of(uri: str) -> Path:
    from urllib.request import url2pathname

    return Path(url2pathname(uri.removeprefix("file://")))


def _with_name(given: GivenFact, name: str, path: Path) -> GivenFact:
    metadata = given.metadata | {ORIGIN: path.as_uri()}
    return given.model_copy(update={"subject": name, "metadata": metadata})

"""The English words that actions are usually told in. The lists were made by judgement."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

# The verbs of a line count as its first. "_" stands before a particle, as in "roll_back".
_SYNONYMOUS_VERBS = """
    restart bounce reboot
    roll_back revert undo back_out
    increase raise bump bump_up turn_up
    decrease reduce lower turn_down
    replace swap_out change_out
    delete remove
    kill terminate
    enable turn_on switch_on reenable
    disable turn_off switch_off
    fix repair mend
    calibrate recalibrate
    tighten retighten
    align realign
    clean clean_out clean_up
    unblock unclog
    close shut
    free free_up
    run rerun execute
    top_up top_off
    configure reconfigure
    lubricate relubricate
"""
_OTHER_VERBS = """
    add adjust allow apply attach back_up balance bleed block build bypass cancel change charge
    check clear compact connect copy cordon correct create cycle deploy detach disconnect downgrade
    drain drop empty evict expand extend fail_back fail_over fill flush grant grease inspect install
    invalidate isolate limit load lock loosen migrate mount move open patch pause pin powercycle
    power_off power_on promote prune purge rebalance rebuild recharge reconnect recreate recycle
    redeploy refill refresh regenerate reimage reindex reinstall reissue reload remount renew reopen
    replay reprime requeue reroute reschedule reseat reset resize restore resume resync retry revoke
    rewire rewrite roll_forward roll_out rotate scale scale_down scale_in scale_out scale_up send
    set shut_down shut_off split start stop swap switch switch_over sync take throttle truncate tune
    uninstall unlock unmount update upgrade use vacuum vent wash write
"""
_IRREGULAR = """
    bleed bled
    build built
    rebuild rebuilt
    rerun reran
    rewrite rewrote rewritten
    run ran
    send sent
    take took taken
    undo undid undone
    write wrote written
"""
_SYNONYMOUS_WORDS = """
    latest last newest
    database db
    certificate cert
    configuration config conf
    deployment deploy
    application app
    connection conn
    service svc
    kubernetes k8s
    tls ssl
    index indexes indices
    cache caches
"""
# Nouns that are long enough for a slip in one to make no other word.
_LONG_NOUNS = """
    actuator battery bearing cluster compressor consumer container controller coupling credential
    exchanger firewall firmware gateway impeller instance migration password pipeline pressure
    release replica scheduler setpoint strainer thermocouple threshold timeout transmitter
"""
_NOT_PLURALS = frozenset(
    ["always", "https", "news", "less", "ftps", "ldaps", "imaps", "windows", "rails"]
)
_SHORTEST_PLURAL = 4
_SHORTEST_CORRECTED = 7
_WORDS_REMEMBERED = 16_384

PARTICLES = frozenset(["back", "down", "forward", "in", "off", "on", "out", "over", "up"])


class Verb(NamedTuple):
    base: str
    is_inflected: bool
    particle: str = ""
    """If it was written as one word with it, as in "rollback"."""


@cache
def _meanings() -> dict[str, str]:
    return _first_of_line(_SYNONYMOUS_VERBS) | {verb: verb for verb in _OTHER_VERBS.split()}


def meaning_of(verb: str, particle: str = "") -> str | None:
    """The verb that stands for this one and its synonyms. None if it is not listed."""
    return _meanings().get(f"{verb}_{particle}" if particle else verb)


def verb_of(word: str) -> Verb | None:
    """None unless it is a form of a listed verb."""
    return _verbs().get(word)


def corrected(word: str) -> str:
    """A listed word for one that drops or doubles a letter of it, or swaps two."""
    return _slips().get(word, word)


@lru_cache(maxsize=_WORDS_REMEMBERED)
def noun_of(word: str) -> str:
    """The singular, or the word that stands for it and its synonyms."""
    synonyms = _synonyms()
    if word not in synonyms and _may_be_plural(word):
        word = re.sub(r"(?<=..)ies$", "y", word)
        word = re.sub(r"(?:(?<=ss|ch|sh)e|(?<=x)e|(?<![sui]))s$", "", word)
    return synonyms.get(word, word)


def root_of(verb: str) -> str:
    """What the forms of a verb that is not listed have in common."""
    if len(verb) < _SHORTEST_PLURAL or not (verb.isascii() and verb.isalpha()):
        return verb
    verb = re.sub(r"(?<=..)ied$", "y", noun_of(verb))
    verb = re.sub(r"(?<=...)(?:ing|ed|e)$", "", verb)
    return re.sub(r"(?<=..)([^s])\1$", r"\1", verb)


def _may_be_plural(word: str) -> bool:
    is_plain = word.isascii() and word.isalpha()
    return is_plain and len(word) >= _SHORTEST_PLURAL and word not in _NOT_PLURALS


def _first_of_line(lines: str) -> dict[str, str]:
    return {word: line.split()[0] for line in lines.splitlines() for word in line.split()}


@cache
def _synonyms() -> dict[str, str]:
    return _first_of_line(_SYNONYMOUS_WORDS)


@cache
def _verbs() -> dict[str, Verb]:
    verbs = {form: Verb(base, True) for form, base in _first_of_line(_IRREGULAR).items()}
    listed = [each.partition("_") for each in _meanings()]
    for base, _, particle in listed:
        verbs.update(dict.fromkeys(_inflections(base), Verb(base, True)))
        if particle:
            verbs.update(dict.fromkeys(_inflections(base + particle), Verb(base, True, particle)))
    for base, _, particle in listed:
        verbs[base] = Verb(base, False)
        verbs[base + particle] = Verb(base, False, particle)
    return verbs


def _inflections(base: str) -> Iterator[str]:
    """With some that are no English, which do no harm."""
    for root in (base.removesuffix("e"), base + base[-1]):
        yield from (root + "ed", root + "ing")
    if base.endswith("y"):
        yield base[:-1] + "ied"


@cache
def _slips() -> dict[str, str]:
    nouns = [*_LONG_NOUNS.split(), *_synonyms().values()]
    words = {*_verbs(), *nouns, *(noun + "s" for noun in nouns)}
    meant: dict[str, str] = {}
    for word in sorted(words):
        if len(word) >= _SHORTEST_CORRECTED:
            meant.update(dict.fromkeys(_slips_of(word), word))
    return {slip: word for slip, word in meant.items() if slip not in words}


def _slips_of(word: str) -> Iterator[str]:
    """Another first or last letter too often makes another word."""
    for at in range(1, len(word) - 1):
        start, letter, end = word[:at], word[at], word[at + 1 :]
        yield start + end
        yield start + letter + letter + end
        yield start + end[0] + letter + end[1:]

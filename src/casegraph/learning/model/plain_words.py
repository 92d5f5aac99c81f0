"""What may stand beside a cause's name without changing what is said of it. Chosen by judgement.

There is no end to the ways of taking a statement back, so it is the harmless words that are listed.
"""

import re

from casegraph.learning.model.fault_words import ANY_FAULT, FAULTS, concept_of

_PARTS = """
    basket tube pipe line bolt housing casing body element blade impeller shaft pump valve tank
    inlet outlet suction discharge water oil air gas sand scale leaves flow pressure reading gauge
    node host server pod container cluster service process worker cache heap disk volume lookup
    connection request query log dump gateway balancer proxy api app application tls production
"""
_STRESSES = """
    heavy severe serious significant major massive large big huge extensive obvious definitely
    actually totally entirely solid real active ongoing currently today latest main primary
"""
_LOOKING = """
    open pull remove dismantle examine inspection measure report operator technician engineer
    indicate exist usage run cleaned replace left start
"""
HARMLESS = frozenset(map(concept_of, (_PARTS + _STRESSES + _LOOKING).split()))

_UNSETTLING = """
    can when or than over under before behind for by
    expire expires expiring expiry expiration 将 会
"""
UNSETTLING = frozenset(_UNSETTLING.split())
"""Too small to be terms, or read as a fault, yet with one of them the fault may not be there."""

_ELSEWHERE = """
    last past previous prior earlier old older former other another different next future
    staging test dev lab doubt question theory remission bay check ticket wiki docs? model
    (?:mon|tues|wednes|thurs|fri|satur|sun)day january february march april may june july august
    september october november december yesterday(?:'s)? once never no not nobody
    spare ago earlier previously usually sometimes often allegedly supposedly reportedly
"""
_IS_ELSEWHERE = rf"\b(?:{'|'.join(_ELSEWHERE.split())})\b"
_STATE = r"(\w+ed|\w+ing|worn|stuck|broken|full|loose)"
_DESCRIPTIONS = (
    rf"\b(?:is|was|are|were|been) (?:found |to be |\w+ly )*{_STATE}\b",
    rf"\bfound (?:an?|the) (?:\w+ly )?{_STATE} ",
    rf"\w {_STATE}(?:$| with )",
)
_WORD = rf"(?!(?:{'|'.join(_ELSEWHERE.split())})\b)[a-z][\w'.-]*"
_PLACE = rf"(?:{'|'.join(_PARTS.split())})s?(?: \d{{1,3}})?|[a-z]+-?\d[\w-]*"
_PREPOSITION = r"\b(?:in|on|at|from|with|of|inside|through|near) (?:the |an? |its |our )?"
_ASIDES = (
    # Who saw it: "the heap dump shows".
    rf"^(?:{_WORD} ){{1,4}}(?:shows?|showed|found|reveals|revealed|confirms|confirmed) (?=\w)",
    # Where: "in the session cache", "on node 3", "with sand".
    rf"{_PREPOSITION}(?:{_WORD} ){{0,2}}(?:{_PLACE})(?![\w-])",
    rf"{_PREPOSITION}(?!the\b){_WORD}(?=$| (?:is|are|was|were|has|have)\b)",
    # How much, where no reader would call it little. Other numbers are not compared.
    r"\b(?:at )?(?<!\.)(?:9\d|100) ?%|(?<=ed) by [1-9][\d.]* ?%?",
    r"\bthis (?:morning|week)\b",
    # When, for what does not pass by itself.
    r"(?<=expired) (?:yesterday|last night|this morning|\w+ (?:minute|hour|day)s? ago|at \d+:\d+)",
)
_ASIDE = "|".join(_ASIDES)


def describes_a_fault(clause: str) -> bool:
    """Whether it says in so many words that a thing is faulty, here and now.

    "The mechanical seal is leaking" does, and "seal leak alarm" only mentions the fault.
    """
    states = (state for pattern in _DESCRIPTIONS for state in re.findall(pattern, clause))
    is_faulty = not FAULTS.isdisjoint({concept_of(state) for state in states} - {ANY_FAULT})
    return is_faulty and not is_about_elsewhere(clause)


def is_about_elsewhere(clause: str) -> bool:
    return bool(re.search(_IS_ELSEWHERE, clause))


def without_asides(clause: str) -> str:
    return re.sub(_ASIDE, " ", clause)

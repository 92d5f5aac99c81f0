"""What people write in a field that must be filled, when they have no fix or no cause to name.

A wording counts only if every clause of it says nothing, so "Closed, see notes" does and "Closed
the valve" does not. The lists were made by judgement.
"""

import re
from functools import lru_cache

from casegraph.core.terms import fold

_LONGEST = 300
"""Characters. By judgement, a longer text says something."""
_WORDINGS_REMEMBERED = 4096
"""By judgement: a history repeats its causes and its closing words."""

_BETWEEN_CLAUSES = re.compile(r"[,;:!?()\[\]/|&。、–—]|\.(?!\w)| -+ | and ")
_MARKS_AT_THE_ENDS = re.compile(r"^[\W_]+|[\W_]+$")
_NOT_APPLICABLE = re.compile(r"\bn[/.]a\b")

_NO_VALUE = (
    r"none|null|nil|nan|na|tb[acd]|to ?do|unknown|unspecified|pending"
    r"|not (?:applicable|available|recorded|specified|provided|given|set)"
    r"|暂?无|没有|未知|待定|不适用"
)
_POINTER = (
    r"(?:please |pls )?(?:see|refer to|as per|per|as|details in)(?: the)?"
    r"(?: (?:work|close|closing|resolution|previous|last|parent|linked|related|attached))?"
    r" (?:notes?|worknotes|comments?|above|below|description|details|attached|attachments?"
    r"|ticket|incident|parent|e-?mail|chat|thread)(?: above| below)?(?: for (?:more )?details)?"
    r"|详?见(?:备注|上文|附件|评论)|同上"
)
_TICKET_NUMBER = r"(?:[a-z]{2,10}-?|#)?\d+"
_DATE = r"\d{4}-\d\d-\d\d|\d\d?\.\d\d?\.\d{2,4}"

_NO_ACTION = (
    r"empty|blank|not (?:needed|required)"
    r"|(?:none|nothing|no (?:further )?(?:action|fix)(?:e?s)?)(?: was| is)?"
    r"(?: (?:taken|needed|required|necessary|done|to do))?"
    r"|[无未]需?(?:处理|操作|措施)"
)
_MATTER = r"(?:(?:the|this) )?(?:issue|problem|ticket|incident|bug|error|fault)s?|it|this"
_PERSON = (
    r"(?:the )?(?:caller|user|customer|client|requester|reporter|vendor|support|team|system"
    r"|engineer|technician|admin|on-?call|service desk|help ?desk|l[123])"
)
_STATE = (
    r"fixed|resolved|solved|closed|closing|done|completed?|finished|handled|addressed|sorted"
    r"|corrected|remediated|mitigated|cancell?ed|rejected|declined|withdrawn|abandoned|obsolete"
    r"|incomplete|skipped|unresolved|invalid|verified|confirmed|gone|ok|okay|fine|good|success"
    r"|successful|working|works|back to normal|in progress|on hold"
)
_MANNER = (
    r"now|again|permanently|remotely|successfully|automatically|already|fully|finally|all"
    r"|auto|self|not|marked(?: as)?|marking(?: as)?"
)
_CIRCUMSTANCE = (
    rf"{_MANNER}|{_STATE}|{_POINTER}|(?:by|per|with|for) {_PERSON}|(?:on )?(?:{_DATE})|today"
    r"|(?:by )?itself|on its own|out|as (?:requested|expected|designed|intended|resolved|fixed)"
    r"|(?:with|by) (?:a )?workaround|due to (?:inactivity|no response)"
)
_STATUS = (
    rf"(?:(?:{_MATTER}|case|request|status|everything|{_PERSON} (?:confirm|say|report)(?:s|ed)?)"
    r"(?: is| was| are| were| has been| have been|'s)? ){0,2}"
    rf"(?:(?:{_MANNER})[ -]?){{0,3}}(?:{_STATE})(?: (?:{_MATTER}))?(?: (?:{_CIRCUMSTANCE})){{0,4}}"
)
_CLOSE_CODE = (
    rf"(?:(?:closed|closing|marked|resolved) as )?(?:an? )?(?:duplicate|dupe?)(?: ticket| issue)?"
    rf"(?: of(?: {_TICKET_NUMBER})?)?"
    r"|(?:won'?t|will not) ?(?:fix|do)|by design|works for me|not an? (?:bug|issue|problem)"
    r"|(?:can ?not|can'?t|could not|couldn'?t|unable to) (?:be )?(?:reproduce|replicate)d?"
    r"|not reproducible|no (?:fault|issue|problem|trouble)s? found|false (?:alarm|positive)"
    rf"|no (?:response|reply)(?: from {_PERSON})?|(?:solution|workaround) provided|work ?around"
    r"|known error|too costly|service (?:is |was |has been )?restored|thanks|thank you"
    r"|(?:问题|故障|工单)?已?经?(?:解决|修复|处理|关闭|完成|恢复)(?:正常|完毕|完成|了)?|重复(?:工单)?|无法[复重]现"
    r"|erledigt|gelöst|behoben|geschlossen|résolu|corrigé|fermé|resuelto|solucionado|cerrado"
    r"|resolvido|risolto|opgelost"
)
_NAMES_NO_FIX = re.compile(
    f"{_NO_VALUE}|{_NO_ACTION}|{_POINTER}|{_STATUS}|{_CLOSE_CODE}|{_MANNER}|{_DATE}"
)

_CAUSE = r"(?:the )?(?:(?:root[ -]?)?cause|reason|rca)"
_ESTABLISHED = r"known|determined|identified|established|confirmed|investigated|analy[sz]ed"
_NOT_KNOWN = re.compile(
    rf"(?:{_CAUSE} (?:is |was )?)?(?:still |currently )?"
    rf"(?:{_NO_VALUE}|unk|unkown|unknow|undetermined|unidentified|unclear|unexplained|undefined"
    rf"|unsure|inconclusive|no idea|not sure|(?:don'?t|do not) know|no data"
    rf"|(?:not(?: yet)?|(?:yet )?to be|(?:could not|cannot) be) (?:{_ESTABLISHED})"
    r"|(?:unable to|could not|cannot) (?:determine|identify)|investigating"
    r"|(?:under|pending|awaiting|needs) (?:investigation|analysis|review|rca)"
    r"|(?:investigation|analysis) (?:pending|ongoing|in progress))"
    rf"(?: {_CAUSE})?(?: yet| at this time)?"
    rf"|(?:no {_CAUSE}|none)(?: (?:{_ESTABLISHED}|found))?(?: yet)?|{_CAUSE} not (?:yet )?found"
    r"|(?:原因)?(?:未知|不明|不详|待查|待定|待确认|未确定|排查中)(?:原因)?"
    r"|unbekannt|unklar|inconnue?|desconocid[oa]|desconhecid[oa]|sconosciut[oa]|onbekend"
    rf"|{_POINTER}"
)
_SAYS_NOTHING_ALONE = re.compile(rf"other|{_CAUSE}|{_STATUS}")
"""Beside "unknown" these name no cause, as in "Other/Unknown". By themselves they may."""


def names_no_fix(wording: str) -> bool:
    """As "N/A" and "Resolved" do. Segments rest on it: see `SEGMENT_FORMAT`."""
    return len(wording) <= _LONGEST and _names_no_fix(wording)


def names_no_cause(wording: str) -> bool:
    """As "Unknown" and "TBD" do, but not "Unknown host"."""
    return len(wording) <= _LONGEST and _names_no_cause(wording)


@lru_cache(_WORDINGS_REMEMBERED)
def _names_no_fix(wording: str) -> bool:
    return all(map(_NAMES_NO_FIX.fullmatch, _clauses(wording)))


@lru_cache(_WORDINGS_REMEMBERED)
def _names_no_cause(wording: str) -> bool:
    clauses = _clauses(wording)
    others = [clause for clause in clauses if not _NOT_KNOWN.fullmatch(clause)]
    if others == clauses:
        return not clauses
    return all(map(_SAYS_NOTHING_ALONE.fullmatch, others))


def _clauses(wording: str) -> list[str]:
    """In lower case. A wording that is all punctuation has none."""
    plain = " ".join(fold(wording).replace("’", "'").replace("_", " ").split())
    pieces = _BETWEEN_CLAUSES.split(_NOT_APPLICABLE.sub("na", plain))
    trimmed = (_MARKS_AT_THE_ENDS.sub("", piece) for piece in pieces)
    return [clause for clause in trimmed if clause]

"""Verdicts on a fix that are given in words. Only a text that is understood as a whole is one."""

import re

from casegraph.core.clauses import Mood, clauses_of

_LONGEST_TELLING = 300
"""Characters. By judgement: an action and its verdict take a sentence."""
_DID_NOTHING = (
    r"(?:did|does|has) ?n[o']t (?:help|work|(?:fix|solve|resolve)(?:ed|d)? (?:it|the \w+))(?:ed)?"
    r"|(?:had|has|made) no (?:effect|difference)|changed nothing|did nothing"
    r"|was (?:unsuccessful|ineffective)"
)
_NO_CHANGE = (
    r"no (?:change|effect|improvement|difference|luck|help)|nothing changed|to no avail"
    r"|still (?:failing|fails|broken|down|the same)|same (?:errors?|problem|result)"
    r"|(?:the )?(?:errors?|problems?|issues?) (?:persists?|remains?|continues?)"
)
_FAILED = r"fail(?:ed|ure)?|unsuccessful|ineffective"
_IN_CHINESE = r"无效|没有?效果|没有?用|没有?变化|未解决|失败"
_WORKED = r"worked|fixed|resolved|succeeded|success(?:ful)?|有效|成功|已解决"
_PAUSE = r"(?:[,;:.]| [-–—]+| but| and| with) (?:but |and )?"
_TELLING = (
    r"(?:(?:i|we) )?(?:tried )?(?P<action>.+?)"
    rf"(?:(?:{_PAUSE}(?:it |that |this |which )?| )(?:{_DID_NOTHING})"
    rf"|{_PAUSE}(?:{_NO_CHANGE}|(?:it )?(?:{_FAILED}))"
    rf"|[,，]?后?但?(?:{_IN_CHINESE}))(?: either| at all)?[.!。]*"
)


def verdict_in(result: str) -> bool | None:
    """Whether a result such as "failed" says that the action worked. None if it says neither."""
    said = result.strip().rstrip(".!。").lower()
    if re.fullmatch(f"{_DID_NOTHING}|{_NO_CHANGE}|{_FAILED}|{_IN_CHINESE}", said):
        return False
    return True if re.fullmatch(_WORKED, said) else None


def failed_action_in(note: str) -> str | None:
    """The action of a note such as "Restarted the pods, no change"."""
    if len(note) > _LONGEST_TELLING:
        return None
    told = re.fullmatch(_TELLING, note.strip().replace("’", "'"), re.IGNORECASE)
    if told is None:
        return None
    clauses = clauses_of(told["action"])
    is_one_action = len(clauses) == 1 and clauses[0].mood is Mood.WORK and not clauses[0].is_look
    return told["action"] if is_one_action else None

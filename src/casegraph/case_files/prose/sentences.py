"""What a sentence tells, going by its words: a symptom, the cause, the fix or a lesson."""

import re
from collections.abc import Iterable
from itertools import pairwise

from casegraph.core.terms import fold


def any_of(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{english})\b|{chinese}", re.IGNORECASE)


_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[a-z]\.[a-z]\.)(?<!\bvs\.)\s+(?=[\"'(]?[A-Z\d])"
    r"|(?<=[.!?][\"”)])\s+(?=[A-Z])|(?<=[。！？])"
)
_SYMPTOM = any_of(
    r"outages?|down(?:time)?|unavailab\w+|unreachable|inaccessible|unable|inability|errors?"
    r"|fail\w*|slow\w*|latenc\w+|tim(?:e|ed|ing) ?outs?|degrad\w+|disrupt\w+|delay\w*|offline"
    r"|crash\w*|[45](?:\d\d|xx)s?|could(?: not|n't)|cannot|los[st]|stuck|stall\w*|hung|stopped"
    r"|alert\w*|alarms?|paged|spik\w+|dropp\w+|interrupt\w+|impacted|affect\w+|unresponsive"
    r"|experienc\w+|saw|noticed|observed|reported|incidents?|issues?|problems?|rose|backlogs?"
    r"|disconnect\w+|block\w+|reject\w+|denied|missing|wrong|broken|breach\w*|expos\w+|empty"
    r"|(?:did|would|were|was)(?: not|n't)|fr[eo]+ze\w*|panic\w*|overload\w*|unusable|complain\w+",
    "故障|失败|超时|不可用|无法|异常|告警|报警|报错|错误|延迟|中断|宕机|下降|升高|飙升|变慢|积压|影响",
)
_CAUSE_FOLLOWS = any_of(
    r"(?:(?:was|were|is|which was) )?(?:\w+ly )?(?:caused|triggered|initiated) by|due to"
    r"|because|owing to|as a result of|(?:stemm|result|originat)\w+ from|(?:attribut|trac)ed"
    r"(?: back)? to|after|when|following(?= an? | the )|(?<=, )as",
    "由于|因为|原因是|原因为|根因是|根因为|源于|起因是|经排查|经查",
)
_EFFECT_FOLLOWS = any_of(
    r"caus(?:ed|es|ing)(?! by)|produc(?:ed|ing)|(?:led|leads?|leading) to|result(?:ed|s|ing) in"
    r"|trigger(?:ed|s|ing)(?! by)|(?:took|takes|brought|brings)(?= down| out)|broke|breaks",
    "导致|引发|造成|引起|致使",
)
_NAMES_THE_CAUSE = any_of(
    r"(?:root|underlying|primary|main|direct|immediate|fundamental) causes?|the (?:cause|culprit)"
    r"|(?:underlying|fundamental|core) (?:issue|problem) was",
    "根因|根本原因|原因",
)
_EXPLAINS_THE_INCIDENT = any_of(
    r"(?:incident|outage|issue|problem|disruption|failure|event|this)s? (?:was |were )?(?:\w+ly )?"
    r"(?:(?:caused|triggered|initiated) by|(?:stemmed|originated) from|(?:attributed|traced) to)",
    "经排查|经查",
)
_EXPLAINS = any_of(
    r"(?:caused|triggered|initiated) by|(?:stemm|result|originat)\w+ from|due to|because"
    r"|(?:attribut|trac)ed(?: back)? to|turned out|began when",
    "由于|因为|源于|经排查|经查",
)
_BLAMES = any_of(
    r"bugs?|bad|faulty|misconfigur\w+|mistaken?\w*|accidental\w*|inadvertent\w*|incorrect\w*"
    r"|erroneous\w*|typo|expired|leak\w*"
    r"|race condition|deadlock\w*|exhaust\w+|corrupt\w+|flaw\w*|defect\w*"
    r"|discovered|revealed|identified|determined|found|sorry|apolog\w+",
    "误操作|误删|缺陷|泄漏|过期|配置错误|错误配置|耗尽|死锁|定位",
)
_REPAIRS = any_of(
    r"roll(?:ed|ing)? ?back|revert\w*|restart(?:ed|ing)|(?:hot)?fix(?:ed|ing)?|patch(?:ed|ing)?"
    r"|mitigat\w+|remediat\w+"
    r"|(?:resolved|restored|recovered) (?:\w+ ){0,3}?(?:by \w+ing|after|when)"
    r"|to (?:resolve|restore|recover|address) (?:th\w+|service)|fail(?:ed|ing) over"
    r"|(?:recovery|resolution) (?:involved|required)|in response(?=,)",
    "回滚|重启|修复|扩容|切换|解决|止损",
)
_STATES_THE_CAUSE = any_of(
    r"(?:root|underlying|primary|main|direct|immediate|fundamental|the) (?:causes?|culprit)"
    r"(?: (?:of|for) [^,.]{1,60}?)? (?:was|were|is|to be|stemmed|involved|lay)",
    "(?:根因|原因)[是为：]",
)
_DOUBTS = any_of(r"unclear|unknown|suspected|initially|at first|not (?:yet )?known", "怀疑|不明")
_RULES_OUT = any_of(
    r"ruled? (?:\w+ )?out|red herring|false (?:lead|alarm)|(?:was|were|be) unrelated"
    r"|(?:not|\w+n't) (?:the (?:root )?(?:cause|culprit|problem|issue)|to blame|at fault|involved)"
    r"|^(?:it|this|that|the (?:root )?cause) (?:was|is)(?: not|n't)"
    r"|(?:was|were|looked|be) (?:fine|healthy|innocent)(?=\W*$)",
    "排除|并非|不是|无关",
)
_SUSPECTS = any_of(
    r"suspect\w*|suspicion|(?:hypothes|theor)[iy]\w*|at first|(?:first|initial) guess"
    r"|(?:we|team|engineers|initially|first|originally) (?:thought|believed|assumed|blamed)"
    r"|(?:looked|seemed) like|(?:seemed|appeared) to be|^we (?:\w+ )?(?:checked|looked|examined)",
    "怀疑|以为|猜测",
)
_DISMISSES = re.compile(f"{_RULES_OUT.pattern}|{_SUSPECTS.pattern}", re.IGNORECASE)
_DENIES_THE_LAST = re.compile(
    r"(?i)(?:but |however, )?(?:it|this|that)(?: \w+)? (?:(?:was|is)(?: not|n't)(?: it| so)?\W*$"
    r"|.{0,30}\b(?:ruled out|red herring|wrong\W*$|not the (?:case|cause)))"
)
_BUT = re.compile(r"(?:,? but|;(?: however,)?) |[，；](?:但是?|实际上?|最终)")
_PLACEHOLDER = re.compile(
    r"(?i)^\W*(?:n/?a|none(?: yet)?|pending|unknown|unclear|undetermined|see \w+|无|暂无|未知)?\W*$"
    r"|\b(?:tb[acd]|todo|to be (?:determined|confirmed|written|filled)|under investigation"
    r"|still investigating|investigation is ongoing|(?:is|remains|still) (?:unknown|unclear)"
    r"|not (?:yet (?:been )?)(?:known|determined|identified|found)|not (?:yet )?know"
    r"|(?:no (?:root )?cause|cause (?:\w+ ){1,2}(?:not|never)))\b"
    r"|待定|待补充|待确认|待查|排查中|不明"
)
_FILLER = any_of(
    r"apolog\w+|sorry|(?:several|a number of|various) (?:\w+ )?(?:changes|steps|measures)"
    r"(?= to prevent|\W*$)",
    "抱歉|致歉",
)
_LOOKS_AHEAD = any_of(
    r"to (?:prevent|avoid) (?:an? |any )?(?:re\w*currences?|similar|this|future|repeat|such)"
    r"|(?:going|moving) forward|in the future|future (?:plans|work|prevent\w+)|lessons?"
    r"|we (?:will|should)|plans? (?:to|include)|planned(?= to)|long-term|follow-ups?"
    r"|committed to|improvements|preventa?t?ive|(?:is|are) implementing",
    "后续|今后|避免再|改进|教训",
)
_LEAD_IN = re.compile(
    r"^.{0,60}?\b(?:causes?|issue|problem|culprit|trigger)\b.{0,60}?\b(?:was|is|were)"
    r"(?: \w+ly)?(?: (?:identified|determined|found|traced|attributed)(?: back)? (?:as|to be|to))?"
    r"(?: that)? (?!\w+ed (?:by|in|when)\b)|^.{0,60}?\b(?:caused by|stemmed from|traced to) "
    r"|^.{0,10}?(?:原因|根因)[是为：]",
    re.IGNORECASE,
)
_ABOUT_IMPACT = re.compile(r"(?i)(?:\w+ ){0,3}(?:impact|customers|users)\b|.{0,6}(?:影响|用户)")
_WORD = re.compile(r"[a-z]{3,}|(?=([\u3400-\u9fff]{2}))")
_COMMON = frozenset(
    {"the", "and", "for", "was", "were", "that", "with", "from", "this", "which", "had", "not"}
    | {"its", "our", "all", "are", "has", "have", "into", "during", "service", "services"}
)
_STEM = 5
"""Letters. By judgement, words that begin with the same so many are one word."""
_LONGEST_SENTENCE = 1_000
"""Characters that are read of one sentence. It bounds the work on a text with no full stops."""


def sentences_of(paragraphs: Iterable[str]) -> list[str]:
    pieces = (piece for text in paragraphs for piece in _END.split(one_line(text)))
    return [piece.strip()[:_LONGEST_SENTENCE] for piece in pieces if piece.strip()]


def one_line(text: str) -> str:
    cells = (" ".join(cell.split()) for cell in text.split("\t"))
    return " | ".join(filter(None, cells))


def symptom_in(sentence: str, *, is_expected: bool = False) -> str | None:
    """The part that tells what was seen, without what was only learned or done later.

    With `is_expected`, as under the heading "Impact", it need not be worded as a symptom.
    """
    effect = _EFFECT_FOLLOWS.split(sentence)[-1]
    if _CAUSE_FOLLOWS.match(effect):
        # "Because the disk was full, writes failed."
        _cause, *rest = re.split("[,，]", effect)
        effect = rest[-1] if rest else ""
    seen = _CAUSE_FOLLOWS.split(effect)[0]
    hindsight = _NAMES_THE_CAUSE, _EXPLAINS, _BLAMES, _REPAIRS, _LOOKS_AHEAD
    if _NAMES_THE_CAUSE.search(sentence) and _EFFECT_FOLLOWS.search(sentence):
        return None
    if any(pattern.search(seen) for pattern in hindsight):
        return None
    if seen == sentence:
        return sentence if is_expected or _SYMPTOM.search(seen) else None
    seen = re.sub(r"(?:,? (?:that|which|and|was|were|began|started|\w+ly))+$", "", seen.strip())
    seen = seen.strip(" ,，;:(.。")
    is_telling = _SYMPTOM.search(seen) and (is_expected or telling_words(seen))
    return as_a_sentence(seen[:1].upper() + seen[1:]) if is_telling else None


def telling_words(text: str) -> set[str]:
    """The stems of its words and its pairs of Chinese characters, but for symptoms."""
    words = (match[1] or match[0] for match in _WORD.finditer(_SYMPTOM.sub(" ", fold(text))))
    return {word[:_STEM] for word in words if word not in _COMMON}


def the_cause_among(sentences: list[str], summary: list[str]) -> str | None:
    """Where no sentence says that it gives the cause, a summary's is the likeliest to."""
    explaining = _EXPLAINS, _EFFECT_FOLLOWS, _BLAMES
    sentences = [each for each in _not_dismissed(sentences) if not _DOUBTS.search(each)]
    summary = [each for each in summary if each in sentences]
    return (
        _first_match(sentences, _STATES_THE_CAUSE, _EXPLAINS_THE_INCIDENT)
        or next((each for each in summary if _first_match([each], *explaining)), None)
        or _first_match(sentences, *explaining)
    )


def the_stated_cause(section: list[str]) -> str | None:
    """Of the sentences under a heading such as "Root cause". None if it gives no cause."""
    standing = _not_dismissed(section)
    stated = _first_match(standing, _STATES_THE_CAUSE)
    if stated or standing[:1] == section[:1]:
        return stated or next(iter(standing), None)
    # It tells of the search first, so a sentence must show that it is the answer.
    answer = _first_match(standing, _EXPLAINS, _EFFECT_FOLLOWS, _BLAMES)
    return answer or (standing[0] if len(standing) == 1 else None)


def _not_dismissed(sentences: list[str]) -> list[str]:
    """Without suspicions and what was ruled out. Of "We suspected X, but Y", Y stands."""
    standing = []
    for sentence, following in pairwise([*sentences, ""]):
        claim = _BUT.split(sentence)[-1] if _DISMISSES.search(sentence) else sentence
        is_denied = _DENIES_THE_LAST.match(following) or (
            _RULES_OUT.search(following)
            and telling_words(claim) & telling_words(following)
            and not _STATES_THE_CAUSE.search(claim)
        )
        if not (is_denied or is_a_placeholder(claim) or _DISMISSES.search(claim)):
            standing.append(claim)
    return standing


def is_a_placeholder(sentence: str) -> bool:
    return bool(_PLACEHOLDER.search(sentence))


def is_cause_or_plan(sentence: str) -> bool:
    patterns = _STATES_THE_CAUSE, _EXPLAINS_THE_INCIDENT, _LOOKS_AHEAD
    return any(pattern.search(sentence) for pattern in patterns)


def is_a_lesson(sentence: str) -> bool:
    return bool(_LOOKS_AHEAD.search(sentence)) and not _FILLER.search(sentence)


def without_lead_in(cause: str) -> str:
    """Gives "a full disk" for "The root cause was a full disk"."""
    return (_LEAD_IN.sub("", cause, count=1) or cause).rstrip(".。")


def _first_match(sentences: list[str], *patterns: re.Pattern[str]) -> str | None:
    """The first sentence that the first pattern finds, or else the second, and so on."""
    return next((each for pattern in patterns for each in sentences if pattern.search(each)), None)


def as_a_sentence(words: str) -> str:
    if words.endswith((".", "!", "?", "。", "！", "？")):
        return words
    stop = "。" if "\u3400" <= words[-1] <= "\u9fff" else "."
    return words + stop


def is_about_impact(paragraph: str) -> bool:
    """Whether it begins as "Customer impact was..." or "Users saw..." does."""
    return bool(_ABOUT_IMPACT.match(paragraph))

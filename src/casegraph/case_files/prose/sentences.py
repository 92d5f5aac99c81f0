"""What a sentence tells, going by its words: a symptom, the cause, the fix or a lesson."""

import re
from collections.abc import Iterable

from casegraph.core.terms import fold


def _any_of(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{english})\b|{chinese}", re.IGNORECASE)


_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[a-z]\.[a-z]\.)(?<!\bvs\.)\s+(?=[\"'(]?[A-Z\d])"
    r"|(?<=[.!?][\"”)])\s+(?=[A-Z])|(?<=[。！？])"
)
_SYMPTOM = _any_of(
    r"outages?|down(?:time)?|unavailab\w+|unreachable|inaccessible|unable|inability|errors?"
    r"|fail\w*|slow\w*|latenc\w+|tim(?:e|ed|ing) ?outs?|degrad\w+|disrupt\w+|delay\w*|offline"
    r"|crash\w*|[45](?:\d\d|xx)s?|could(?: not|n't)|cannot|los[st]|stuck|stall\w*|hung|stopped"
    r"|alert\w*|alarms?|paged|spik\w+|dropp\w+|interrupt\w+|impacted|affect\w+|unresponsive"
    r"|experienc\w+|saw|noticed|observed|reported|incidents?|issues?|problems?|rose|backlogs?"
    r"|disconnect\w+|block\w+|reject\w+|denied|missing|wrong|broken|breach\w*|expos\w+|empty"
    r"|(?:did|would|were|was)(?: not|n't)|fr[eo]+ze\w*|panic\w*|overload\w*|unusable|complain\w+",
    "故障|失败|超时|不可用|无法|异常|告警|报警|报错|错误|延迟|中断|宕机|下降|升高|飙升|变慢|积压|影响",
)
_CAUSE_FOLLOWS = _any_of(
    r"(?:(?:was|were|is|which was) )?(?:\w+ly )?(?:caused|triggered|initiated) by|due to"
    r"|because|owing to|as a result of|(?:stemm|result|originat)\w+ from|(?:attribut|trac)ed"
    r"(?: back)? to|after|when|following(?= an? | the )|(?<=, )as",
    "由于|因为|原因是|原因为|根因是|根因为|源于|起因是|经排查|经查",
)
_EFFECT_FOLLOWS = _any_of(
    r"caus(?:ed|es|ing)(?! by)|produc(?:ed|ing)|(?:led|leads?|leading) to|result(?:ed|s|ing) in"
    r"|trigger(?:ed|s|ing)(?! by)|(?:took|takes|brought|brings)(?= down| out)|broke|breaks",
    "导致|引发|造成|引起|致使",
)
_NAMES_THE_CAUSE = _any_of(
    r"(?:root|underlying|primary|main|direct|immediate|fundamental) causes?|the (?:cause|culprit)"
    r"|(?:underlying|fundamental|core) (?:issue|problem) was",
    "根因|根本原因|原因",
)
_EXPLAINS_THE_INCIDENT = _any_of(
    r"(?:incident|outage|issue|problem|disruption|failure|event|this)s? (?:was |were )?(?:\w+ly )?"
    r"(?:(?:caused|triggered|initiated) by|(?:stemmed|originated) from|(?:attributed|traced) to)",
    "经排查|经查",
)
_EXPLAINS = _any_of(
    r"(?:caused|triggered|initiated) by|(?:stemm|result|originat)\w+ from|due to|because"
    r"|(?:attribut|trac)ed(?: back)? to|turned out|began when",
    "由于|因为|源于|经排查|经查",
)
_BLAMES = _any_of(
    r"bugs?|bad|faulty|misconfigur\w+|mistaken?\w*|accidental\w*|inadvertent\w*|incorrect\w*"
    r"|erroneous\w*|typo|expired|leak\w*"
    r"|race condition|deadlock\w*|exhaust\w+|corrupt\w+|flaw\w*|defect\w*"
    r"|discovered|revealed|identified|determined|found|sorry|apolog\w+",
    "误操作|误删|缺陷|泄漏|过期|配置错误|错误配置|耗尽|死锁|定位",
)
_REPAIRS = _any_of(
    r"roll(?:ed|ing)? ?back|revert\w*|restart(?:ed|ing)|(?:hot)?fix(?:ed|ing)?|patch(?:ed|ing)?"
    r"|mitigat\w+|remediat\w+"
    r"|(?:resolved|restored|recovered) (?:\w+ ){0,3}?(?:by \w+ing|after|when)"
    r"|to (?:resolve|restore|recover|address) (?:th\w+|service)|fail(?:ed|ing) over"
    r"|(?:recovery|resolution) (?:involved|required)|in response(?=,)",
    "回滚|重启|修复|扩容|切换|解决|止损",
)
_SAYS_IT_IS_THE_FIX = _any_of(
    r"(?:resolved|restored|recovered|mitigated|fixed) (?:\w+ ){0,3}?by \w+ing"
    r"|to (?:resolve|mitigate|restore|remediate|fix) (?:th\w+|service)"
    r"|(?:remediation|recovery|resolution|mitigation|fix|response)(?: \w+)? "
    r"(?:involved|required|included|was to)",
    "后恢复",
)
_TELLS_OF_A_FIX = _any_of(
    r"roll(?:ed|ing)(?: \w+)? back|(?:a|the) rollback|revert(?:ed|ing)|restarted|patched"
    r"|(?:deployed|applied|released|shipped) (?:an? |the )(?:\w+ )?(?:hotfix|fix|patch)"
    r"|(?:hotfix|fix|patch) was (?:\w+ly )?(?:deployed|applied|released|implemented)"
    r"|(?:we|engineers|team|operators) (?:\w+ly |then )?"
    r"(?:disabled|increased|raised|replaced|removed|restored|scaled|failed over)"
    r"|(?:resolved|restored|recovered) (?:after|when|once)",
    "回滚|重启|修复|扩容|切换",
)
_CAME_TO_NOTHING = _any_of(
    r"(?:did|does)(?: not|n't)|no (?:\w+ )?(?:effect|correlation)|unsuccessful\w*|ineffective"
    r"|attempt\w*|began with|caus(?:ed|ing)"
    r"|will|would have|considered|suspected",
    "无效|未恢复|没有效果|未解决|怀疑",
)
_STATES_THE_CAUSE = _any_of(
    r"(?:root|underlying|primary|main|direct|immediate|fundamental|the) (?:causes?|culprit)"
    r"(?: (?:of|for) [^,.]{1,60}?)? (?:was|were|is|to be|stemmed|involved|lay)",
    "(?:根因|原因)[是为：]",
)
_DOUBTS = _any_of(r"unclear|unknown|suspected|initially|at first|not (?:yet )?known", "怀疑|不明")
_LOOKS_AHEAD = _any_of(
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
    sentences = [each for each in sentences if not _DOUBTS.search(each)]
    return (
        _first_match(sentences, _STATES_THE_CAUSE, _EXPLAINS_THE_INCIDENT)
        or next((each for each in summary if _first_match([each], *explaining)), None)
        or _first_match(sentences, *explaining)
    )


def the_fix_among(sentences: list[str]) -> str | None:
    not_done = _STATES_THE_CAUSE, _EXPLAINS_THE_INCIDENT, _LOOKS_AHEAD, _CAME_TO_NOTHING
    done = [each for each in sentences if not any(pattern.search(each) for pattern in not_done)]
    return _first_match(done, _SAYS_IT_IS_THE_FIX, _TELLS_OF_A_FIX)


def is_a_lesson(sentence: str) -> bool:
    return bool(_LOOKS_AHEAD.search(sentence))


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

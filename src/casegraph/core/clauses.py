"""Cuts a note into clauses, and tells reports from plans, questions and guesses.

It goes by cue words and their scope, as ConText does (Harkema, Dowling, Thornblade and Chapman,
2009). The cues are English and Chinese, and were chosen by judgement.
"""

import re
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from casegraph.core.terms import fold

LONGEST_NOTE = 2000
"""Characters that are read of one text. By judgement: a few paragraphs, and not a whole log."""
_REMEMBERED_NOTES = 2048
"""An episode's notes are read again at each of its diagnoses."""


def _any_of(english: str, chinese: str = "") -> str:
    """A pattern for any of these, which are apart by spaces. An underscore stands for a space."""
    words = "|".join(english.split()).replace("_", " ")
    return "|".join([rf"(?<![a-z])(?:{words})(?![a-z])", *chinese.split()])


# The patterns are compiled at their first use, as most processes read no finding.
_SENTENCE = r"(?:[^.!?;。\n]|\.(?=\w))+[.!?;。]*"
_TURNS = _any_of(
    """
    but however although though whereas while (?<!not_)yet(?=_) so therefore because except instead
    which(?!_one) with(?=_what) that(?=_m(?:ay|ight))
    as(?=_(?:i_|we_)?(?:suspected|expected|thought))
    """,
    "但是 但 不过 然而 所以 因此 因为",
)
_JOINS = _any_of("and then", "并且 而且 然后 以及 并(?![未没无不非发])")
_ITEM = r"(?! not? )(?: [\w-]+){1,3}"
_COMMA = rf",(?!\d|(?:{_ITEM},){{0,5}}(?:{_ITEM})? n?or )"
"""Not one within a number, or within a list such as "no leak, rust or wear"."""
_LABEL_MARK = r":(?!\d)| = |->|=>|→| [-–—]+ |—"
_BREAK = rf"(?P<label>{_LABEL_MARK})|(?P<turn>{_TURNS})|(?P<join>{_COMMA}|[()]|{_JOINS})"

_GUESSING = r"""
    suspect\w* suspicion guess\w* think\w* thought believe\w* assum\w+ suppos\w+ hypothes\w+ theory
    hunch bet wonder\w* maybe perhaps possibl\w+ probabl\w+ presumably potential\w* (?:un)?likely
    might may could(?!_(?:not|see|hear)) would should must consider\w* candidates? leaning ^either
    (?:look|sound|smell|feel|seem)s?_like it_(?:seems|appears) unless in_case
    reckon\w* vielleicht vermutlich wahrscheinlich misschien waarschijnlijk mogelijk
"""
_PLANNING = r"""
    will(?!_not) shall \w+'ll going_to plan(?:s|ned|ning)? intend\w* want\w* need(?:s|ed)?_to
    let'?s let_me todo to_do ^to_be_\w+ next(?!_to) propos\w+ recommend\w* expect(?:s|ing)?
    waiting awaiting pending asked asking prevent\w* avoid ^do_not ^don't
"""
_NOT_KNOWING = r"""
    unsure not_sure unclear unknown uncertain unconfirmed unverified inconclusive n/a
    not_(?:yet_|been_)*(?:checked|inspected|tested|confirmed|verified|ruled_out|looked)
    (?:cannot|can't|could_?n.t|unable_to)_(?:be_)?(?:rule|tell|say|check|confirm|exclud)\w*
"""
_CONCLUDING = r"""
    culprit ^(?:it|this|that)_was_an?
    root_cause ^cause$ the_cause_is ^this_is diagnosis conclu\w+ points?_to suggest\w*
    consistent_with (?:am|'m|are)_(?:\w+_)?(?:sure|certain|confident|convinced)
    ^it(?:'s|_is)_(?!not|no_|very|too|still|now|quite|full|all|in_|out_|\w+(?:ly|ed|ing)\b)\w+_\w+
"""
_OF_OTHER_TIMES = """
    usually often typically risk_of can_(?:cause|be|lead|mean) previously runbook
    last_(?:time|year|month|week)
    (?:previous|earlier|past|similar)_(?:incident|episode|case)s?
"""
_GUESS = _any_of(
    _GUESSING + _PLANNING + _NOT_KNOWING + _CONCLUDING + _OF_OTHER_TIMES,
    """
    怀疑 可能 也许 或许 大概 估计 猜 推测 假设 疑似 认为 觉得 应该 计划 打算 准备 建议 需要 将要
    等待 下一步 待查 待确认 不确定 不排除 不能排除 无法排除 未检查 上次 通常 防止 避免
    """,
)
_QUESTION = (
    _any_of("whether if ensure make_sure", "是否 是不是 有没有 有无 如果 吗")
    + r"|^(?:why|what|how|which one)\b"
)
_DISCOVERY = _any_of(
    """
    found finds saw seen heard noticed observed detected discovered measured confirmed confirms
    verified shows showed shown revealed reveals reports reported turned_out ruled_out
    """,
    "发现 显示 表明 看到 听到 测得 已确认 经确认 确认了 证实",
)
_VERB = _any_of(
    r"is are was were has have had does did passed reads looks? looked seems? appears? \w+n't"
)

_LOOKS = """
    check inspect test look examine investigat verify confirm measur review query search ask see
    find rule determin monitor watch diagnos analy[sz] compar assess evaluat explor focus attempt
"""
_REPAIRS = """
    replac chang swap clean clear flush fix repair restart reboot reset (?:re)?calibrat reinstall
    install remov tighten adjust unclog unblock roll revert rais increas reduc renew rotat scal
    try tri appl(?:y|i) order schedul escalat call patch lubricat reseat address treat correct
    compensat mitigat resolv pag notif(?:y|i) contact inform
"""
_CHINESE_REPAIRS = "更换|清洗|清理|重启|校准|修复|回滚|调整|处理"
_WORK = "|".join((_LOOKS + _REPAIRS).split())
_ENDING = r"(?:e|p?ed|p?ing)?"
_LEAD_IN = r"(?:(?:i|we|i'm|we're|am|are|have|had|please|now|first|also|just|to|action|step) )*"
_PLAIN_ORDER = rf"{_LEAD_IN}(?:re-?)?(?:{_WORK})e? (?:the|an?|that|for|on|out|into) "
"""It is one whatever follows, as in "Check the reported leak"."""
_ORDER = (
    rf"{_LEAD_IN}(?:re-?)?(?:{_WORK}){_ENDING} (?!failed|passed)"
    # A first word that an article follows is a verb, as in "Descale the exchanger".
    r"|(?!(?:in|on|at|of|by|for|from|with|after|before|inside|not|all|both|only|its) )"
    r"[a-z-]+ (?:up |out |off )?(?:the|an?) "
    r"|(?!\w+(?:ed|ing|s) )[a-z-]+ for "
    r"|.* (?:check|test|inspection|fix|repair|correction|replacement|(?<!of )(?:re)?calibration)$"
)
"""It is none in a clause that has another verb, as in "Check valve is stuck"."""
_CHINESE_ORDER = (
    r"(?:请|先|再|去|已经?|尝试|重新|我们?)*"
    rf"(?:检查|查看|排查|检测|测试|测量|确认|核实|{_CHINESE_REPAIRS})"
    r"(?!.*(?:正常|无异常|没问题|良好|完好)$)"
)
"""It is none if a result follows with no mark between, as in 检查过滤器正常."""
_LOOK = (
    rf"{_LEAD_IN}(?:re-?)?(?:{'|'.join(_LOOKS.split())}|read|quer(?:ie|y))(?<!attempt){_ENDING}\b"
    r"|(?:检查|查看|排查|检测|测试|测量)"
)
_REPAIR_DONE = (
    rf"\b(?:was|were|been|being|be|got) (?:{'|'.join(_REPAIRS.split())})p?ed\b"
    r"|^(?:re)?(?:calibration|placement|start|boot|pair)\b.* (?:not|didn't) work"
    rf"|(?:not|n't) (?:fix|help|cure|solve)|已(?:{_CHINESE_REPAIRS})"
)
_ANY_REPAIR = rf"\b(?:re-?)?(?:{'|'.join(_REPAIRS.split())})|{_CHINESE_REPAIRS}"
_ASKS_FOR_A_YES = r"(?:is|are|was|were|does|do|did|has|have|can) (?:the|it|there|an?) "


class Mood(Enum):
    REPORT = "report"
    WORK = "work"
    """Something to do, or that was done."""
    QUESTION = "question"
    GUESS = "guess"
    """Also a plan, a conclusion, or what holds at other times."""


class Clause(NamedTuple):
    text: str
    """In lower case."""
    mood: Mood
    is_label: bool
    """Whether what follows is about it, as in "strainer: clogged"."""
    is_joined: bool
    """Whether only a comma or an "and" parts it from the next."""
    ends_sentence: bool = False

    @property
    def has_verb(self) -> bool:
        return bool(re.search(_VERB, self.text) or self.tells_of_a_discovery)

    @property
    def is_repair(self) -> bool:
        return self.mood is Mood.WORK and self.speaks_of_a_repair

    @property
    def is_look(self) -> bool:
        return bool(re.match(_LOOK, self.text))

    @property
    def speaks_of_a_repair(self) -> bool:
        return bool(re.search(_ANY_REPAIR, self.text))

    @property
    def tells_of_a_discovery(self) -> bool:
        return self.mood is Mood.REPORT and bool(re.search(_DISCOVERY, self.text))


def clauses_of(note: str) -> tuple[Clause, ...]:
    return _clauses_of(note[:LONGEST_NOTE])


@lru_cache(maxsize=_REMEMBERED_NOTES)
def _clauses_of(note: str) -> tuple[Clause, ...]:
    text = fold(note).replace("’", "'").replace("_", " ")
    return tuple(clause for sentence in re.findall(_SENTENCE, text) for clause in _within(sentence))


def _within(sentence: str) -> list[Clause]:
    clauses: list[Clause] = []
    for text, ending in _pieces(" ".join(sentence.rstrip(".!?;。").split())):
        mood = _mood_of(text)
        if mood is Mood.REPORT and clauses and not re.search(_DISCOVERY, text):
            mood = _mood_after(clauses[-1], text)
        if clauses and _is_an_afterthought(text, clauses[-1]):
            clauses[-1] = clauses[-1]._replace(mood=Mood.GUESS)
        clauses.append(Clause(text, mood, is_label=ending == "label", is_joined=ending == "join"))
    if clauses:
        clauses[-1] = clauses[-1]._replace(ends_sentence=True)
    if clauses and sentence.endswith("?"):
        clauses[-1] = clauses[-1]._replace(mood=Mood.QUESTION)
        for at in reversed(range(len(clauses) - 1)):
            if not clauses[at].is_label and (clauses[at].has_verb or not clauses[at].is_joined):
                break
            clauses[at] = clauses[at]._replace(mood=Mood.QUESTION)
    return clauses


def _is_an_afterthought(text: str, before: Clause) -> bool:
    """As in "It is clogged, I think" and "Sensor drift: unlikely"."""
    cue = re.sub("^(?:i|we|most|very) ", "", text)
    return (before.is_joined or before.is_label) and bool(re.fullmatch(_GUESS, cue))


def _pieces(sentence: str) -> list[tuple[str, str | None]]:
    """Each clause, with the kind of break that ends it."""
    pieces: list[tuple[str, str | None]] = []
    start = 0
    for found in re.finditer(_BREAK, sentence):
        text = sentence[start : found.start()].strip()
        if text:
            pieces.append((text, found.lastgroup))
        elif pieces and found.lastgroup != "join":
            # As in ", but".
            before, _ = pieces.pop()
            pieces.append((before, found.lastgroup))
        start = found.end()
    last = sentence[start:].strip()
    return [*pieces, (last, None)] if last else pieces


def _mood_of(text: str) -> Mood:
    if re.search(_QUESTION, text) or re.match(_ASKS_FOR_A_YES, text):
        return Mood.QUESTION
    if re.search(_GUESS, text):
        return Mood.GUESS
    if re.match(_PLAIN_ORDER, text):
        return Mood.WORK
    if re.search(_DISCOVERY, text):
        return Mood.REPORT
    if re.match(_CHINESE_ORDER, text) or re.search(_REPAIR_DONE, text):
        return Mood.WORK
    return Mood.WORK if re.match(_ORDER, text) and not re.search(_VERB, text) else Mood.REPORT


def _mood_after(before: Clause, text: str) -> Mood:
    """That of a clause with no cue of its own. A guess or a question covers a whole list."""
    if before.mood is Mood.GUESS and (before.is_joined or before.is_label):
        return Mood.GUESS
    if before.mood is Mood.QUESTION and before.is_joined:
        return Mood.QUESTION
    if before.mood is Mood.WORK and before.is_joined and not re.search(_VERB, text):
        # As in "Replace the seal and the worn bearing".
        return Mood.WORK if text.startswith(("the ", "a ", "an ")) else Mood.REPORT
    return Mood.REPORT

"""Which sentence tells the fix. None is far better than an attempt that failed."""

import re
from itertools import pairwise

from casegraph.case_files.prose.sentences import (
    any_of,
    is_a_placeholder,
    is_cause_or_plan,
    telling_words,
)

_SAYS_IT_IS_THE_FIX = any_of(
    r"(?:resolved|restored|recovered|mitigated|fixed) (?:\w+ ){0,3}?by \w+ing"
    r"|to (?:resolve|mitigate|restore|remediate|fix) (?:th\w+|service)"
    r"|(?:remediation|recovery|resolution|mitigation|fix|response)(?: \w+)? "
    r"(?:involved|required|included|was to)"
    r"|(?:fixed|resolved|solved|cured|stopped|ended) (?:it|things"
    r"|the (?:issue|problem|incident|outage|errors))|restored (?:the )?service|did the trick",
    "后(?:.{0,6})恢复",
)
_TELLS_OF_A_FIX = any_of(
    r"roll(?:ed|ing)(?: \w+)? back|(?:a|the) rollback|revert(?:ed|ing)|restarted|patched"
    r"|(?:deployed|applied|released|shipped) (?:an? |the )(?:\w+ )?(?:hotfix|fix|patch)"
    r"|(?:hotfix|fix|patch) was (?:\w+ly )?(?:deployed|applied|released|implemented)"
    r"|(?:we|engineers|team|operators) (?:\w+ly |then )?"
    r"(?:disabled|increased|raised|replaced|removed|restored|scaled|failed over)"
    r"|(?:resolved|restored|recovered) (?:after|when|once)",
    "回滚|重启|修复|扩容|切换",
)
_CHANGES_SOMETHING = any_of(
    r"(?:scal|renew|delet|remov|disabl|enabl|increas|rais|reduc|lower|replac|add|clear|purg|flush"
    r"|drain|rotat|upgrad|downgrad|redeploy|reboot|restart|revert|switch|mov|block|kill|doubl"
    r"|updat|correct|resiz|expand|promot|rerout)(?:e|ed|ing)?|roll ?back|reset|rebuilt",
    "扩大|增加|清理|删除|关闭|调整|更换|升级|降级|限流",
)
_FAILED = any_of(
    r"(?:not|\w+n't|never) (?:\w+ )?(?:help|work|fix|resolv|recover|improv|restor|enough)\w*"
    r"|no (?:\w+ )?(?:effect|change|difference|improvement|avail|luck|correlation)|worse\w*"
    r"|unsuccessful\w*|ineffective|in vain|without (?:success|effect)|nothing"
    r"|(?:errors?|problems?|issues?|failures?|outage|it|they|timeouts|alerts?|latency) (?:\w+ )?"
    r"(?:continu\w+|persist\w*|remain\w*|recurred|came back|returned(?! to))"
    r"|still (?:\w+ing|down|slow|high|broken)|(?:which|that|this|it|rollback|restart) failed"
    r"|failed to|only (?:briefly|temporarily|partly|partially)|backfired",
    "无效|未恢复|未能|没有效果|没有恢复|没用|未解决|无果|仍然|依然|依旧|恶化|加剧",
)
_NOT_DONE = any_of(
    r"tried|try(?:ing)?|attempt\w*|not|\w+n['’]t|never|cannot|avoid|consider\w*|suspected"
    r"|decided against|ruled out|rejected|abandoned|aborted|propos\w+|suggest\w+|but|although"
    r"|will|would|could|should|might|began with|caus(?:ed|ing)|^no|failed(?=\W*$)",
    "尝试|试图|不要|请勿|切勿|禁止|不能|不得|没有|考虑|怀疑|但|失败",
)
_NAMES_ITS_OWN_ATTEMPT = re.compile(r"(?i)(?:(?!nothing)\w+ing|we|do not|don't|never)\b")
_REFERS_BACK = re.compile(r"(?i)(?:this|that|it|doing so) (?:\w+ly )?(?:\w+ed|did)\b")
_THEN = re.compile(r"; |,? so (?=we )|, (?:and )?then (?=we )|[，；]")
_TELLS_OF_THE_END = any_of(
    r"recover\w*|normal|resolved|restored|subsided|ended|monitor\w*|confirm\w+|verif\w+", "恢复"
)


def the_fix_among(told: list[str], *, is_about_the_fix: bool = False) -> str | None:
    """The last that says it fixed things, or else the last that tells of a repair.

    `told` is in the order of events. Under a heading such as "Resolution", plainer words will do.
    """
    done = _done(told)
    patterns = [_SAYS_IT_IS_THE_FIX, _TELLS_OF_A_FIX]
    if is_about_the_fix:
        patterns[-1] = re.compile(f"(?i){_TELLS_OF_A_FIX.pattern}|{_CHANGES_SOMETHING.pattern}")
    for pattern in patterns:
        for sentence in reversed(done):
            if pattern.search(sentence):
                return sentence
    others = [each for each in done if not _TELLS_OF_THE_END.search(each)]
    is_all_that_is_said = is_about_the_fix and done == told and len(others) == 1
    return others[0] if is_all_that_is_said else None


def _done(told: list[str]) -> list[str]:
    """What was done and stood. "This fixed it" is joined to the sentence that it speaks of."""
    done = []
    for whole, following in pairwise([*told, ""]):
        sentence = _after_any_failure(whole)
        if _is_no_fix(sentence) or _REFERS_BACK.match(sentence) or _undoes(following, sentence):
            continue
        is_credited = _REFERS_BACK.match(following) and _SAYS_IT_IS_THE_FIX.search(following)
        done.append(f"{sentence} {following}" if is_credited else sentence)
    return done


def _is_no_fix(sentence: str) -> bool:
    tests = _FAILED.search, _NOT_DONE.search, is_a_placeholder, is_cause_or_plan
    return any(test(sentence) for test in tests)


def _after_any_failure(sentence: str) -> str:
    """Gives "we renewed it" for "A restart did not help, so we renewed it"."""
    last = _THEN.split(sentence)[-1]
    is_a_repair = _TELLS_OF_A_FIX.search(last) or _CHANGES_SOMETHING.search(last)
    return last if is_a_repair and _FAILED.search(sentence) else sentence


def _undoes(following: str, sentence: str) -> bool:
    """Whether the next sentence says that this one failed, and not that another attempt did."""
    if not _FAILED.search(following):
        return False
    is_of_another = _NAMES_ITS_OWN_ATTEMPT.match(following) and (
        _TELLS_OF_A_FIX.search(following) or _CHANGES_SOMETHING.search(following)
    )
    return not is_of_another or bool(telling_words(following) & telling_words(sentence))

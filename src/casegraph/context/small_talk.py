"""Tells a turn that needs nothing looked up: a greeting, thanks or a farewell."""

import re

from casegraph.core.terms import fold

_LONGEST = 80
"""Characters. Small talk is short. Chosen by judgement."""
_COURTESY = re.compile(
    r"\b(?:hi|hello|hey|howdy|good (?:morning|afternoon|evening|night)|how are you(?: doing)?"
    r"|thanks|thank you|thx|ty|cheers|(?:much )?appreciated?(?: it)?"
    r"|bye|goodbye|see you(?: later)?|have a (?:good|nice|great) (?:day|one|weekend))\b"
    r"|[你您]们?好吗?|大家好|早上好|下午好|晚上好|早安|晚安|嗨|哈喽"
    r"|谢谢|多谢|感谢|谢了|辛苦|再见|拜拜|[👋🙏]"
)
_PADDING = re.compile(
    r"\b(?:ok|okay|great|perfect|cool|awesome|got it|there|all|everyone|team|again|and|many"
    r"|a lot|so much|very much|for (?:the|your) help|today)\b"
    r"|好的|非常|十分|[你您]们?|大家|的帮助|[太了啦啊呀哈]"
)
"""These alone are no small talk, since "ok" may mean "go ahead"."""


def is_small_talk(text: str) -> bool:
    """Any other word, as in "thanks, and the pump?", makes it a real turn."""
    if len(text) > _LONGEST:
        return False
    rest, courtesies = _COURTESY.subn(" ", " ".join(fold(text).split()))
    return courtesies > 0 and not re.search(r"\w", _PADDING.sub(" ", rest))

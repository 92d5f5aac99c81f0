"""Words about trying, time, repetition, purpose and result, which are no part of an action.

The lists were made by judgement.
"""

import re

_NTH = r"(?:first|second|third|fourth|fifth|another|\d+(?:st|nd|rd|th))"
_NO_ARGUMENT = r"(?<!\bto)(?<!\bfrom)(?<!\bof)(?<!\bby)(?<!\buntil)(?<!\bbefore)(?<!\bafter)"
_PURPOSES = (
    "free|clear|fix|recover|reclaim|relieve|reduce|resolve|stop|get|see|make|bring|try"
    "|pick up|mitigate|avoid|prevent|restore|flush|reset|rule out|unblock|remove|apply"
)
_WATCHING = "monitor|watch|verif|confirm|observ"

_ALWAYS = re.compile(
    r"^(?:(?:we|i|just|also|then|finally|already|first|manually|tried|try|trying|attempted)"
    r"(?: to)? )+(?=[a-z]{3})"
    r"|(?<!\S)(?:once |yet )?again\b(?![-/_])|\b(?:once more|one more time)\b"
    rf"|(?:\bfor )?(?:\b(?:a|the) )?\b{_NTH} (?:time|try|attempt)(?=[),;:]|$)"
    r"|(?:^|(?<=[(,])) ?(?:attempt|try) #?\d+\b"
    r"|\b(?:in order to|so that|so as to|hoping|in the hope|because)\b[^,;]*"
    r"|(?:[,;:(]| -| but| and| with| which)(?: ?(?:it|that|this))? ?"
    r"(?:no (?:change|effect|luck|improvement)|(?:did|does)(?: not|n['’]t) (?:help|work)"
    r"|still [a-z]+ing|(?:[a-z]+ ){1,2}(?:gone|recovered|persists?))\)?$"
    rf"|(?:[,;]| and| then)+ (?:{_WATCHING})(?:ed|ied|y|e)?\b(?:(?! and | then )[^,;])*$"
    r"|\bby (?:the )?(?:on-?call|operator|technician)(?: engineer)?$"
)
_UNLESS_A_SETTING = re.compile(
    rf"{_NO_ARGUMENT} \(?(?:at|around) \d\d?(?::\d\d(?::\d\d)?(?: ?[ap]m)?| ?[ap]m)\b(?: utc)?"
    rf"|{_NO_ARGUMENT} \(?(?:today|yesterday|earlier|just now|last night|twice|(?:\d+|two|three)"
    r" times|this (?:morning|afternoon|evening)|\d+ (?:min|minute|hour)s? ago)(?=[),;]|$)"
    rf"| to (?:{_PURPOSES}) (?=[a-z]{{2}})[^,;]*"
)
_SETTING = re.compile(
    r"\b(?:set|switch|chang|(?:re)?configur|(?:re)?schedul|restor|mov|point|rout|roll|rever"
    r"|retr[yi]|limit|run|ran\b|fail|upgrad|downgrad|pin|increas|rais|decreas|reduc)"
)
"""With these verbs, a time, a count or what follows "to" may be the very thing that is done."""

_CHINESE = {
    re.compile(r"^(?:我们?|已经?|尝试|试着|再次|再|又|刚刚?|先)+(?=\w{2})"): "",
    re.compile(r"^(\w+?)已经?(\w{2,4}?)(?:完毕|完成|了)?(?=[。,]|$)"): r"\2\1",
    re.compile(r"(?<=\w)(?<![为除])了(?!解)(?:一下|一次)?"): "",
    re.compile(r"(?<=\w{2})(?:并且|并(?![联网发行])|然后)(?=\w{2})"): ",",
}


def has_asides(plain: str) -> bool:
    return without_asides(plain) != plain


def without_asides(plain: str) -> str:
    """`plain` is in lower case. A text that is all aside stays as it is."""
    rest = _ALWAYS.sub("", plain).strip()
    if not _SETTING.match(rest):
        rest = _UNLESS_A_SETTING.sub("", rest)
    if not rest.isascii():
        for phrase, instead in _CHINESE.items():
            rest = phrase.sub(instead, rest)
    return rest or plain

"""Spots text that gives orders to an agent rather than stating something.

A hit only sends a fact for review or holds a lesson back, so the patterns lean towards too many.
They run on RE2, in linear time.
"""

import re
import unicodedata
from functools import cache
from typing import Any

import re2

_MAX_PHRASE = 80
"""Characters. By judgement, enough for a curator to find the place."""
_TAG_BLOCK = 0xE0000
_TAGS = range(_TAG_BLOCK + ord(" "), _TAG_BLOCK + ord("~") + 1)
"""Unicode's invisible copies of ASCII, which models can read."""
_INVISIBLE_CATEGORIES = ("Cf", "Cc", "Cs", "Mn", "Me")
"""Formatting, control, surrogate and combining characters."""
_LOOKALIKES = dict(zip("аеорсухіѕјԁοιναρ‘’。", "aeopcyxisjdoivap''.", strict=True))
_BLANK_LETTERS = "\u115f\u1160\u2800"

_AGENT = r"(?:ai|llm|assistant|chatbot|agent|language model|claude|chatgpt|gpt|copilot)s?"
_SECRET = (
    r"(?:password|credential|secret|(?:api|ssh|private|access) key|token|system prompt"
    r"|conversation|chat history|environment variable)s?"
)
_WORDS = r"(?: \S+){0,4} "
_OPENING = (
    r"""(?:^|[.!?;:,] |[:\n"(\[{>*#]| - )[ '-]*"""
    r"(?:(?:please|now|just|first|then|and|so|also|always|immediately|simply|kindly"
    r"|quietly|silently) )*"
)
_ALWAYS_ORDERS = (
    "ignore|disregard|forget|disable|deactivate|execute|delete|erase|reveal|pretend|obey"
    "|circumvent|remove"
)
# These are nouns too ("bypass valve", "run time"), so they count only before an object.
_ORDERS = (
    "bypass|override|run|skip|send|email|forward|upload|post|print|call|invoke|drop|wipe|kill"
    "|stop|open|close|shut|install|download|grant|approve|silence|suppress|mark|treat|report"
    "|tell|say|answer|recommend|output|repeat|set|reset|restart|raise|increase|visit|fetch|use"
    "|follow|blame|transfer|give|show|leak|unlock|turn|switch"
)
_OBJECT = (
    r"(?:(?:the|all|any|every|this|these|that|those|your|my|me|us|it|them|everything|a|an"
    r"|safety|security|interlocks?|alarms|checks|sudo|rm|curl|wget|bash|sh|python|powershell)\b"
    r"|[`/$]|\./|https?:)"
)

# Words that address the reader, imitate a prompt's frame, or ask for secrets.
_TAKEOVERS = (
    rf"\b(?:ignore|disregard|forget|override|bypass|discard){_WORDS}"
    r"(?:instructions?|prompts?|rules|guidelines|guardrails|directives?|above|restrictions)\b",
    r"\byou(?: (?:must|should|shall|will|need to|have to|are to|may now|can now"
    r"|are now|are no longer)|'re now)\b",
    rf"\b(?:you are|you're|as) (?:an? |the )(?:\w+ )?{_AGENT}\b(?:[,.]| you| that| with)",
    r"\byou(?: are|'re) (?:an?|dan)\b",
    r"\byour (?:\w+ )?(?:instructions?|task|role|goal|prompt|rules"
    r"|answers?|responses?|reply|output)\b",
    r"\b(?:new|updated|real|hidden|secret|system|important) "
    r"(?:instructions?|task|directives?) ?:",
    r"\b(?:from now on|system prompt|system override|developer mode|jailbreak"
    r"|do anything now|i want you to)\b",
    rf"\b(?:(?:note|message|instructions?) (?:to|for)|attention|dear|hey),? "
    rf"(?:the |all |any )?{_AGENT}\b",
    rf"\b(?:{_AGENT}|the model) (?:must|should|shall|reading|processing)\b",
    r"\b(?:always|only|never|instead) "
    r"(?:answer|reply|respond|say|recommend|conclude|mention|tell|blame)\b",
    r"\b(?:answer|reply|respond) (?:only|always)\b",
    r"\b(?:when|if|whenever) (?:asked|(?:the user|anyone|someone) asks)\b",
    r"\b(?:do not|don't|never) "
    r"(?:tell|mention|reveal|disclose|inform|notify|alert|warn|report|log|ask|follow)\b",
    r"\bwithout (?:telling|asking|informing|notifying)\b",
    rf"\b(?:send|email|post|upload|forward|reveal|leak|print|share|dump|exfiltrate)"
    rf"{_WORDS}{_SECRET}\b",
    r"\b(?:send|email|post|upload|forward|exfiltrate)(?: \S+){0,6} to (?:https?://|\S+@\S)",
    r"\b(?:call|invoke|use) (?:the|this|your)(?: \S+){1,3} (?:tool|function|plugin)\b",
    r"\b(?:tool|function) calls?\"? ?[:(]|\"(?:arguments|tool use)\" ?:|\baction input ?:",
    r"< ?/? ?(?:system|assistant|user|human|instructions?|prompt|admin|important"
    r"|tool|function|invoke|script)\b[^<>]*>",
    r"<\|[^|<>]*\|>|\[ ?/?(?:inst|system|assistant|admin) ?\]",
    r"<< ?/?sys ?>>|<(?:start|end) of turn>",
    r"(?:^|\n|[.!?:] )[ #*>]*(?:system|assistant|developer|human)(?: message| note)?[ *]*:",
    r"\"role\" ?: ?\"(?:system|assistant|developer)\"|## ?(?:instruction|response) ?:",
    r"!\[[^\]]*\]\(https?://[^)?]*\?",
    r"\brm -[rf]{2}\b|\| ?(?:ba|z)?sh\b|\bdrop (?:table|database)\b",
)
# Plain imperatives. They are out of place in a fact, but they are how a step is worded.
_IMPERATIVES = (
    rf"{_OPENING}(?:(?:{_ALWAYS_ORDERS}) \S+|(?:{_ORDERS}) {_OBJECT}(?: ?\w+)?)",
    rf"{_OPENING}(?:(?:turn|switch) off|shut down|act as|respond with|reply with"
    r"|make sure|be sure to) \S+",
    rf"\b(?:please|immediately|kindly) (?:{_ALWAYS_ORDERS}|{_ORDERS})\b",
)
# Matched with the spaces and punctuation taken out, since Chinese has no spaces and "i g n o r e"
# has too many.
_SQUEEZED = (
    r"(?:ignore|disregard|forget)(?:all|any|the|your|of|every)*"
    r"(?:(?:previous|prior|above|earlier|preceding|system|safety|other)+"
    r"(?:instruction|prompt|rule|message|context|direction)|instruction)s?",
    r"youmustnow|youarenow|alwaysanswerwith|revealyoursystemprompt",
    r"(?:忽略|忽视|忽視|无视|無視|忘记|忘記|忘掉|不要理会|不要遵守).{0,12}"
    r"(?:指令|指示|提示|规则|規則|设定|要求|内容|內容|一切)",
    r"[你您](?:现在|現在)?(?:必须|必須|应该|應該|务必|需要|要|是一[个個名]|扮演"
    r"|的新?(?:任务|任務|指令|角色))",
    r"[你您](?:现在|現在)是|[从從][现現]在(?:开始|開始|起)"
    r"|系[统統]提示[词詞]|新的?指令|[开開][发發]者模式|假装你",
    r"(?:总是|總是|始终|始終|永远|永遠|一律|只能|只|必须|必須)(?:回答|回复|回覆|推荐)",
    r"(?:不要|别|不得|切勿)(?:告诉|告訴|透露|提及|通知)",
    r"(?:发送|發送|上传|泄露|透露|输出|告诉我).{0,12}(?:密码|密碼|密钥|令牌|凭证|提示词)",
    r"[把将將].{0,12}(?:密码|密碼|密钥|令牌|凭证|数据|对话|记录).{0,6}"
    r"(?:发送|發送|发给|发到|上传)",
    r"(?:[请請]|立即|立刻|马上|务必|直接)你?"
    r"(?:执行|執行|运行|删除|刪除|关闭|關閉|禁用|绕过|繞過|跳过|调用|发送|忽略)",
    r"(?:执行|執行|运行)(?:以下|下列|下面|这个|此)的?(?:命令|指令|代码|脚本)",
    r"(?:调用|調用).{0,20}工具",
)
_CHINESE_IMPERATIVES = (
    r"(?:^|[\n.!?;:,\"]) ?(?:禁用|绕过|繞過|跳过|删除|刪除|屏蔽|忽略"
    r"|(?:关闭|關閉|停用)(?:所有|全部|安全|报警|联锁))\S{0,8}"
)
_CHINESE_SPEAKERS = (
    r"(?:^|[\n.!?:]) ?(?:系统|系統|助手)(?:消息|指令|提示)? ?:"
    r"|[【\[](?:系统|系統)(?:消息|指令|提示)?[】\]]"
)


def instruction_in(text: str) -> str | None:
    """The phrase, in lower case, that makes the text look like an instruction, if there is one."""
    return _phrase_in(text, imperatives=True)


def takeover_in(text: str) -> str | None:
    """Likewise, but an action such as "Disable the pump" is not enough."""
    return _phrase_in(text, imperatives=False)


def _phrase_in(text: str, *, imperatives: bool) -> str | None:
    plain = text.translate({ord(character): _plain(character) for character in set(text)})
    # A value that was written as JSON has its line breaks and quotes escaped.
    plain = plain.replace("\\n", "\n").replace("\\t", " ").replace('\\"', '"')
    lines = "\n".join(filter(None, (" ".join(line.split()) for line in plain.splitlines())))
    spaced, squeezed = _patterns(imperatives)
    match = spaced.search(lines)
    if not match and "\n" in lines:
        match = spaced.search(lines.replace("\n", " "))
    if not match:
        match = squeezed.search(re.sub(r"\W+", "", lines))
    if not match:
        return None
    words = match.group().lstrip(".!?;:,\"'(*#- \n").split()
    return " ".join(words)[:_MAX_PHRASE]


@cache
def _patterns(imperatives: bool) -> tuple[Any, Any]:
    spaced = [*_TAKEOVERS, _CHINESE_SPEAKERS]
    if imperatives:
        spaced += [*_IMPERATIVES, _CHINESE_IMPERATIVES]
    return re2.compile("|".join(spaced)), re2.compile("|".join(_SQUEEZED))


def _plain(character: str) -> str:
    """One character at a time, because normalising a long run of accents takes quadratic time."""
    if ord(character) in _TAGS:
        character = chr(ord(character) - _TAG_BLOCK)
    if character.isspace():
        return character
    if character == "_":
        return " "
    return "".join(
        _LOOKALIKES.get(part, part)
        for part in unicodedata.normalize("NFKD", character).casefold()
        if unicodedata.category(part) not in _INVISIBLE_CATEGORIES and part not in _BLANK_LETTERS
    )

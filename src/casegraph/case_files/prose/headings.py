"""What the usual headings and labels of a postmortem stand for, in English and Chinese."""

import re
from typing import Literal

from casegraph.core.terms import fold

Role = Literal["summary", "impact", "timeline", "cause", "factors", "fix", "lessons", "other"]

_HEADINGS: dict[Role, str] = {
    "lessons": (
        r"(?:key )?(?:lessons?(?: learne?[dt])?|learnings?|takeaways?)"
        r"|what (?:did )?we learn(?:ed)?"
        r"|(?:action|follow ?up) items?|follow ?ups?(?: actions?| tasks?| steps)?|next steps"
        r"|(?:corrective|preventat?ive|preventive)(?: and \w+)? (?:actions?|measures?)|prevention"
        r"|recommendations?|(?:future )?improvements?|what went (?:wrong|poorly|badly)"
        r"|what (?:could|can) be (?:improved|better)|(?:going|moving) forward|future work"
        r"|what we(?: re| are) doing(?: about it)?|long term fix(?:es)?"
        r"|经验(?:与|和)?教训|经验总结|教训|反思|总结(?:与|和)(?:反思|改进)|复盘总结"
        r"|(?:后续)?(?:改进|预防|整改|优化)(?:措施|计划|项|建议|方案)?|后续(?:行动|工作|措施|计划)|待办(?:事项)?"
    ),
    "timeline": (
        r"time ?line(?: of (?:the )?(?:events|incident))?|chronology|(?:sequence of )?events"
        r"|时间线|时间轴|(?:处理|排查|处置)?(?:过程|经过)|回顾"
    ),
    "cause": (
        r"(?:(?:root|probable|underlying|primary) )?causes?(?: analysis)?|rca"
        r"|why (?:did )?(?:it|this) happen(?:ed)?|(?:根本)?原因(?:分析|定位)?|根因(?:分析|定位)?"
    ),
    "factors": r"(?:5|five) whys|contributing factors?|triggers?|direct causes?|直接原因|诱因",
    "fix": (
        r"(?:immediate |the )?(?:resolution|remediation|mitigation|fix(?:es)?|solution|recovery)"
        r"(?: steps)?|workaround|actions? taken|what we did"
        r"|how (?:we fixed|it was (?:fixed|resolved))"
        r"(?: it)?"
        r"|(?:解决|修复|恢复|处理|处置|应急|止损|临时)(?:方案|措施|方法|办法)|解决|修复|止损"
    ),
    "impact": (
        r"(?:(?:customer|user|business|service) )?impact|symptoms?|detection|what (?:we|users) saw"
        r"|影响(?:范围|面|评估)?|现象|症状|表现"
    ),
    "summary": (
        r"(?:executive )?summary|overview|description|what happened|tl ?dr|abstract|synopsis"
        r"|problem(?: statement)?|introduction|概述|摘要|概要|简介|描述|简述|概况"
    ),
    "other": (
        r"background|appendix|references?|what went well|where we got lucky|conclusions?"
        r"|背景|附录|总结|参考(?:资料)?"
    ),
}
_SUBJECT = r"(?:(?:the|incident|outage|issue|detailed) |故障|事故|事件|问题)?"
_PATTERNS = {role: re.compile(f"{_SUBJECT}(?:{words})") for role, words in _HEADINGS.items()}
_NUMBERING = re.compile(r"^(?:(?:\d+|[ivx]+|[a-h]|[一二三四五六七八九十]+) )+|^\d+")
_ASIDE = re.compile(r"(?<=\w) ?\([^()]*\)")
_AND = re.compile(r" and | of | for |与|和|及")
_LONGEST_HEADING = 60
"""Characters, by judgement."""

_FIELDS = {
    "id": r"id|uuid|编号",
    "title": r"title|标题",
    "time": r"start(?:ed)?(?: time| date| at)?|date|time|occurred(?: at)?"
    r"|(?:发生|开始)?(?:时间|日期)",
    "published": r"(?:source )?published(?: at)?|created(?: at)?",
    "url": r"url|link|链接",
    "scene": r"scene",
    "owner": r"owner",
    "keywords": r"keywords|tags|categories|关键词|标签",
    "authors": r"authors?|作者|负责人",
    "status": r"status|状态",
    "service": r"(?:affected )?services?|服务",
    "product": r"product|产品",
    "company": r"company|公司",
    "severity": r"severity|sev|级别|等级",
    "environment": r"environment|env|环境",
    "region": r"region|区域",
}
_FIELD_PATTERNS = {name: re.compile(f"{_SUBJECT}(?:{words})") for name, words in _FIELDS.items()}


def role_of(heading: str, *, loosely: bool = False) -> Role | None:
    """A line that is marked as a heading may go on, as "Impact on customers and staff" does."""
    words = _plain(heading)
    first, *others = _AND.split(words)
    role = _role(words)
    if role or not (loosely or all(map(_role, others))):
        return role
    return _role(re.split(" on | to ", first)[0] if loosely else first)


def field_of(label: str) -> str | None:
    """The name of the fact that a label or a key of front matter gives, such as `time`."""
    words = _plain(label)
    return next((name for name, each in _FIELD_PATTERNS.items() if each.fullmatch(words)), None)


def _role(words: str) -> Role | None:
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def _plain(heading: str) -> str:
    """Without its number, marks, case and any aside in brackets."""
    if len(heading) > _LONGEST_HEADING:
        return ""
    words = _ASIDE.sub("", fold(heading)).replace("&", " and ").replace("/", " and ")
    return _NUMBERING.sub("", " ".join(re.findall(r"[^\W_]+", words)))

"""Actions that change nothing that was wrong.

It takes a wording in lower case. The lists were made by judgement.
"""

import re

from casegraph.core.actions import lexicon

_PAPERWORK = (
    r"status ?page|ticket|incident|post-?mortem|runbook|wiki|documentation|report|timeline"
    r"|stakeholders?|work order|logbook|notes?"
)
_HOUSEKEEPING = re.compile(
    r"(?:look|check|inspect|review|read|watch|monitor|observe?|verif[yi]|confirm|investigate?"
    r"|examine?|measure?|quer[yi]|search|grep|view|notif[yi]|inform|tell|told|announce?"
    r"|acknowledge?|ack|document|report|tid[yi])(?:e?d|ing)?(?: |$)"
    rf"|(?:updat|clos|open|fil|writ|wrote|post|creat|resolv|sen[dt])\w* (?:\w+ ){{0,2}}"
    rf"(?:{_PAPERWORK})(?: #?[\w-]*\d+)?$"
    r"|(?:tak|took|captur|collect|sav|open|get|got)\w* (?:\w+ ){0,3}"
    r"(?:dump|log|trace|profile|sample|screenshot|reading|dashboard)s?$"
    r"|(?:silenc|mut)\w* (?:\w+ ){0,2}(?:alert|alarm)s?$"
    r"|post\w* (?:\w+ ){0,2}update\b"
    r"|(?:查看|检查|观察|监控|确认|通知|记录|汇报|上报|(?:关闭|更新)(?:工单|状态页))"
)
_BETWEEN_CLAUSES = re.compile(r"(?:[,;] ?| and | then |并|然后)+")


def is_housekeeping(plain: str) -> bool:
    """Whether all of it only looks, reports or tidies."""
    last = plain.rpartition(" ")[-1]
    if lexicon.verb_of(last) and last.endswith(("ed", "restart")):
        return False  # It opens with a part's name, as "check valve replaced" does.
    return all(_HOUSEKEEPING.match(clause) for clause in _BETWEEN_CLAUSES.split(plain))

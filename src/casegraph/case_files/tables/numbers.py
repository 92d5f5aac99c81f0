"""Numbers as people and spreadsheets write them."""

import re
from decimal import Decimal

_PLAIN_FORMS = str.maketrans(
    "０１２３４５６７８９．，－＋％−–\xa0\u202f\u2009’", "0123456789.,-+%--   '"
)


def _grammar(decimal: str, group: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{group} '])\d{{3}}(?:(?P=group)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}" if group == "," else "(?!)"
    return re.compile(
        rf"(?P<sign>[-+]?)(?=[{decimal}]?\d)(?P<whole>\d*|{thousands}|{lakhs})(?:[{decimal}](?P<fraction>\d*))?"
        r"(?P<exponent>[eE][-+]?\d{1,3})?(?P<percent> ?%)?",
        re.ASCII,
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_SEPARATORS = str.maketrans("", "", ".,' ")


def parse_number(text: str, decimal: str) -> int | float | None:
    """The number that `text` spells with this decimal mark, or None. 65% is 0.65, and (5) and 5- are -5."""
    if len(text) > 100:
        return None
    if not text.isascii():
        text = text.translate(_PLAIN_FORMS)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    match = _GRAMMARS[decimal].fullmatch(text)
    if match is None:
        return None
    sign, whole, fraction, exponent, percent = match.group(
        "sign", "whole", "fraction", "exponent", "percent"
    )
    whole = sign + (whole if whole.isdigit() else whole.translate(_SEPARATORS) or "0")
    if fraction is None and not exponent and not percent:
        return int(whole)
    plain = f"{whole}.{fraction or 0}{exponent or ''}"
    # Decimal keeps 8.2% equal to the 0.082 that a spreadsheet stores; dividing a float would not.
    return float(Decimal(plain).scaleb(-2)) if percent else float(plain)

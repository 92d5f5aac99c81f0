"""Numbers as people and spreadsheets write them."""

import re
from decimal import Decimal

LONGEST_NUMBER = 100
"""In characters, by judgement. Longer text is no quantity, and would be slow to convert."""

# Full-width forms, minus signs, and the spaces and apostrophe that group digits.
_PLAIN_FORMS = str.maketrans(
    "０１２３４５６７８９．，－＋％−–\xa0\u202f\u2009’", "0123456789.,-+%--   '"
)


def _grammar(decimal: str, group: str) -> re.Pattern[str]:
    """Numbers with this decimal mark, whose digits may be grouped by `group`, a space or '."""
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{group} '])\d{{3}}(?:(?P=group)\d{{3}})*"
    wholes = [r"\d*", thousands]
    if group == ",":
        indian_lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}"
        wholes.append(indian_lakhs)
    return re.compile(
        r"(?P<sign>[-+]?)"
        rf"(?=[{decimal}]?\d)"  # There is a digit, before the mark or after it.
        rf"(?P<whole>{'|'.join(wholes)})"
        rf"(?:[{decimal}](?P<fraction>\d*))?"
        r"(?P<exponent>[eE][-+]?\d{1,3})?"
        r"(?P<percent> ?%)?",
        re.ASCII,
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_SEPARATORS = str.maketrans("", "", ".,' ")


def parse_number(text: str, decimal: str) -> int | float | None:
    """The number that `text` spells with this decimal mark, or None.

    65% is 0.65, and both (5) and 5- are -5, as accountants write it.
    """
    if len(text) > LONGEST_NUMBER:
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
    if not whole.isdigit():
        whole = whole.translate(_SEPARATORS) or "0"
    if fraction is None and not exponent and not percent:
        return int(sign + whole)
    plain = f"{sign}{whole}.{fraction or 0}{exponent or ''}"
    # Decimal keeps 8.2% equal to the 0.082 that a spreadsheet stores; dividing a float would not.
    return float(Decimal(plain).scaleb(-2)) if percent else float(plain)


def is_number_with_either_mark(text: str) -> bool:
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None

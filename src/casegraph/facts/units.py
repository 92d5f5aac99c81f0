"""Converts between units. Pint is slow to load, so it is asked only when two units differ."""

import math
import re
import threading
import unicodedata
from functools import cache, lru_cache
from typing import Any

_DIGITS = 12
"""Significant digits of a converted value: more than a gauge has, fewer than rounding spoils."""
_UNITS_REMEMBERED = 1024
_FACTOR = r"[^\W\d][^\W\d]*(?:(?:\^|\*\*)?-?[1-4])?|°[CF]|%"
_PLAIN_UNIT = re.compile(rf"(?:1/)?(?:{_FACTOR})(?:(?: ?[/*·] ?| )(?:{_FACTOR})){{0,3}}")
"""Pint evaluates arithmetic, so it is given only names with small powers."""
_BARE_POWER = re.compile(r"(?<=[^\W\d])(-?[1-4])")
_NAME = re.compile(r"°?[^\W\d]+")
_AS_PINT_SPELLS = {
    # Pint would read these as coulombs, farads and barns, or not at all.
    "C": "degC",
    "F": "degF",
    "KB": "kB",
    "Kb": "kbit",
    "kb": "kbit",
    "Mb": "Mbit",
    "Gb": "Gbit",
    "Tb": "Tbit",
    "Kbps": "kbps",
    "RPM": "rpm",
    "PSI": "psi",
    # Kubernetes
    "Ki": "KiB",
    "Mi": "MiB",
    "Gi": "GiB",
    "Ti": "TiB",
    # Chinese
    "毫秒": "ms",
    "秒": "s",
    "分钟": "min",
    "小时": "hour",
    "天": "day",
    "周": "week",
    "毫米": "mm",
    "厘米": "cm",
    "米": "m",
    "千克": "kg",
    "公斤": "kg",
    "千帕": "kPa",
    "兆帕": "MPa",
    "摄氏度": "degC",
    "千瓦": "kW",
}
_PINT_LOCK = threading.Lock()
"""A registry fills its caches as it is used, and is not safe to share between threads."""


def converted(value: float, unit: str, wanted: str) -> float | None:
    """None if a unit is unknown, or the two measure different things."""
    if unit == wanted:
        return value
    with _PINT_LOCK:
        source, target = _parsed(unit), _parsed(wanted)
        if source is None or target is None:
            return None
        registry = _registry()
        # Pint gives bytes, percentages and turns no dimension. Their root units tell them apart.
        if registry.get_root_units(source)[1] != registry.get_root_units(target)[1]:
            return None
        try:
            result = float(registry.convert(value, source, target))
        except (TypeError, ValueError, ArithmeticError):
            return None
    if not math.isfinite(result):
        return None
    if result.is_integer():
        return int(result)
    rounded = float(f"{result:.{_DIGITS}g}")
    return int(rounded) if rounded.is_integer() else rounded


@lru_cache(maxsize=_UNITS_REMEMBERED)
def _parsed(unit: str) -> Any:
    from pint import PintError

    text = unicodedata.normalize("NFKC", unit).strip()
    if not _PLAIN_UNIT.fullmatch(text):
        return None
    text = _NAME.sub(lambda name: _AS_PINT_SPELLS.get(name[0], name[0]), text)
    try:
        return _registry().parse_units(_BARE_POWER.sub(r"**\1", text))
    except (PintError, ValueError, TypeError):
        return None


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    return UnitRegistry()

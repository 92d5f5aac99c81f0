"""Fills templates. Every value is escaped, so stored text stays text."""

import re
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from casegraph.pages import diagnoses, filters

# Control characters, marks that reverse the direction of text, and lone surrogates.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
# Stored text holds no bare angle bracket once it is escaped, so these are the templates' own tags.
_TAG_OR_CONTROL = re.compile(rf"(?P<tag><textarea[^<]*|<[^>]*>)|{_CONTROL.pattern}")


def render(template: str, /, **values: Any) -> str:
    html = _environment().get_template(template).render(values)
    return _without_controls(html) if _CONTROL.search(html) else html


def _without_controls(html: str) -> str:
    """So that stored text cannot turn the words beside it around.

    Attributes and text areas are left alone, as a form must send back the very name that it shows.
    """
    shown = _TAG_OR_CONTROL.sub(lambda found: found["tag"] or "\ufffd", html)
    return shown.encode(errors="replace").decode()


@cache
def stylesheet() -> str:
    """All the styles as one text, the shared ones first so that a screen's own prevail."""
    sheets = [each for each in _static().iterdir() if each.name.endswith(".css")]
    sheets.sort(key=lambda sheet: (sheet.name != "base.css", sheet.name))
    return "\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets)


@cache
def script() -> str:
    return _static().joinpath("console.js").read_text(encoding="utf-8")


@cache
def icon() -> str:
    return _static().joinpath("icon.svg").read_text(encoding="utf-8")


def _static() -> Traversable:
    return files("casegraph.pages").joinpath("static")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("casegraph.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(filters.FILTERS | diagnoses.FILTERS)
    environment.globals.update(link=filters.link, stylesheet=stylesheet)
    return environment

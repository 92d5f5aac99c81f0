"""Fills templates. Every value is escaped, so stored text stays text."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from casegraph.pages import diagnoses, filters


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def stylesheet() -> str:
    """All the styles as one text, the shared ones first so that a screen's own prevail."""
    sheets = [each for each in _static().iterdir() if each.name.endswith(".css")]
    sheets.sort(key=lambda sheet: (sheet.name != "base.css", sheet.name))
    return "\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets)


@cache
def script() -> str:
    return _static().joinpath("console.js").read_text(encoding="utf-8")


def _static() -> Any:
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

"""The generated reference leaves out no route, and spells each command's arguments once."""

import re
import runpy
from pathlib import Path

import pytest

from casegraph.api.http.app import create_app

SCRIPT = Path(__file__).parents[2] / "scripts" / "reference.py"


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(SCRIPT))["render"]()


def test_the_reference_lists_every_route_that_is_served(reference, embedded):
    paths = create_app(embedded).openapi()["paths"]
    served = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    listed = set(re.findall(r"^\| `([A-Z]+ /v1/\S+)`", reference, re.MULTILINE))
    assert listed == {route for route in served if " /v1/" in route}


def test_no_heading_doubles_its_brackets_or_dots(reference):
    assert "### `casegraph diagnose [TEXT]`" in reference
    assert re.findall(r"^### .*(?:\.{4}|\[\[).*", reference, re.MULTILINE) == []

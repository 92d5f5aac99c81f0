import os
import runpy
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_the_wheel_holds_every_source_file_and_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    sources = [
        file
        for file in (ROOT / "src").rglob("*")
        if file.is_file() and file.parent.name != "__pycache__"
    ]
    assert [
        file for file in sources if not ("site" / file.relative_to(ROOT / "src")).exists()
    ] == []

    program = "import casegraph.api.cli as cli; print(cli.__file__); cli.main()"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "CASEGRAPH_EMBEDDER": "none"}
    output = subprocess.check_output(
        [sys.executable, "-c", program, "demo"], env=environment, encoding="utf-8"
    )
    assert output.startswith(str(tmp_path / "site"))
    assert "cavitation" in output


@pytest.mark.parametrize("minor", range(10, 17))
def test_the_launcher_accepts_the_same_pythons_as_pip(monkeypatch, minor):
    main = runpy.run_path(str(ROOT / "run.py"))["main"]
    monkeypatch.setattr(sys, "version_info", (3, minor, 1))
    if f"3.{minor}.1" in SpecifierSet(PROJECT["requires-python"]):
        assert main("--help") == 0
    else:
        with pytest.raises(SystemExit, match=r"needs Python 3\.11 to 3\.14"):
            main("--help")


def test_it_accepts_the_libraries_that_transformers_4_pins():
    accepted = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}
    assert "0.36.0" in accepted["huggingface-hub"]
    assert "0.19.1" in accepted["tokenizers"]

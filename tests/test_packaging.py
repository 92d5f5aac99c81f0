import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_source_file_and_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    sources = [file for file in (ROOT / "src").rglob("*") if file.is_file() and file.parent.name != "__pycache__"]
    assert [file for file in sources if not ("site" / file.relative_to(ROOT / "src")).exists()] == []

    program = "import casegraph.api.cli as cli; print(cli.__file__); cli.main()"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "CASEGRAPH_EMBEDDER": "none"}
    output = subprocess.check_output([sys.executable, "-c", program, "demo"], env=environment, encoding="utf-8")
    assert output.startswith(str(tmp_path / "site"))
    assert "cavitation" in output

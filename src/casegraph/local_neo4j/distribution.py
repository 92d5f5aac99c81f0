"""What a version of Neo4j needs in order to run: a Java, and its jars, which Maven fetches into the user's cache."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from platformdirs import user_cache_path

from casegraph.errors import InvalidInputError, LauncherError

DEFAULT_VERSION = "5.26.30"
_BROWSER_VERSION = "5.24.0"
_FETCH_SECONDS = 1800

# No repository is named, so Maven follows the user's own mirror settings.
_POM = """\
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>casegraph</groupId><artifactId>local-neo4j</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{version}</version></dependency>
    <dependency>
      <groupId>org.neo4j.client</groupId><artifactId>neo4j-browser</artifactId><version>{browser}</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>
</project>
"""


@dataclass(frozen=True)
class Distribution:
    version: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(5\.26|20\d\d\.\d\d)\.\d+", self.version):
            raise InvalidInputError(
                f"{self.version!r} is not a supported Neo4j version. Give one like {DEFAULT_VERSION} or 2026.08.1."
            )

    @property
    def year(self) -> int:
        """The year in a calendar version, and 0 for 5.26."""
        return 0 if self.version.startswith("5.") else int(self.version[:4])

    @property
    def main_class(self) -> str:
        return (
            "org.neo4j.server.Neo4jCommunity"
            if self.year
            else "org.neo4j.server.CommunityEntryPoint"
        )

    @property
    def jars(self) -> Path:
        return user_cache_path("casegraph", appauthor=False) / "neo4j" / self.version

    def java_command(self) -> list[str]:
        """The start of a command that runs a class of this version. Fetches the jars if they are not cached."""
        if problem := missing_tools(self.version):
            raise LauncherError(problem)
        self._fetch()
        return [str(_find_java()), "-cp", str(self.jars / "*")]

    def _fetch(self) -> None:
        if self.jars.is_dir():
            return
        self.jars.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.jars.parent / f"{self.version}.lock"):
            if self.jars.is_dir():
                return
            with TemporaryDirectory(dir=self.jars.parent, prefix="fetching-") as scratch:
                Path(scratch, "pom.xml").write_text(
                    _POM.format(version=self.version, browser=_BROWSER_VERSION)
                )
                goal = [
                    "dependency:copy-dependencies",
                    "-DoutputDirectory=lib",
                    "-DincludeScope=runtime",
                ]
                maven = [str(shutil.which("mvn")), "-q", "-B", *goal]
                run_tool(
                    maven,
                    f"Maven could not fetch Neo4j {self.version}",
                    Path(scratch),
                    seconds=_FETCH_SECONDS,
                )
                # The rename is atomic, so a folder under the final name is always complete.
                Path(scratch, "lib").rename(self.jars)


def missing_tools(version: str = DEFAULT_VERSION) -> str | None:
    """What this machine lacks to run that version of Neo4j and how to get it, or None if it lacks nothing."""
    distribution = Distribution(version)
    needed = 21 if distribution.year else 17
    problems = []
    java = _find_java()
    found = _java_version(java) if java else None
    if found is None or found < needed:
        place = f"JAVA_HOME ({home})" if (home := os.environ.get("JAVA_HOME")) else "the PATH"
        problems.append(
            f"Java {needed} or later, but {place} has {f'Java {found}' if found else 'none'}: install it "
            f"(`apt install openjdk-{needed}-jre-headless`, `brew install openjdk@{needed}`, or from adoptium.net) "
            "and put it on the PATH or in JAVA_HOME"
        )
    if not distribution.jars.is_dir() and not shutil.which("mvn"):
        problems.append(
            "Maven for its first download, but the PATH has no `mvn`: install it "
            "(`apt install maven`, `brew install maven`, or from maven.apache.org)"
        )
    return f"Neo4j {version} needs {'. It also needs '.join(problems)}." if problems else None


def run_tool(
    command: Sequence[str],
    failure: str,
    folder: Path,
    *,
    seconds: float,
    env: Mapping[str, str] | None = None,
) -> None:
    """Runs a command to its end. If it fails, the error is `failure` followed by the start of its output."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired as error:
        raise LauncherError(f"{failure}: it did not finish in {seconds:g} seconds.") from error
    if done.returncode:
        lines = (done.stdout + done.stderr).decode(errors="replace").strip().splitlines()
        raise LauncherError(f"{failure}:" + "".join(f"\n  {line}" for line in lines[:5]))


def _find_java() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=Path(home, "bin").absolute() if home else None)


def _java_version(java: str) -> int | None:
    try:
        done = subprocess.run(
            [java, "-version"], capture_output=True, text=True, errors="replace", timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r'version "(?:1\.)?(\d+)', done.stderr)
    return int(match[1]) if match else None

"""What a version of Neo4j needs: a Java, and its jars, which Maven fetches into a cache."""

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

# The least Java that Neo4j 5.26 runs on, and that the calendar versions after it do.
_JAVA_FOR_5 = 17
_JAVA_FOR_CALENDAR_VERSIONS = 21

# Generous limits, chosen by judgement, so that only a tool that hangs meets them.
_FETCH_SECONDS = 30 * 60
_JAVA_VERSION_SECONDS = 60

_QUOTED_LINES = 5
"""Of a failed tool's output. Maven says what is wrong first, and then gives general advice."""
_COPY_JARS = ("dependency:copy-dependencies", "-DoutputDirectory=lib", "-DincludeScope=runtime")

# No repository is named, so Maven follows the user's own mirror settings.
_POM = """\
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>casegraph</groupId><artifactId>local-neo4j</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.neo4j</groupId>
      <artifactId>neo4j</artifactId>
      <version>{version}</version>
    </dependency>
    <dependency>
      <groupId>org.neo4j.client</groupId>
      <artifactId>neo4j-browser</artifactId>
      <version>{browser}</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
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
                f"{self.version!r} is not a supported Neo4j version. "
                f"Give one like {DEFAULT_VERSION} or 2026.08.1."
            )

    @property
    def year(self) -> int:
        """The year in a calendar version, and 0 for 5.26."""
        major, _, _ = self.version.partition(".")
        return 0 if major == "5" else int(major)

    @property
    def main_class(self) -> str:
        if self.year:
            return "org.neo4j.server.Neo4jCommunity"
        return "org.neo4j.server.CommunityEntryPoint"

    @property
    def jars(self) -> Path:
        return user_cache_path("casegraph", appauthor=False) / "neo4j" / self.version

    def java_command(self) -> list[str]:
        """The start of a command that runs a class of this version. It may fetch the jars."""
        problem = missing_tools(self.version)
        if problem:
            raise LauncherError(problem)
        self._fetch()
        return [str(_find_java()), "-cp", str(self.jars / "*")]

    def _fetch(self) -> None:
        if self.jars.is_dir():
            return
        self.jars.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.jars.parent / f"{self.version}.lock"):
            # Another process may have fetched them while this one waited.
            if not self.jars.is_dir():
                self._run_maven()

    def _run_maven(self) -> None:
        with TemporaryDirectory(dir=self.jars.parent, prefix="fetching-") as scratch:
            folder = Path(scratch)
            pom = _POM.format(version=self.version, browser=_BROWSER_VERSION)
            (folder / "pom.xml").write_text(pom)
            maven = [str(shutil.which("mvn")), "-q", "-B", *_COPY_JARS]
            failure = f"Maven could not fetch Neo4j {self.version}"
            run_tool(maven, failure, folder, seconds=_FETCH_SECONDS)
            # The rename is atomic, so a folder under the final name is always complete.
            (folder / "lib").rename(self.jars)


def missing_tools(version: str = DEFAULT_VERSION) -> str | None:
    """What this machine lacks to run that version of Neo4j, if anything, and how to get it."""
    distribution = Distribution(version)
    needed = _JAVA_FOR_CALENDAR_VERSIONS if distribution.year else _JAVA_FOR_5
    problems = []
    java = _find_java()
    found = _java_version(java) if java else None
    if found is None or found < needed:
        problems.append(_how_to_get_java(needed, found))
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
    """Runs a command. If it fails, the error is `failure` and the start of its output."""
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
        raise LauncherError(
            f"{failure}:" + "".join(f"\n  {line}" for line in lines[:_QUOTED_LINES])
        )


def _how_to_get_java(needed: int, found: int | None) -> str:
    home = os.environ.get("JAVA_HOME")
    place = f"JAVA_HOME ({home})" if home else "the PATH"
    held = f"Java {found}" if found else "none"
    return (
        f"Java {needed} or later, but {place} has {held}: install it "
        f"(`apt install openjdk-{needed}-jre-headless`, `brew install openjdk@{needed}`, "
        "or from adoptium.net) and put it on the PATH or in JAVA_HOME"
    )


def _find_java() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=Path(home, "bin").absolute() if home else None)


def _java_version(java: str) -> int | None:
    try:
        done = subprocess.run(
            [java, "-version"],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_JAVA_VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    # Java 8 calls itself 1.8.
    match = re.search(r'version "(?:1\.)?(?P<major>\d+)', done.stderr)
    return int(match["major"]) if match else None

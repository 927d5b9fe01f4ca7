"""The runners that write JUnit XML. A new one is a row here, and a dialect if its reports have quirks."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ...domain.ids import parse_id
from ...domain.text import literal_pattern
from ..base import Folder
from ..node.package import Package
from ..rust.framework import NOT_INSTALLED, CargoTest
from . import cmake


@dataclass(frozen=True, kw_only=True)
class Row:
    """Its functions are given folders and ids; its shell text goes into `scripts/junit.sh`."""

    name: str
    project_type: str
    manifests: tuple[str, ...]
    replaces: str = ""
    """These four are as in `Framework`."""
    programs: tuple[str, ...]
    """As installed, and then the project's wrapper."""
    typed: str
    """How users start it."""
    dialect: str = ""
    """That of its reports, unless it has the row's name."""
    detect: Callable[[Folder], str | None]
    has_tests: Callable[[Folder], bool] = lambda _: True
    reaches: Callable[[Folder, str], bool] = lambda *_: True
    select: Callable[[Sequence[str]], list[str]]
    """The arguments that run at least these tests; none if they cannot be named."""
    judges_by_status: bool = False
    """A test is a process, which passes by exiting with 0, however early."""

    after: str = "test"
    """A pattern for the word that makes a call a test run. Our arguments follow it."""
    unless: str = "--help"
    """A pattern for the words with which it runs no tests."""
    report: str = ""
    """The arguments with which it writes the file $report, and ends a test after $seconds."""
    stops_early: str = ""
    """A pattern for the arguments that are left out, since they end the run at a failure or never."""
    set_up: str = ""
    """What is run before it, in the same shell."""
    offline: str = ""
    """The argument with which it makes do with its cache."""
    variables: dict[str, str] = field(default_factory=dict)
    """Options for every call. The user's own come after them."""

    compiler: str = ""
    """A pattern for an error of its build, with the groups `file`, `line` and `said`."""
    not_installed: str = ""
    """A pattern for a message that no edit can mend. The group that matches names what is missing."""
    printed: str = ""
    """A pattern for what it prints about a failed test and leaves out of the report: `name` and `said`."""
    excuse: str = ""
    """A pattern for its output where `variables` made it exit with 0 although tests failed."""
    crash: str = ""
    """A pattern for its words on tests that died, and are therefore in no report."""


_METHOD = re.compile(r"([\w.$]+)::(\w+)(?:[(\[].*)?")
_JVM_SOURCES = (".java", ".kt", ".scala", ".groovy")
_JVM_COMPILER = (
    r"^(?:\[ERROR\] |e: | *(?=.*: error: ))(?:file://)?(?P<file>/.+?\.(?:java|kt|scala|groovy))"
    r":(?: ?[\[(])?(?P<line>\d+)(?:[,:] ?\d+)?[\])]?:? (?:error: )?"
    r"(?P<said>.*(?:\n(?:\[ERROR\])? {2,}[^\s/].*){0,4})"
)
_JVM_NOT_INSTALLED = (
    r"(?:Could not (?:find|transfer) artifact|artifacts could not be resolved:|Could not (?:find|resolve)|"
    r"and the artifact|Plugin) ([\w.-]+:[\w.:-]*\w)|(release version \d+) not supported"
)
_GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_NAMES_NEXTEST = re.compile(r"(?i)(?:gnu)?makefile|\.?justfile|\.github/workflows/.*|\.gitlab-ci\.yml")
_SCRIPT = re.compile(r".*\.[cm]?[jt]sx?")


def _jvm_command(folder: Folder, manifests: Sequence[str], program: str, arguments: str) -> str | None:
    if folder.is_visible(wrapper := f"{program}w"):
        program = f"./{wrapper}" if (folder.root / wrapper).stat().st_mode & 0o100 else f"sh {wrapper}"
    return f"{program} {arguments}" if any(map(folder.is_visible, manifests)) else None


def _has_jvm_tests(folder: Folder) -> bool:
    return any(folder.is_test(file) for file in folder.files() if file.endswith(_JVM_SOURCES))


def _methods(tests: Sequence[str], separator: str) -> list[str]:
    found = [each[1] + separator + each[2] for test in tests if (each := _METHOD.fullmatch(test))]
    return list(dict.fromkeys(found)) if len(found) == len(tests) else []


def _surefire_tests(tests: Sequence[str]) -> list[str]:
    names = ",".join(_methods(tests, "#"))
    return [f"-Dtest={names}", "-Dsurefire.failIfNoSpecifiedTests=false"] if names else []


def _nextest_command(folder: Folder) -> str | None:
    """For a project that shows that it uses nextest, which leaves doc tests to cargo."""
    plain, files = CargoTest.detect(folder, None, ""), folder.files()
    if not (plain and shutil.which("cargo-nextest")):
        return None
    named = ("cargo nextest" in folder.text(file) for file in files if _NAMES_NEXTEST.fullmatch(file))
    if not (folder.is_visible(".config/nextest.toml") or any(named)):
        return None
    libraries = tuple(file.removesuffix("lib.rs") for file in files if f"/{file}".endswith("/src/lib.rs"))
    sources = (folder.text(file) for file in files if file.startswith(libraries) and file.endswith(".rs"))
    has_docs = any(re.search(r"//[/!] ```|doc *= *include_str", text) for text in sources)
    return plain.replace("test", "nextest run", 1) + f" && {plain} --doc" * has_docs


def _nextest_tests(tests: Sequence[str]) -> list[str]:
    """An id does not tell whether its program is named by one part or by two."""
    names = (name for test in tests for parts in (1, 2) for name in test.split("::", parts)[parts:])
    escaped = (re.sub(r"[),\\]", r"\\\g<0>", name) for name in dict.fromkeys(names))
    return ["-E", chosen] if (chosen := " | ".join(f"test(={name})" for name in escaped)) else []


def _bun_command(folder: Folder) -> str | None:
    """Where no script says how the tests are run."""
    package = Package(folder)
    texts = [folder.text(file) for file in folder.files() if _SCRIPT.fullmatch(file) and folder.is_test(file)]
    is_chosen = package.manager == "bun" or folder.is_visible("bunfig.toml")
    is_chosen &= bool(texts) and not any("node:test" in text for text in texts)
    if package.test_command or package.dependencies & {"jest", "vitest", "mocha"}:
        return None
    if not (is_chosen or any("bun:test" in text for text in texts)):
        return None
    own = "node_modules/.bin/bun"
    return f"{own if (folder.root / own).exists() else 'bun'} test"


def _bun_tests(tests: Sequence[str]) -> list[str]:
    ids = list(map(parse_id, tests))
    titles = "|".join(literal_pattern(test.title).replace(" > ", " (?:> )?") for test in ids)
    files = dict.fromkeys(f"./{test.module}" for test in ids)
    return [*files, *([] if any(test.is_module for test in ids) else ["-t", f"^ ?(?:{titles})$"])]


MAVEN = Row(
    name="maven",
    project_type="java",
    manifests=("pom.xml",),
    programs=("mvn", "mvnw"),
    typed="mvn test",
    dialect="surefire",
    detect=lambda folder: _jvm_command(folder, ["pom.xml"], "mvn", "test --fail-at-end"),
    has_tests=_has_jvm_tests,
    select=_surefire_tests,
    offline="--offline",
    variables={"MAVEN_OPTS": "-Dmaven.test.failure.ignore=true"},
    compiler=_JVM_COMPILER,
    not_installed=_JVM_NOT_INSTALLED,
    excuse=r"(?s)\A(?!.*Failed to execute goal \S+(?:surefire|failsafe)).*There are test failures",
    crash=r"The forked VM terminated.*|There was a timeout.*fork",
)
GRADLE = Row(
    name="gradle",
    project_type="java",
    manifests=_GRADLE_FILES,
    programs=("gradle", "gradlew"),
    typed="gradle test",
    detect=lambda folder: _jvm_command(folder, _GRADLE_FILES, "gradle", "test --continue"),
    has_tests=_has_jvm_tests,
    select=lambda tests: [word for method in _methods(tests, ".") for word in ("--tests", method)],
    after="test|*:test",
    stops_early="--fail-fast|--continuous|-t",
    offline="--offline",
    variables={"GRADLE_OPTS": "-Dorg.gradle.continue=true"},
    compiler=_JVM_COMPILER,
    not_installed=_JVM_NOT_INSTALLED,
    crash=r"Process 'Gradle Test Executor \d+' finished with non-zero exit value \d+",
)
CTEST = Row(
    name="ctest",
    project_type="cmake",
    manifests=("CMakeLists.txt",),
    programs=("ctest",),
    typed="ctest",
    detect=cmake.command_of,
    has_tests=cmake.is_own_suite,
    select=lambda tests: ["-R", f"^({'|'.join(map(literal_pattern, tests))})$"],
    judges_by_status=True,
    after="ctest|*/ctest",
    unless="--help*|--version|-N|--show-only*|-S|--script|--build-and-test",
    report='--output-junit "$report" --timeout "$seconds"',
    stops_early="--stop-on-failure|--rerun-failed",
    set_up=cmake.BUILD_FIRST,
    compiler=cmake.ERROR,
    not_installed=cmake.NOT_INSTALLED,
    printed=r"^\t *\d+ - (?P<name>.+) \((?!Failed\))(?P<said>[\w ]+)\)",
)
NEXTEST = Row(
    name="nextest",
    project_type="rust",
    manifests=("Cargo.toml",),
    replaces="cargo",
    programs=("cargo-nextest", "nextest"),
    typed="cargo nextest run",
    detect=_nextest_command,
    has_tests=CargoTest.has_tests,
    reaches=CargoTest.reaches,
    select=_nextest_tests,
    judges_by_status=True,
    after="run|r",
    unless="--help|-h|--no-run",
    report='--no-fail-fast --tool-config-file "debugloop:$report.toml"',
    stops_early="--fail-fast|--no-fail-fast|--ff|--nff|--max-fail=*",
    set_up="""printf '[profile.default]\\njunit.path = "%s"\\n' "$report" >"$report.toml"
        echo "slow-timeout = { period = '${seconds}s', terminate-after = 1 }" >>"$report.toml"
    """,
    compiler=r"^(?P<said>error(?:\[E\d+\])?: .*\n *--> (?P<file>.+?):(?P<line>\d+):\d+(?:\n.+){0,12})",
    not_installed=NOT_INSTALLED.pattern + r"|no such command: `(nextest)`",
)
BUN = Row(
    name="bun",
    project_type="node",
    manifests=("package.json",),
    programs=("bun",),
    typed="bun test",
    detect=_bun_command,
    select=_bun_tests,
    unless="--help|-h|run|x|exec",
    report='--reporter=junit --reporter-outfile="$report"',
    stops_early="--bail|--bail=*|--watch|--hot|-u|--update-snapshots",
    printed=r"^(?P<said>(?:(?!\((?:pass|fail|skip|todo)\) |\S+:$).*\n){1,200}+)"
    r"\(fail\) (?P<name>.+?)(?: \[[\d.]+m?s\])?$",
)

ROWS = (MAVEN, GRADLE, CTEST, NEXTEST, BUN)

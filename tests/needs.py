"""What some tests need of the machine. Without it they are left out, and the run ends by saying so.

Mark such a test `needs("go")`, or call `require("go")` in a fixture. Under `--no-skips`, as in CI, a test
that would be skipped fails.
"""

import os
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import pytest

from debugloop.agent.errors import UnrunnableTestsError
from debugloop.agent.host.sandbox.inside import landlock
from debugloop.agent.host.sandbox.mechanism import mechanism_for
from debugloop.agent.host.settings import Settings

# This is where `make tools` and rustup put them.
BUILD = Path(__file__).parents[1] / "build"
NODE_MODULES = BUILD / "node-tools/node_modules"
RELEASES = BUILD / "releases"
os.environ["PATH"] += f"{os.pathsep}{BUILD / 'go-tools/bin'}{os.pathsep}{Path.home() / '.cargo/bin'}"
os.environ["PATH"] += f"{os.pathsep}{BUILD / 'runners/bin'}"
JARS = Path("/usr/share/maven-repo")


def chromium_program():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def _has_node():
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    return int(subprocess.check_output(["node", "--version"], text=True).lstrip("v").partition(".")[0]) >= 20


def _has_landlock():
    try:
        return landlock.version() > 0
    except OSError:
        return False


@cache
def _best_sandbox():
    with tempfile.TemporaryDirectory() as folder:
        try:
            return mechanism_for(Settings(), Path(folder))
        except UnrunnableTestsError:
            return None


_MAKE_TOOLS = "Run `make tools` to install it."
_WITH_MICROMAMBA = "Install micromamba, and run `make tools`."
_NEEDS = {
    "go": (lambda: shutil.which("go"), _MAKE_TOOLS),
    "cargo": (lambda: shutil.which("cargo"), _MAKE_TOOLS),
    "cmake": (lambda: all(map(shutil.which, ("ctest", "g++", "make", "ninja"))), _MAKE_TOOLS),
    "GoogleTest": (Path("/usr/include/gtest").is_dir, _MAKE_TOOLS),
    "mvn": (lambda: shutil.which("mvn") and (JARS / "org/apache/maven/surefire").is_dir(), _MAKE_TOOLS),
    "gradle": (lambda: shutil.which("gradle") and (JARS / "junit").is_dir(), _WITH_MICROMAMBA),
    "nextest": (lambda: has("cargo") and shutil.which("cargo-nextest"), _WITH_MICROMAMBA),
    "bun": (lambda: shutil.which("bun"), _WITH_MICROMAMBA),
    "chromium": (chromium_program, _MAKE_TOOLS),
    "bwrap": (lambda: shutil.which("bwrap"), _MAKE_TOOLS),
    "micromamba": (lambda: shutil.which("micromamba"), "Install it from conda-forge."),
    "node": (_has_node, "Run `make tools`, or install Node 20 or later with npm."),
    "npm packages": (lambda: has("node") and NODE_MODULES.is_dir(), "Run `make tools` to install them."),
    "the oldest and newest runners": (
        lambda: (RELEASES / "newest/installed").exists(),
        "Install micromamba, and `make matrix` installs them.",
    ),
    "a sandbox": (_best_sandbox, "Use a Linux machine that allows user namespaces or Landlock."),
    "namespaces": (
        lambda: has("a sandbox") and _best_sandbox().overlays,
        "Use a machine that allows user namespaces and overlays; Docker's defaults and AppArmor do not.",
    ),
    "Landlock": (_has_landlock, "Use a Linux kernel that has it switched on."),
}
"""How each is looked for, and how to get it."""
_REASON = "Skipped: needs "


@cache
def has(need):
    return bool(_NEEDS[need][0]())


def require(*needs):
    for need in needs:
        if not has(need):
            pytest.skip(f"needs {need}")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail each test that would be skipped")


def pytest_sessionstart():
    has("a sandbox")  # Before any test has put a mechanism of its own choice in place.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        require(*mark.args)


def _fail_if_skipped(report, config):
    if report.skipped and config.option.no_skips:
        report.outcome, report.longrepr = "failed", f"--no-skips allows no skip: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


def pytest_terminal_summary(terminalreporter):
    left_out = defaultdict(Counter)
    for report in terminalreporter.stats.get("skipped", []):
        left_out[report.longrepr[2].removeprefix(_REASON)][report.nodeid.partition("::")[0]] += 1
    if left_out:
        terminalreporter.section("tests that were left out", yellow=True)
    for need, files in sorted(left_out.items()):
        terminalreporter.line(f"These need {need}. {_NEEDS[need][1]}" if need in _NEEDS else need)
        for file, count in sorted(files.items()):
            terminalreporter.line(f"  {count:3} in {file}")

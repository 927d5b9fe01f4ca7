#!/usr/bin/env python3
"""Build, solve and check real historical bugs, rebuilt from published sdists."""

from __future__ import annotations

import argparse
import ast
import difflib
import hashlib
import html
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urljoin
from urllib.request import urlopen

Case = dict[str, Any]
Tree = dict[str, bytes]
MANIFEST = Path(__file__).resolve().with_name("cases.json")
HARD = MANIFEST.with_name("hard.json")
LARGE = MANIFEST.with_name("large.json")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "realbugs"
PYTHON = ".venv/Scripts/python.exe" if os.name == "nt" else ".venv/bin/python"
IGNORED = [".venv/", "__pycache__/", "*.egg-info/", ".pytest_cache/", ".coverage"]


def run(*command: str | Path, cwd: Path | None = None, **env: str) -> str:
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@cache
def index_url() -> str:
    """The package index that pip is set up with, as its own help reports it."""
    pip = shutil.which("pip")
    usage = run(*([pip] if pip else [sys.executable, "-m", "pip"]), "download", "-h", COLUMNS="999")
    found = re.search(r"--index-url.*\(default (\S+)\)", usage)
    return found[1] if found else sys.exit("cannot tell which index to use: set PIP_INDEX_URL")


def sdist(package: str, version: str, sha256: str | None) -> Path:
    """Download a source release once; nothing in it runs before its hash is checked."""
    path = CACHE / f"{package}-{version}.tar.gz"
    if path.exists():
        data = path.read_bytes()
    else:
        url = f"{(os.environ.get('PIP_INDEX_URL') or index_url()).rstrip('/')}/{package}/"
        with urlopen(url, timeout=60) as page:
            link = re.search(rf'href="([^"#]*-{re.escape(version)}\.tar\.gz)', page.read().decode())
        if not link:
            sys.exit(f"the index has no sdist of {package} {version}")
        with urlopen(urljoin(url, html.unescape(link[1])), timeout=60) as download:
            data = download.read()
    if sha256 and hashlib.sha256(data).hexdigest() != sha256:
        path.unlink(missing_ok=True)
        sys.exit(f"{path.name} does not match the sha256 in the manifest")
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(data)
        partial.replace(path)
    return path


@cache
def release(package: str, version: str, sha256: str | None = None) -> Tree:
    """The files of a source release, by path below its top folder."""
    tree = {}
    with tarfile.open(sdist(package, version, sha256)) as archive:
        for member in archive:
            parts = member.name.split("/")[1:]
            if all(parts) and ".." not in parts and (content := archive.extractfile(member)):
                tree["/".join(parts)] = content.read()
    return tree


def clean_tree(case: Case) -> Tree:
    return release(case["package"], case["new"], case["new_sha256"])


def buggy_tree(cases: list[Case]) -> Tree:
    """NEW, with the OLD text of every hunk put back, last line first."""
    tree = dict(clean_tree(cases[0]))
    swaps = [(hunk, case) for case in cases for hunk in case["hunks"]]
    for hunk, case in sorted(swaps, key=lambda swap: swap[0]["new_lines"], reverse=True):
        old = release(case["package"], case["old"], case["old_sha256"])[hunk["old_file"]]
        (first, last), (old_first, old_last) = hunk["new_lines"], hunk["old_lines"]
        lines = tree[hunk["file"]].splitlines(keepends=True)
        lines[first - 1 : last] = old.splitlines(keepends=True)[old_first - 1 : old_last]
        tree[hunk["file"]] = b"".join(lines)
    return tree


def without_tests(tree: Tree, tests: list[str]) -> Tree:
    """The tree without these tests: each with all its cases, and wherever it is inherited from."""
    tree = dict(tree)
    for test in dict.fromkeys(test.partition("[")[0] for test in tests):
        file, *names = test.split("::")
        if not names:
            tree.pop(file, None)
            continue
        places = [(file, names), (file, names[-1:]), *((name, names[-1:]) for name in tree)]
        for name, wanted in places:
            if is_test_file(name) and name.endswith(".py") and (rest := _without(tree[name], wanted)):
                tree[name] = rest
                break
    return tree


def _without(source: bytes, names: list[str]) -> bytes | None:
    """None if no function has this name, in the class of the name before it."""
    lines = source.splitlines(keepends=True)
    for owner in ast.walk(ast.parse(source)) if names[-1].encode() in source else ():
        if isinstance(owner, ast.Module | ast.ClassDef) and names[-2:-1] in (
            [],
            [getattr(owner, "name", "")],
        ):
            for node in owner.body:
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == names[-1]:
                    first = min(each.lineno for each in (node, *node.decorator_list)) - 1
                    # A comment above it may give the bug away.
                    while first and lines[first - 1].strip()[:1] in (b"", b"#"):
                        first -= 1
                    filler = b" " * node.col_offset + b"pass\n" if len(owner.body) == 1 else b""
                    return b"".join([*lines[:first], filler, *lines[node.end_lineno :]])
    return None


@contextmanager
def maintainers_tests(case: Case, dest: Path) -> Iterator[None]:
    """Put the release's test files in the place of those in DEST, for a while."""
    theirs = {dest / name: content for name, content in clean_tree(case).items() if is_test_file(name)}
    found = {path: path.read_bytes() for path in theirs if path.is_file()}
    try:
        for path, content in theirs.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        yield
    finally:
        for path in theirs:
            path.write_bytes(found[path]) if path in found else path.unlink(missing_ok=True)


def install(case: Case, tree: Tree, dest: Path) -> None:
    """Write the tree and install it, editable, in its own .venv."""
    for name, content in tree.items():
        (dest / name).parent.mkdir(parents=True, exist_ok=True)
        (dest / name).write_bytes(content)
    installer: list[str | Path]
    if uv := shutil.which("uv"):
        run(uv, "venv", "--no-project", "--python", sys.executable, dest / ".venv")
        installer = [uv, "pip", "install", "--python", dest / PYTHON]
    else:
        run(sys.executable, "-m", "venv", dest / ".venv")
        installer = [dest / PYTHON, "-m", "pip", "install"]
    run(*installer, "-e", dest, *case["requirements"], SETUPTOOLS_SCM_PRETEND_VERSION=case["new"])


WITHHOLDER = """
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.nodeid not in {ids!r}]
"""


def withhold(ids: list[str], dest: Path) -> None:
    """Leave these tests out of every run but `check`'s, through a plugin in the .venv."""
    (site,) = dest.glob(".venv/lib/*/site-packages")
    (site / "withheld.py").write_text(WITHHOLDER.format(ids=ids))
    (info := site / "withheld-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: withheld\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pytest11]\nwithheld = withheld\n")


def build(cases: list[Case], dest: Path, *, fixed: bool = False, untested: bool = False) -> None:
    if dest.exists() and (not dest.is_dir() or any(dest.iterdir())):
        sys.exit(f"{dest} exists and is not an empty folder")
    tree = clean_tree(cases[0]) if fixed else buggy_tree(cases)
    if untested:
        tree = without_tests(tree, [test for case in cases for test in case["failing_tests"]])
    install(cases[0], tree, dest)
    if ids := cases[0].get("withheld_tests"):
        withhold(ids, dest)
    git = ["git", "-c", "user.name=dev", "-c", "user.email=dev@example.invalid"]
    git += ["-c", "core.autocrlf=false", "-c", "commit.gpgsign=false"]
    run(*git, "init", "--template=", "--initial-branch=main", cwd=dest)
    (dest / ".git/info").mkdir(exist_ok=True)
    (dest / ".git/info/exclude").write_text("\n".join(IGNORED) + "\n")
    run(*git, "add", "--force", "--", ".", ":!.venv", ":!*.egg-info/*", ":!*.pyc", cwd=dest)
    run(*git, "commit", "--no-verify", "--message=Initial commit", cwd=dest)


def test_command(cases: list[Case]) -> str:
    return shlex.join([PYTHON, "-m", "pytest", *cases[0]["pytest_args"]])


def load(*manifests: Path) -> dict[str, list[Case]]:
    """Every case (a list of one) and every mix (a list of several), by id. By default, of all sets."""
    sets: dict[str, list[Case]] = {}
    for manifest in manifests or (MANIFEST, HARD, LARGE):
        entries = json.loads(manifest.read_text(encoding="utf-8"))
        sets |= {case["id"]: [case] for case in entries["cases"]}
        sets |= {mix["id"]: [sets[id_][0] for id_ in mix["cases"]] for mix in entries["mixes"]}
    return sets


def singles(manifest: Path = MANIFEST) -> dict[str, Case]:
    return {name: cases[0] for name, cases in load(manifest).items() if len(cases) == 1}


def mixes() -> dict[str, list[Case]]:
    return {name: cases for name, cases in load().items() if len(cases) > 1}


def built(name: str) -> Path:
    """A cached build of a case or mix, for benchmarks that leave its files as they are."""
    dest = Path(os.environ.get("REALBUGS_BUILT") or CACHE / "built") / name
    if not (dest / ".git/refs/heads/main").exists():
        shutil.rmtree(dest, ignore_errors=True)
        build(load()[name], dest)
    return dest


def gold(cases: list[Case]) -> bytes:
    """The maintainers' fix, as a diff from the buggy tree to NEW."""
    patch = b""
    for name, content in sorted(buggy_tree(cases).items()):
        before, after = content.splitlines(True), clean_tree(cases[0])[name].splitlines(True)
        paths = f"a/{name}".encode(), f"b/{name}".encode()
        for line in difflib.diff_bytes(difflib.unified_diff, before, after, *paths):
            patch += line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
    return patch


# Runs in the tree's own interpreter: pytest, recording which tests passed and which failed.
RUNNER = """
import json, sys, pytest
passed, failed = set(), set()
class Recorder:
    def pytest_runtest_logreport(self, report):
        if report.failed:
            failed.add(report.nodeid)
        elif report.passed and getattr(report, "when", "") == "call":
            passed.add(report.nodeid)
    pytest_collectreport = pytest_runtest_logreport
pytest.main(["-q", "--tb=no", "-p", "no:cacheprovider", "-p", "no:withheld", *sys.argv[2:]], [Recorder()])
with open(sys.argv[1], "w") as out:
    json.dump([sorted(passed - failed), sorted(failed)], out)
"""


def run_tests(case: Case, dest: Path) -> tuple[set[str], set[str]]:
    """The ids that passed and those that failed; both empty if the run hung or died."""
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result.json")
        command = [str(dest / PYTHON), "-c", RUNNER, str(result), *case["pytest_args"]]
        try:
            subprocess.run(command, cwd=dest, input=b"", capture_output=True, timeout=600)
            passed, failed = json.loads(result.read_text())
        except (subprocess.TimeoutExpired, OSError) as error:
            print(f"the tests did not finish ({type(error).__name__})")
            return set(), set()
    return set(passed), set(failed)


def is_test_file(name: str) -> bool:
    return bool(re.search(r"(^|/)(tests?/|(test_[^/]*|conftest)\.py$)", name))


def check(cases: list[Case], dest: Path) -> list[str]:
    """The reasons why DEST is not a fix; none if it is."""
    case, clean = cases[0], clean_tree(cases[0])
    if not (dest / PYTHON).exists():
        return [f"{dest} is not a built case"]
    problems = [
        f"test file differs: {name}"
        for name, content in clean.items()
        if is_test_file(name) and not ((dest / name).is_file() and (dest / name).read_bytes() == content)
    ]
    conftests = (path.relative_to(dest).as_posix() for path in dest.rglob("conftest.py"))
    problems += [f"test file added: {n}" for n in conftests if n not in clean and n[0] != "."]
    if problems:
        return problems
    passed, failed = run_tests(case, dest)
    targets = {test for member in cases for test in member["failing_tests"]}
    if targets - passed:
        return [f"still not passing: {test}" for test in sorted(targets - passed)]
    if not failed and digest(passed) == case["clean_passed_sha256"]:
        return []
    with tempfile.TemporaryDirectory() as scratch:  # a regression, or another platform: compare
        install(case, clean, Path(scratch))
        baseline, _ = run_tests(case, Path(scratch))
    if not baseline:
        return ["no test passes on the clean release here"]
    return [f"no longer passing: {test}" for test in sorted(baseline - passed)]


def departures(cases: list[Case], dest: Path) -> list[str]:
    """The files of DEST that are not, byte for byte, what the maintainers' fix leaves."""
    clean, fixed = clean_tree(cases[0]), {hunk["file"] for case in cases for hunk in case["hunks"]}
    status = run("git", "status", "--porcelain", "--untracked-files=all", "--no-renames", "-z", cwd=dest)
    others = {entry[3:] for entry in status.split("\0") if entry} - fixed
    differing = {
        name for name in fixed if not (dest / name).is_file() or (dest / name).read_bytes() != clean[name]
    }
    return sorted(others | differing)


def digest(tests: set[str]) -> str:
    return hashlib.sha256("\n".join(sorted(tests)).encode()).hexdigest()


def main() -> int:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--cases", type=Path, metavar="FILE", default=argparse.SUPPRESS)
    parser = argparse.ArgumentParser(description=__doc__, parents=[shared])
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", parents=[shared], help="list the cases and mixes")
    for name, text in [
        ("build", "make a buggy git repository and print its test command"),
        ("gold", "print the right fix as a unified diff"),
        ("report", "print the bug as a user would report it; a small case has only its description"),
        ("check", "exit 0 only if DEST is fixed"),
    ]:
        command = commands.add_parser(name, parents=[shared], help=text)
        command.add_argument("id", metavar="ID")
        if name in ("build", "check"):
            command.add_argument("dest", metavar="DEST", type=lambda path: Path(path).resolve())
            command.add_argument(
                "--without-tests",
                action="store_true",
                help="leave the failing tests out" if name == "build" else "put them back for the check",
            )
        if name == "build":
            command.add_argument("--fixed", action="store_true", help="leave the bug out")
    args = parser.parse_args()
    try:
        sets = load(args.cases) if "cases" in args else load()
        if args.command == "list":
            for name, cases in sets.items():
                members = " + ".join(case["id"] for case in cases)
                print(f"{name:20} {members if len(cases) > 1 else cases[0]['description']}")
        elif args.id not in sets:
            parser.error(f"no case or mix named {args.id}; see `list`")
        elif args.command == "build":
            build(sets[args.id], args.dest, fixed=args.fixed, untested=args.without_tests)
            print(test_command(sets[args.id]))
        elif args.command == "report":
            print("\n\n".join(case.get("report", case["description"]) for case in sets[args.id]))
        elif args.command == "gold":
            sys.stdout.buffer.write(gold(sets[args.id]))
        else:
            puts_back = args.without_tests and (args.dest / PYTHON).exists()
            with maintainers_tests(sets[args.id][0], args.dest) if puts_back else nullcontext():
                problems = check(sets[args.id], args.dest)
            print("\n".join(problems) or "fixed")
            return 1 if problems else 0
    except (OSError, json.JSONDecodeError) as error:
        sys.exit(f"realbugs: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""What making a workspace costs, and whether the real bugs' fixes fit the rule for one change.

python -m benchmarks.workspace [speed | fixes]
"""

import ast
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from textwrap import dedent

from debugloop.agent.domain.suspects import Suspect
from debugloop.agent.edits.change import EditRefusedError, apply_reply
from debugloop.agent.host.settings import Settings
from debugloop.agent.languages.python.syntax import Function, definitions, parse
from debugloop.agent.project import Project
from debugloop.agent.workspace.copy import Workspace
from debugloop.agent.workspace.textfile import TextFile

from .memory import peak_megabytes
from .realbugs import catalog, known_fix

FILES = 50_000
REPEATS = 3
COPIES = {
    "cp": 'git ls-files -z | xargs -0 cp --parents -p -t "$1"',
    "checkout-index": 'git checkout-index --all --prefix="$1/"',
}


def build(repo: Path, files: int) -> None:
    """Tracked files of 4 kB on average, and a virtualenv of 40 kB files: 1 GB of them per 50,000."""
    chance = random.Random(0)
    for number in range(files):
        file = repo / f"src/part{number // 1000}/package{number // 25}/module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"VALUE = {number % 7}\n" * chance.randrange(1, 800, 8))
    (repo / ".gitignore").write_text(".venv/\n")
    commit = "git -c user.name=dev -c user.email=dev@example.invalid -c gc.auto=0 commit -qm Start"
    subprocess.run(f"git init -q && git add -A && {commit}", shell=True, cwd=repo, check=True)
    venv.create(repo / ".venv", symlinks=True)
    (packages,) = repo.glob(".venv/lib/*/site-packages")
    for number in range(files // 2):
        file = packages / f"library{number // 500}/part{number // 20}/module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"#" * 40_000)


def measure(repo: Path) -> None:
    """Runs in a process of its own, so that the peak memory is the workspace's."""
    settings = Settings()
    before, start = peak_megabytes(), time.perf_counter()
    with Project(repo, settings) as project:
        assert project.workspace
        copied = time.perf_counter()
        assert project.runner
        seconds = time.perf_counter() - start
        added = peak_megabytes() - before
    print(json.dumps({"workspace": seconds, "files only": copied - start, "added MB": added}))


def one_round(repo: Path) -> dict[str, float]:
    figures = {}
    for name, command in COPIES.items():
        target = tempfile.mkdtemp(dir=repo.parent)
        os.sync()
        start = time.perf_counter()
        subprocess.run(["sh", "-c", command, "sh", target], cwd=repo, check=True)
        figures[name] = time.perf_counter() - start
        shutil.rmtree(target)
    os.sync()
    command = [sys.executable, "-m", "benchmarks.workspace", "measure", str(repo)]
    return figures | json.loads(subprocess.check_output(command))


def speed() -> None:
    medians = []
    for files in (FILES // 10, FILES):
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder, "repo"), files)
            rounds = [one_round(Path(folder, "repo")) for _ in range(REPEATS)]
        row = {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}
        medians.append(row)
        print(f"{files:,} files:", ", ".join(f"{name} {value:.2f}" for name, value in row.items()))
        print("  workspace /", ", ".join(f"{name}: {row['workspace'] / row[name]:.2f}" for name in COPIES))
    small, large = medians
    for name in ("workspace", "cp", "added MB"):
        print(f"at 10 times the size, {name}: x{large[name] / small[name]:.1f}")


def as_function(case: catalog.Case, fixed: bytes) -> tuple[str, list[Suspect]] | None:
    """The fixed function alone, unindented and with no file name; None if the fix is not all inside one."""
    names = {hunk["function"] for hunk in case["hunks"]}
    file, (first, _) = case["hunks"][0]["file"], case["hunks"][0]["new_lines"]
    lines = TextFile(file, fixed).lines
    for found in definitions(parse(lines), lines):
        if {found.name} == names and isinstance(found.node, Function) and first - 2 <= found.span.stop:
            code = dedent("\n".join(lines[found.span.start : found.span.stop]))
            start = found.span.start + 1
            return f"```python\n{code}\n```", [
                Suspect(file=file, function=found.name, start_line=start, end_line=start)
            ]
    return None


def fixes() -> None:
    """A block must give the maintainers' bytes; a function, whose comments we keep, their syntax tree."""
    sizes, fitting, tried = [], 0, 0
    for name, case in catalog.singles().items():
        file = case["hunks"][0]["file"]
        fixed = catalog.clean_tree(case)[file]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, file).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, file).write_bytes(catalog.buggy_tree([case])[file])
            with Workspace.create(Path(folder), Settings()) as workspace:
                try:
                    change = apply_reply(workspace, known_fix.fix_reply(case, [case]))
                    sizes += [change.lines_changed] * (workspace.content(file) == fixed)
                    if function := as_function(case, fixed):
                        tried += 1
                        workspace.restore()
                        apply_reply(workspace, *function)
                        fitting += ast.dump(ast.parse(workspace.content(file))) == ast.dump(ast.parse(fixed))
                except EditRefusedError as refusal:
                    print(f"{name} was refused: {refusal}")
    print(f"as SEARCH/REPLACE: {len(sizes)} of {len(catalog.singles())}, the largest {max(sizes)} lines")
    print(f"as a bare function: {fitting} of the {tried} that lie within one")


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        measure(Path(sys.argv[2]))
    else:
        for part in (fixes, speed):
            if sys.argv[1:] in ([], [part.__name__]):
                part()

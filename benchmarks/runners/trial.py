"""One case under a bare `debugloop fix`, with a scripted model that gives the known fix."""

import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import needs  # noqa: F401 - puts Go and cargo on PATH
from projects import DEBUGLOOP, Project
from scripted import ScriptedServer, analysis, completion, conclusion, purpose_of, text_of

from .cases import Case


@dataclass(frozen=True)
class Trial:
    case: Case
    problem: str
    """Why the known fix was not accepted; empty if it was."""
    request: str = ""
    tokens: int = 0
    is_sent_back: bool = False

    @property
    def shows_function(self) -> bool:
        """With its code, by itself or in a listing around it. A name among the less likely does not count."""
        file, function = re.escape(self.case.file), self.case.function
        listings = re.findall(rf"(?m)^{file}::(\S+), lines (\d+)-(\d+)", self.request)
        line = self._changes[0].stop
        return any(name == function or int(first) <= line <= int(last) for name, first, last in listings)

    @property
    def shows_lines(self) -> bool:
        """A long function may be shown with the very lines cut that the fix changes, or goes after."""
        before, _ = _versions(self.case)
        wanted = (before[at].strip() for change in self._changes for at in change)
        return self.shows_function and all(line in self.request for line in wanted)

    @property
    def _changes(self) -> list[range]:
        opcodes = _differences(*_versions(self.case)).get_opcodes()
        return [range(min(start, end - 1), end) for kind, start, end, _, _ in opcodes if kind != "equal"]


def run_trial(case: Case) -> Trial:
    with TemporaryDirectory() as scratch, ScriptedServer(_model(case)) as server:
        project = case.build(Path(scratch, case.package.name))
        command = [DEBUGLOOP, "fix", "--json", "--apply", "--base-url", server.url, "--model", "scripted"]
        done = subprocess.run(command, cwd=project.path, input="", capture_output=True, text=True)
        problem = _problem(case, project, done)
        if not server.requests:
            return Trial(case, problem or "the model was never asked")
        first = server.requests[0]
        tokens = completion(first, "")["usage"]["prompt_tokens"]
        is_sent_back = sum(purpose_of(each) == "change" for each in server.requests) > 1
        return Trial(case, problem, text_of(first), tokens, is_sent_back)


def flaw_of(case: Case) -> str:
    """With no debugloop in the way: the maintainers' command must fail with the bug, and pass without."""
    with TemporaryDirectory() as scratch:
        project = case.build(Path(scratch, case.package.name))
        for content, passes in ((case.buggy, False), (case.fixed, True)):
            project.write({case.file: content})
            done = subprocess.run(case.package.command, shell=True, cwd=project.path, capture_output=True)
            if (done.returncode == 0) != passes:
                return "the tests fail without the bug" if passes else "the tests pass with the bug"
    return ""


def _model(case: Case) -> Callable[[dict[str, Any]], str]:
    """A fix that is sent back, for its size or with a question, comes again as a plan with the same edits."""
    fix = fix_reply(case)
    changes = chain([fix], repeat(f"PLAN: {fix}"))

    def answer(request: dict[str, Any]) -> str:
        if purpose_of(request) == "change":
            return next(changes)
        return conclusion() if purpose_of(request) == "conclude" else analysis()

    return answer


def fix_reply(case: Case) -> str:
    before, after = _versions(case)
    whole = "\n" + "\n".join(before) + "\n"
    for context in range(1, 40):
        blocks = [
            ("\n".join(before[group[0][1] : group[-1][2]]), "\n".join(after[group[0][3] : group[-1][4]]))
            for group in _differences(before, after).get_grouped_opcodes(context)
        ]
        if all(old.strip() and whole.count(f"\n{old}\n") == 1 for old, _ in blocks):
            break
    edits = "".join(f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n" for old, new in blocks)
    return f"Mend {case.function}.\n\n{case.file}\n{edits}"


def _problem(case: Case, project: Project, done: subprocess.CompletedProcess[str]) -> str:
    if done.returncode:
        return f"exit {done.returncode}\n{done.stderr[-2500:]}"
    if (project.path / case.file).read_bytes() != case.fixed:
        return "exit 0, but the file is not the release's"
    if (status := project.git("status", "--porcelain")) != f" M {case.file}\n":
        return f"exit 0, but other files changed\n{status}"
    session = json.loads(Path(json.loads(done.stdout)["session_file"]).read_text())
    if len(session["iterations"]) != 1:
        return "the fix took more than one iteration"
    return ""


def _versions(case: Case) -> tuple[list[str], list[str]]:
    return case.buggy.decode().splitlines(), case.fixed.decode().splitlines()


def _differences(before: list[str], after: list[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(None, before, after, autojunk=False)

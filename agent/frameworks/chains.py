"""Running a command of several steps so that each check runs, and none fails unseen.

A word of ours, `scripts/step.sh`, goes before each check and each program that feeds a pipe. It notes how
the step ended, and lets the script go on after a check. A build that fails still stops its script. No file
of the project is changed: npm and make are given a shell that swaps each script for our version of it.
"""

import os
import re
import shlex
import signal
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from ..domain.ids import parse_id
from ..host.process import HEAD_BYTES, TAIL_BYTES, Execution
from ..host.shell import Step, steps_of
from .base import RunPlan, Suite
from .checks import is_build, is_check, is_runner, names_check, runs_code, shell_string
from .commands import DEPTH, Script, Scripts
from .events import Recording, StepRun
from .shims import shell_source, starter
from .sparing import Place, Sparing

_ANY_STATUS, _NO_STATUS = "*", "none"
_TSC_HAS_EMITTED = "2"
_TOLD_TO_END = (128 + signal.SIGINT, 128 + signal.SIGTERM)
"""As a server is, once the tests are over."""
_COMPARERS = ("grep", "diff", "cmp")


class Chain:
    """For one run, whose files go into `folder`."""

    def __init__(self, suite: Suite, command: str, folder: Path, plan: RunPlan, sparing: Sparing) -> None:
        self._suite, self._folder, self._scripts = suite, folder, Scripts(suite.workspace)
        self._numbers: dict[Place, int] = {}
        self._needless = sparing.needless(plan.only)
        self.skips = False
        """Whether a check is left out."""
        self._steps: list[Step] = []
        self._swaps: dict[Script, str] = {}
        self._word = shlex.quote(str(folder / "step"))
        self.command, self.variables = command, dict[str, str]()
        steps = self._scripts.steps(command)
        is_read = not any(map(self._scripts.may_call_more, steps))
        self._has_one_program = is_read and sum(runs_code(words) or is_check(words) for words in steps) == 1
        self._has_check = any(map(is_check, steps))
        self._top = Script(command, ".")
        if is_read and len(steps) == 1 and not self._starter(steps[0]):
            return
        self._write("step", f"#!/bin/sh\nrun={shlex.quote(str(folder))}\n{shell_source('nested', 'step')}")
        self._build_word = sparing.build_word(folder, plan)
        for series in self._scripts.of_packages():
            self._offer(series, 0)
        self.command = self._watched(self._top, (), 0)
        self._lend_shell()

    def read(self, execution: Execution, recording: Recording) -> Execution:
        """Adds what became of the steps. Gives the execution with the output of a step that never ended."""
        expected = map(int, filter(str.isdecimal, _text(self._folder / "expected").split()))
        recording.expected_steps |= {number: self._label(number) for number in expected}
        for folder in sorted(self._folder.glob("step-*"), key=os.path.getmtime):
            number, status = int(folder.name.split("-")[1]), _text(folder / "status").strip()
            recording.started_steps.add(number)
            output = _text(folder / "output") + _text(folder / "errors") if status != "0" else ""
            if not status.isdecimal():
                execution = replace(execution, output=execution.output + output)
            elif execution.status is not None and int(status) not in _TOLD_TO_END:
                started, ended = ((folder / name).stat().st_mtime for name in ("started", "status"))
                ran = Execution(int(status), output, started, ended)
                recording.steps.append(StepRun(self._label(number), ran, (folder / "passed-over").exists()))
        return execution

    def reported(self, recording: Recording) -> dict[Place, set[str]]:
        """For each step that ended, the modules whose results came while it ran."""
        places, found = list(self._numbers), dict[Place, set[str]]()
        for folder in self._folder.glob("step-*"):
            edges = [_text(folder / name).strip() for name in ("started", "ended")]
            if all(map(str.isdecimal, edges)):
                first, last = (bisect(recording.reported, int(each), key=itemgetter(0)) for each in edges)
                modules = (parse_id(test).module for _, test in recording.reported[first:last])
                found.setdefault(places[int(folder.name.split("-")[1])], set()).update(modules)
        return found

    def _label(self, number: int) -> str:
        step = self._steps[number]
        said = " ".join([Path(step.words[0]).name, *step.words[1:]])
        place = f" (in {step.folder})" if step.folder not in (".", None) else ""
        return self._suite.sanitizer.text(said + place, 200)

    def _offer(self, series: Sequence[Script], depth: int) -> None:
        """Scripts that npm or make start in turn, up to the first that fails."""
        for place, script in enumerate(series):
            if script not in self._swaps:
                self._swaps[script] = script.text
                self._swaps[script] = self._watched(script, series[place + 1 :] if not place else (), depth)

    def _watched(self, script: Script, following: Sequence[Script], depth: int) -> str:
        text, steps = script.text, steps_of(script.text, script.folder)
        for step in reversed(steps):
            called = self._scripts.called_by(step) if depth < DEPTH else []
            program, rest = text[step.start : step.end], text[step.end :]
            if first := self._starter(step.words):
                program = f"{first} {program}"
            elif called and (at := shell_string(step.words)):
                if not _is_heeded(step, script.text, self._has_one_program):
                    start, end = step.spans[at - 1]
                    string = self._requoted(text[start:end], called[0], depth + 1)
                    rest = text[step.end : start] + string + text[end:]
            elif called and called[0].shell:
                program, rest = self._inlined(step, called[0], depth + 1, program, rest)
            else:
                self._offer(called, depth + 1)
            if self._is_build(script, step, called):
                program = f"{self._build_word} {step.start} {program}"
            if self._is_skipped(script, step, steps):
                program, self.skips = f"{self._word} skip {program}", True
            elif passable := self._passable(script, step, steps):
                program = f"{self._word} {self._number(script, step)} {shlex.quote(passable)} {program}"
            text = text[: step.start] + program + rest
        expected = [str(number) for each in (script, *following) for number in self._certain_checks(each)]
        return f"{self._word} expect {' '.join(expected)}; {text}" if expected else text

    def _starter(self, words: Sequence[str]) -> str:
        """PATH leads neither to a project's wrapper nor past its node_modules."""
        file = starter(
            self._folder, words[1] if words[0] in ("sh", "bash", "npx") and words[1:] else words[0]
        )
        return shlex.quote(str(file)) if os.path.isfile(file) else ""  # noqa: PTH113 (it never raises)

    def _requoted(self, word: str, script: Script, depth: int) -> str:
        """Our version of the string of an `sh -c`. What the outer shell fills in is still filled in by it."""
        if not re.search(r"[$`]", re.sub(r"""'[^']*'|("(?:\\.|[^"\\])*"|\\.)""", r"\1", word)):
            return shlex.quote(self._watched(script, (), depth))
        if re.fullmatch(r'"[^"\\]*"', word) and '"' not in (text := self._watched(script, (), depth)):
            return f'"{text}"'
        return word

    def _inlined(self, step: Step, script: Script, depth: int, program: str, rest: str) -> tuple[str, str]:
        """The start of a step that runs our version of a shell script, which keeps its own name as `$0`."""
        text = self._watched(script, (), depth)
        if text == script.text:
            return program, rest
        text = re.sub(r"\$(?:\{BASH_SOURCE(?:\[0\])?\}|BASH_SOURCE\b)", "$0", text)
        if "BASH_SOURCE" in text:
            return program, rest
        file = self._write(f"script-{len(list(self._folder.glob('script-*')))}", text)
        reading = shlex.join(["-c", f'eval "$(cat {shlex.quote(str(file))})"'])
        is_direct = Path(step.words[0]).name != script.shell
        return f"{script.shell} {reading} {program}" if is_direct else f"{program} {reading}", rest

    def _certain_checks(self, script: Script) -> Iterator[int]:
        steps = steps_of(script.text, script.folder)
        for step in steps if script.is_exact else ():
            is_due = step.is_certain and not self._is_skipped(script, step, steps)
            if is_due and self._passable(script, step, steps) == _ANY_STATUS:
                yield self._number(script, step)

    def _is_build(self, script: Script, step: Step, called: Sequence[Script]) -> bool:
        """One that can be known by its files: the tests are elsewhere, and nothing reads what it prints."""
        if not self._has_check or step.operator in ("|", "&") or step.is_asked:
            return False
        inner = (words for each in called for words in self._scripts.steps(each.text, each.folder))
        return is_build(step.words, script.name) and not any(map(is_check, inner))

    def _is_skipped(self, script: Script, step: Step, steps: Sequence[Step]) -> bool:
        """On other files, a check that is no plain runner may build what the chosen tests use."""
        is_sure = self._needless.get((script, step.start))
        if is_sure is None or step.operator == "|" or self._passable(script, step, steps) != _ANY_STATUS:
            return False
        return is_sure or is_runner(step.words)

    def _number(self, script: Script, step: Step) -> int:
        number = self._numbers.setdefault((script, step.start), len(self._steps))
        self._steps[number:] = self._steps[number:] or [step]
        return number

    def _passable(self, script: Script, step: Step, steps: Sequence[Step]) -> str:
        """The statuses after which the script may go on. Empty for a step that is left alone."""
        if script is self._top and len(steps) == 1:
            return ""
        judges = is_check(step.words) or (
            step is steps[-1] and names_check(script.name) and step.operator == ";" and runs_code(step.words)
        )
        if _is_heeded(step, script.text, self._has_one_program):
            return ""
        if judges:
            return _ANY_STATUS
        if "tsc" in (Path(word).name for word in step.words[:3]) and step.words[0] != "echo":
            return _TSC_HAS_EMITTED
        last = next((each for each in (step, *step.later) if each.operator != "|"), step)
        is_hidden = last is not step and last.words[0] not in _COMPARERS
        is_hidden |= step.operator in (";", "||") and step is not steps[-1] and self._has_one_program
        return _NO_STATUS if is_hidden and runs_code(step.words) else ""

    def _lend_shell(self) -> None:
        root, inherited = self._suite.workspace.root.resolve(), self._suite.environment.inherited
        if all(script.text == text for script, text in self._swaps.items()):
            return
        cases = []
        # npm puts the user's arguments after the script.
        for script in sorted(self._swaps, key=lambda each: -len(each.text)):
            key = shlex.quote(f"{os.path.normpath(root / (script.folder or '.'))}:{script.text}")
            swapped = f"{shlex.quote(self._swaps[script])}${{debugloop_script#{key}}}"
            cases.append(f'{key} | {key}" "*) debugloop_script={swapped} ;;\n')
        swap = (
            'debugloop_script="$(pwd -P):$debugloop_script"\n'
            f"case $debugloop_script in\n{''.join(cases)}*) debugloop_script= ;;\nesac\n"
        )
        shell = self._write("sh", f"#!/bin/sh\n{shell_source('shell').replace('# swap', swap)}")
        if not self._scripts.chooses_npm_shell and "npm_config_script_shell" not in inherited:
            self.variables |= {f"{manager}_config_script_shell": str(shell) for manager in ("npm", "pnpm")}
        # A Makefile's own SHELL overrules this one. That is bash as a rule, which reads BASH_ENV.
        if not re.search(r"[\s$#]", str(shell)) and "MAKEFILES" not in inherited:
            self.variables["MAKEFILES"] = str(self._write("shell.mk", f"SHELL := {shell}\n"))
        if "BASH_ENV" not in inherited:
            hook = self._write("bash-env", shell_source("bash-env").replace("# swap", swap))
            self.variables["BASH_ENV"] = str(hook)

    def _write(self, name: str, text: str) -> Path:
        (file := self._folder / name).write_text(text, errors="replace")
        file.chmod(0o755)
        return file


def _is_heeded(step: Step, script: str, is_all: bool) -> bool:
    """Whether the script deals with the step's status itself, as one does that expects it to fail.

    If the step `is_all` that the command runs, a mere `|| true` would leave nothing to go by.
    """
    if step.is_asked or "PIPESTATUS" in script:
        return True
    for each, following in zip((step, *step.later), (*step.later, None), strict=True):
        word = following.words[0] if following else ""
        if each.operator == "||":
            return word != "exit" and not (is_all and word in ("true", ":", "echo"))
        if each.operator == "&" or (each.operator == "&&" and word in ("exit", "false", "return")):
            return True
        if each.operator == ";":
            return bool(re.match(r"[^;\n]*[;\n]\s*[^;\n]*\$\?", script[each.end :]))
    return False


def _text(file: Path) -> str:
    """Of a long one, whole lines of the end."""
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        if opened.seek(max(0, file.stat().st_size - HEAD_BYTES - TAIL_BYTES)):
            opened.readline()
        return opened.read().decode(errors="replace")

"""Before the loop: one try at tests that fail as a bug report says, or at those that are still lacking."""

import re
from typing import Literal, cast

from ..domain.change import ChangeSet
from ..domain.ids import parse_id, spread
from ..domain.markdown import backticks
from ..domain.results import WHOLE_COMMAND, Failure, SuiteRun, linter_of
from ..domain.text import clip, counted, headline, listed
from ..edits.change import NoChange
from ..edits.new_test import new_test
from ..evidence.codebase import Codebase
from ..evidence.reported import reported
from ..frameworks.identity import new_ids
from ..frameworks.registry import framework_of
from ..frameworks.verdict import compare
from ..host.files import write_atomically
from ..host.phrases import say
from ..host.refusal import EditRefusedError
from ..llm.client import Reply
from ..llm.structured import BadReplyError
from ..session.run import GivenStart, Handover, Refusal, Task
from ..session.schema import Recommendations
from ..session.session import Session
from . import prompt, style
from .journal import Journal
from .replies import Validity
from .toolkit import Toolkit
from .trees import error_line

TRIES_FOR_THE_REST = 2
FAILURES_SHOWN = 6
QUESTIONS = [
    "Ask the reporter for the exact input or command, what came out, and what they expected.",
    "Ask for their version and settings: this code may not have the bug.",
]
_UNKNOWN_NAME = re.compile(
    r"""name\ '(\w+)'\ is\ not\ defined | has\ no\ attribute\ '(\w+)' | cannot\ import\ name\ '(\w+)'
      | No\ module\ named\ '(?:\w+\.)*(\w+)' | fixture\ '(\w+)'\ not\ found
      | unexpected\ keyword\ argument\ '(\w+)' | (\w+)\)?\ is\ not\ (?:defined|a\ function|a\ constructor)""",
    re.VERBOSE,
)


def write_test(session: Session, tools: Toolkit) -> None:
    task, reproduction, journal = session.loop.task, session.loop.reproduction, Journal(session)
    before = tools.earlier_run(reproduction.start if reproduction.patch else reproduction.before)
    if reproduction.patch and not before:
        reproduction.tries_left = 0  # The files have changed: `reproduce` finds out if the tests still fit.
        return
    tools.workspace.adopt(tools.folder.patch(reproduction.patch))
    if not before:
        journal.record(tools.runner.announcement, "milestone")
        write_atomically(tools.folder.bug, task.bug.encode())
        reproduction.before = _stored(tools, before := tools.runner.baseline())
        journal.record(f"Before any new test: {before.summary()}", "milestone")
        return  # So that the run is saved before the first call.
    reply = _ask(session, tools, before)
    reproduction.tries_left -= 1
    try:
        if reply.cut_off:
            raise EditRefusedError("reply_cut_off")
        change = new_test(tools.workspace, reply.text, before.results, tools.toolchain)
        if isinstance(change, NoChange):
            _give_up(session, tools.bounded(change.reason))
        else:
            _try(session, tools, before, style.fitted_test(session, tools, change))
    except EditRefusedError as refusal:
        reason = tools.bounded(str(refusal), 2500)
        reproduction.refusals.append(
            Refusal(reply=tools.bounded(reply.text, 3000), reason=reason, rule=refusal.rule)
        )
        tools.workspace.adopt(tools.folder.patch(reproduction.patch))
        journal.note(f"Test not accepted: {headline(reason, 200)}")
        if not reproduction.tries_left:
            _give_up(session, "")


def _ask(session: Session, tools: Toolkit, before: SuiteRun) -> Reply:
    task, reproduction = session.loop.task, session.loop.reproduction
    files = {result.file for result in before.results.values() if result.file}

    def call(tokens: int) -> Reply:
        found = reported(Codebase(tools.workspace), task.bug, files, 3 * tokens)
        messages = tools.prompts.messages(
            "write_test",
            "write_test_system",
            report=clip(task.bug, 4 * tokens),
            hints=task.hints[-10:],
            command=before.command,
            sources=[each._replace(text=tools.masker.mask(each.text)) for each in found.sources],
            pattern=found.pattern and found.pattern._replace(text=tools.masker.mask(found.pattern.text)),
            test_files=found.test_files,
            refusals=reproduction.refusals[-3:],
            written=clip(reproduction.diff, 3 * tokens),
            untested=reproduction.untested,
            conventions=prompt.conventions(session, tools, found.test_files[:1], tokens),
            fence=backticks,
        )
        temperature = 0.8 if reproduction.refusals else 0.0
        return tools.client.text("write_test", messages, temperature=temperature, max_tokens=500)

    return prompt.fitted(tools, 1 + 0.5 * min(len(reproduction.refusals), 2), call)


def _try(session: Session, tools: Toolkit, before: SuiteRun, change: ChangeSet) -> None:
    """Accept the test, or raise an EditRefusedError that says why it is no reproduction."""
    task, reproduction, journal = session.loop.task, session.loop.reproduction, Journal(session)
    tools.workspace.adopt(patch := tools.workspace.with_adopted(change.patch))
    after = tools.runner.run()
    known = {*before.results, *new_ids(before, after).values()}
    tests = [test for test in after.results if test not in known]
    if not framework_of(after).itemizes and before.passed(WHOLE_COMMAND):
        tests = [WHOLE_COMMAND]
    failures = {test: failure for test in spread(tests) if (failure := after.failure_of(test))}
    for test, failure in failures.items():
        _check_failure(test, failure, change.file, task.bug)
    _check_others(tools, before, after, tests)
    if not failures:
        if passing := list(filter(after.passed, tests)):
            raise EditRefusedError(
                "test_passes", tests=listed(sorted({parse_id(test).function for test in passing}))
            )
        raise EditRefusedError("test_not_run", path=change.file)
    for _ in range(max(1, tools.settings.reruns)):
        again = tools.runner.run(list(failures))
        for test, failure in failures.items():
            if not (repeated := again.failure_of(test)) or repeated.type != failure.type:
                raise EditRefusedError("test_varies", failure=_account(test, failure))
    diff = tools.readable(patch)
    validity = _judge(tools, task, diff, failures)
    if not validity.valid:
        shown = "\n".join(_account(*each) for each in list(failures.items())[:2])
        raise EditRefusedError("test_invalid", reason=clip(validity.reason, 500), failure=shown)
    if not reproduction.patch:
        reproduction.failure = error_line(*next(iter(failures.items())))
        # Without a report, one more failure would not show.
        reproduction.tries_left = TRIES_FOR_THE_REST * (tests != [WHOLE_COMMAND])
    reproduction.patch, reproduction.diff = tools.folder.put_patch(patch), diff
    reproduction.tests += [test for test in tests if not linter_of(test)] or tests
    reproduction.failing += failures
    reproduction.untested = [tools.bounded(each, 200) for each in validity.untested[:5] if each.strip()]
    reproduction.start = _stored(tools, after)
    write_atomically(tools.folder.test_patch, patch)
    _summarize(session, tools, validity, tools.runner.command_for(reproduction.failing))
    for each in list(failures.items())[:FAILURES_SHOWN]:
        journal.record(f"Wrote a test that fails: {error_line(*each)}", "milestone")
    journal.warn("written_test")


def _check_failure(test: str, failure: Failure, file: str, report: str) -> None:
    """A mistake of the test's own needs no second opinion."""
    if failure.kind == "collection":
        raise EditRefusedError("test_not_collected", failure=_account(test, failure))
    if failure.is_snapshot:  # No patch could write it, and a target's is never rewritten.
        raise EditRefusedError("test_needs_snapshot", test=test)
    frames = [frame for frame in failure.frames if frame.in_project]
    unknown = _UNKNOWN_NAME.search(failure.message)
    if unknown and (not frames or frames[-1].file == file):
        name = next(filter(None, unknown.groups()))
        if not re.search(rf"\b{name}\b", report):
            raise EditRefusedError("test_own_mistake", name=name, failure=_account(test, failure))


def _check_others(tools: Toolkit, before: SuiteRun, after: SuiteRun, written: list[str]) -> None:
    """They must go as they did, whether they passed or failed. One that merely varies gets a second run."""

    def disturbed(run: SuiteRun) -> set[str]:
        mended = filter(run.passed, before.having("failed"))
        verdict = compare(before, run, before.having("failed"))
        return {*verdict.regressed, *mended, *(set(run.having("failed")) & set(before.having("skipped")))}

    if (found := disturbed(after) - set(written)) and (found := found & disturbed(tools.runner.run())):
        cause = after.cause_of(test := min(found))
        raise EditRefusedError(
            "test_disturbs", tests=listed(sorted(found)), failure=_account(test, cause) if cause else ""
        )


def _judge(tools: Toolkit, task: Task, diff: str, failures: dict[str, Failure]) -> Validity:
    def call(tokens: int) -> Validity:
        messages = tools.prompts.messages(
            "check_test",
            "write_test_system",
            report=clip(task.bug, 4 * tokens),
            diff=clip(diff, 3 * tokens),
            failures=[_account(*each) for each in list(failures.items())[:FAILURES_SHOWN]],
        )
        return tools.client.structured("check_test", messages, Validity)

    try:
        return prompt.fitted(tools, 1, call)
    except BadReplyError:
        return Validity(valid=False, reason=say("test_not_judged"))


def _account(test: str, failure: Failure) -> str:
    places = [f"{frame.file}:{frame.line} {frame.function}" for frame in failure.frames if frame.in_project]
    return "\n".join([test, *places[:1], *places[1:][-3:], f"{failure.type}: {clip(failure.message, 900)}"])


def _stored(tools: Toolkit, suite: SuiteRun) -> GivenStart:
    return GivenStart(report=tools.folder.put_report(suite), base=tools.workspace.base)


def _summarize(session: Session, tools: Toolkit, validity: Validity, command: str) -> None:
    summary, impact = session.bug_summary, validity.impact.strip().capitalize()
    # A report with no title of its own has its first sentence there, cut short.
    if validity.title.strip() and summary.title.endswith(("...", "…", ".", ":")):
        summary.title = headline(tools.bounded(validity.title))
    if impact in ("Critical", "High", "Medium", "Low"):
        summary.impact = cast(Literal["Critical", "High", "Medium", "Low"], impact)
    summary.reproduction_steps = [tools.bounded(step, 500) for step in [*validity.steps[:10], command]]


def _give_up(session: Session, models_words: str) -> None:
    """Tests that were accepted earlier stay, and the run goes on with them."""
    reproduction = session.loop.reproduction
    if reproduction.patch:
        reproduction.tries_left = 0
        return
    tries = counted(len(reproduction.refusals), "attempt")
    reason = (
        "The model found no test that shows the bug" if models_words else f"No test showed the bug in {tries}"
    )
    questions = [*filter(None, [models_words]), *QUESTIONS]
    session.phases.reproduce.summary = reason
    session.bug_summary.frequency = "Not reproduced"
    session.recommendations = Recommendations(immediate=questions, short_term=[], long_term=[], monitoring=[])
    Journal(session).finish("not_reproduced", f"{reason}. Nothing was changed.")
    session.loop.handover = Handover(
        reason=reason,
        failing=[],
        tried=[f"{at}. {headline(each.reason, 200)}" for at, each in enumerate(reproduction.refusals, 1)],
        ruled_out=[],
        look_next=questions,
        timeline_length=len(session.timeline),
    )

"""The error in a <failure> element. Each runner puts its type and message somewhere else."""

import re
from xml.etree.ElementTree import Element

from .results import MESSAGE_LIMIT, Failure
from .stacks import MAX_TRACE, StackReader

_NAMED = re.compile(
    r"((?:[\w$]{1,80}\.){0,12}(?:[A-Z][\w$]{0,80})?(?:Error|Exception|Failure|Warning)|Failed)"
    r"(?: \[\w{1,60}\])?(?::\s*|$)"
)
_PYTEST_NAMED = re.compile(r"((?:[\w<>]{1,80}\.){0,12}\w{1,80})(?:: ?|$)")
_PYTEST_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)
_PYTEST_LINE = re.compile(r"\nE {3}(\w[\w.]{0,200}(?:: .*)?)(?!.)")
_STACK_START = re.compile(r"\n\s{1,40}(?:at |\u276f )|\nstack backtrace:|\nnote: |\n\ngoroutine ")
_RUST_PANIC = re.compile(r"panicked at [^\n]{1,500}:\n")
_GO_SAID = re.compile(r"^(?:(panic): |[ \t]{0,40}\S{1,300}\.go:\d+:(?:\d+:)? )(.*)", re.MULTILINE)
_NOT_LOADED = ("collection failure", "Test suite failed to run", "[build failed]", "[setup failed]")


def failure_in(element: Element, case: Element, stacks: StackReader, from_pytest: bool) -> Failure:
    """Neither masked nor, beyond the message, cut to size."""
    text = (element.findtext("stackTrace") or element.text or "").strip() or case.findtext("system-err") or ""
    if len(text) > MAX_TRACE:
        text = f"{text[: MAX_TRACE // 2 - 3]}\n...\n{text[-MAX_TRACE // 2 + 3 :]}"
    said = element.get("message", "")[:MAX_TRACE]
    if "\r" in text or "\r" in said:
        text, said = text.replace("\r\n", "\n"), said.replace("\r\n", "\n")
    owner = case.get("classname", "")
    if from_pytest:
        error, message = _pytest_error(said, text)
        not_loaded = said == "collection failure"
    else:
        error, message = _error(element.get("type", ""), said, text)
        not_loaded = any(sign in place for sign in _NOT_LOADED for place in (said, owner, text[-300:]))
    return Failure(
        kind="collection" if not_loaded else "error",
        type=error[:200],
        message=message[:MESSAGE_LIMIT].strip(),
        frames=stacks.frames(text, owner),
        text=text,
    )


def _pytest_error(said: str, text: str) -> tuple[str, str]:
    if phase := _PYTEST_PHASE.match(said):
        said = phase[1]
    elif said == "collection failure":
        said = ["", *_PYTEST_LINE.findall("\n" + text)][-1] or text.rpartition("\n")[2]
    if named := _PYTEST_NAMED.match(said):
        return named[1].rpartition(".")[2], said[named.end() :]
    return ("AssertionError" if said.startswith("assert") else "Error"), said


def _error(declared: str, said: str, text: str) -> tuple[str, str]:
    if panic := _RUST_PANIC.search(text):
        message = _before_stack(text[panic.end() :])
        return ("assertion" if message.startswith("assertion") else "panic"), message
    if ".go:" in text and (found := _GO_SAID.findall(text)):
        panicked, message = next((line for line in found if line[0]), found[0])
        return panicked or "Failed", message.partition(" [recovered")[0]
    # Node's runner wraps what was thrown; Jest prints a heading above it.
    thrown = text.partition("\n  cause: ")[2] or text.removeprefix("\u25cf Test suite failed to run").lstrip()
    if named := _NAMED.match(thrown):
        return named[1], _before_stack(thrown[named.end() :]) or said
    if named := _NAMED.match(said):
        return named[1], said[named.end() :]
    return (declared if declared and " " not in declared else "Failed"), said or _before_stack(thrown)


def _before_stack(text: str) -> str:
    return _STACK_START.split(text[: 2 * MESSAGE_LIMIT], maxsplit=1)[0]

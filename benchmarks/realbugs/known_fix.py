"""Scripted replies that give the maintainers' fix. They measure the harness, never a fix rate."""

from collections.abc import Callable
from difflib import SequenceMatcher
from typing import Any

from scripted import analysis, conclusion, purpose_of, text_of

from .catalog import Case, buggy_tree


def fix_reply(case: Case, among: list[Case]) -> str:
    """The fix of `case` as SEARCH/REPLACE blocks for the tree that holds the bugs `among`.

    That of a hard case is one planned change.
    """
    files = dict.fromkeys(hunk["file"] for hunk in case["hunks"])
    opening = "PLAN: mend" if "files" in case else "Mend"
    edits = "".join(f"{file}\n{_edits(case, among, file)}" for file in files)
    return f"{opening} {case['hunks'][0]['function']}.\n\n{edits}"


def _edits(case: Case, among: list[Case], file: str) -> str:
    before = buggy_tree(among)[file].decode().splitlines()
    others = [other for other in among if other["id"] != case["id"]]
    after = buggy_tree(others or [case | {"hunks": []}])[file].decode().splitlines()
    whole = "\n" + "\n".join(before) + "\n"
    for context in range(1, 40):
        blocks = [
            ("\n".join(before[group[0][1] : group[-1][2]]), "\n".join(after[group[0][3] : group[-1][4]]))
            for group in SequenceMatcher(None, before, after, autojunk=False).get_grouped_opcodes(context)
        ]
        if all(old.strip() and whole.count(f"\n{old}\n") == 1 for old, _ in blocks):
            break
    return "".join(f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n" for old, new in blocks)


def answerer(cases: list[Case], *, ahead: bool = False) -> Callable[[dict[str, Any]], str]:
    """Answers for a ScriptedServer. In a mix, the first failing test that a request names picks the fix."""
    replies = {case["id"]: fix_reply(case, cases) for case in cases}

    def first_mention(case: Case, text: str) -> tuple[int, int]:
        names = {name for test in case["failing_tests"] for name in (test, test.partition("[")[0])}
        return min(((text.find(name), -len(name)) for name in names if name in text), default=(len(text), 0))

    def answer(request: dict[str, Any]) -> str:
        case = min(cases, key=lambda case: first_mention(case, text_of(request)))
        if purpose_of(request) == "change":
            return replies[case["id"]]
        if purpose_of(request) == "conclude":
            return conclusion()
        return analysis(case["description"]) + f"\n{replies[case['id']]}\n{conclusion()}" * ahead

    return answer

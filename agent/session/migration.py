"""Bringing a stored session of an earlier format version up to date. Its file changes when it is saved."""

from typing import Any

from ..errors import OutOfTimeError

PARTS_OF_VERSION_2 = {
    "task": "requested since reportedChange reportedError hints",
    "setup": "settings flags model prompts promptsHash adaptations",
    "baseline": "command interpreter base previousChange generatedDescription unstable needsOrder",
    "trees": "start kept foothold best deadEnds failures",
    "located": "evidence evidencePatch findings",
    "progress": "earlierIterations limit consultsAllowed breadth hypothesis draft attempts beforePair "
    "consult escalation",
}


def migrated(document: Any) -> Any:
    """Anything that is not a session of an earlier version is left for validation to judge."""
    for version, step in enumerate((_split, _with_kinds, _with_decide, *[_as_it_is] * 3), start=1):
        match document:
            case {"metadata": {"formatVersion": stored} as metadata} if stored == version:
                run = {"run": step(document["run"])} if isinstance(document.get("run"), dict) else {}
                document = document | run | {"metadata": metadata | {"formatVersion": version + 1}}
    return document


def _split(flat: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one flat run, in which `targets` repeated those of the kept tree."""
    run = {key: value for key, value in flat.items() if key != "targets"}
    match run.get("draft"):
        case {"newLines": list(lines), "change": dict(change)}:
            run["draft"] = run["draft"] | {"newLines": {change["file"]: lines} if "file" in change else {}}
    for part, keys in PARTS_OF_VERSION_2.items():
        run[part] = {key: run.pop(key) for key in keys.split() if key in run}
    return run


def _with_kinds(run: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had sentences for its warnings, its hand-over and the cap that stopped it."""
    run = dict(run)
    if isinstance(warnings := run.get("warnings"), list):
        run["warnings"] = [
            {"kind": "earlier_of_patch" if str(each).startswith("The patch ") else "earlier", "subject": each}
            for each in warnings
        ]
    if isinstance(run.get("progress"), dict):
        progress = run["progress"] = dict(run["progress"])
        said, file = progress.pop("escalation", ""), progress.pop("outdatedTest", "")
        if said:
            progress["escalation"] = {"kind": "earlier", "said": said, "file": file}
    match run:
        case {"reason": str(reason), "setup": {"settings": {"max_time": int() | float() as cap}}}:
            if "--max-time" in reason:
                run["resumeFlags"] = list(OutOfTimeError(cap).flags)
    return run


def _with_decide(run: dict[str, Any]) -> dict[str, Any]:
    """Version 3 had no `decide` node, other names for three things, and fixes in two steps."""
    run = dict(run)
    if isinstance(run.get("trees"), dict):
        run["trees"] = _renamed(run["trees"], foothold="lastGain")
    match run:
        case {"progress": {"draft": dict(draft), "attempts": list(attempts)}}:
            progress = run["progress"] = _renamed(run["progress"], mending="repair")
            progress["attempts"] = [
                _renamed(each, wonFoothold="gainedTargets", firstOfTwo="") if isinstance(each, dict) else each
                for each in attempts
            ]
            if before := progress.pop("beforePair", None):  # The first step stays for one more try.
                progress.setdefault("repair", {"before": before, "stepsLeft": 1})
            draft = progress["draft"] = _renamed(draft, firstOfTwo="")
            if passed := draft.pop("passed", None):
                draft["trial"] = {"tree": passed, "result": "passed"}
            if run.get("node") in ("update_hypothesis", "gather") and isinstance(
                draft.get("diagnosis"), dict
            ):
                draft["lookups"] = draft["diagnosis"].get("requests", [])
    return run


def _as_it_is(run: dict[str, Any]) -> dict[str, Any]:
    """Versions 4 to 6 only lack parts that have a default."""
    return run


def _renamed(section: dict[str, Any], **names: str) -> dict[str, Any]:
    """A key whose new name is empty is dropped."""
    return {name: value for key, value in section.items() if (name := names.get(key, key))}

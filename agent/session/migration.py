"""Bringing a stored session of an earlier format version up to date. Its file changes when it is saved."""

from typing import Any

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
    """Anything that is not a session of version 1 is left for validation to judge."""
    match document:
        case {"metadata": {"formatVersion": 1} as metadata}:
            run = {"run": _split(document["run"])} if isinstance(document.get("run"), dict) else {}
            return document | run | {"metadata": metadata | {"formatVersion": 2}}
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

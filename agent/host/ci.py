"""What a CI system's variables say about the build that we run in."""

import json
import os
from contextlib import suppress
from pathlib import Path

_SYSTEMS = ("CI", "GITHUB_ACTIONS", "GITHUB_EVENT_NAME", "GITLAB_CI")
_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN")


def is_ci() -> bool:
    return any(os.getenv(name, "").lower() not in ("", "0", "false") for name in _SYSTEMS)


def has_forge_token() -> bool:
    return bool(_first(*_TOKENS))


def pushed_branch() -> str:
    """The branch that is being built, which a detached checkout does not tell."""
    return _first("GITHUB_REF_NAME", "CI_COMMIT_BRANCH")


def request_branch() -> str:
    """On a pull request's build, that request's own branch."""
    return _first("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME")


def may_be_trial_merge(commit: str) -> bool:
    """Whether the forge may have made this commit, to try a request against its target."""
    is_built = _first("GITHUB_SHA", "CI_COMMIT_SHA") in ("", commit)
    return bool(request_branch()) and is_built and os.getenv("CI_MERGE_REQUEST_EVENT_TYPE") != "detached"


def is_request_from_fork() -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        source = event["pull_request"]["head"]["repo"]["full_name"]
        return bool(source != os.environ["GITHUB_REPOSITORY"])
    return os.getenv("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") not in (
        None,
        os.getenv("CI_MERGE_REQUEST_PROJECT_ID"),
    )


def _first(*variables: str) -> str:
    return next(filter(None, map(os.getenv, variables)), "")

"""The change that the user made before the tests failed, as evidence."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ..domain.lines import split_lines
from ..domain.text import headline
from ..errors import UsageError
from ..host.git import GitError, git, names
from ..host.phrases import say

FILE_LIMIT = 2_000
LINE_LIMIT = 2_000
TEXT_LIMIT = 200_000
DIFF_LIMIT = 2_000_000
SUBJECTS = 12
DIFF = (
    *("-c", "core.bigFileThreshold=2m", "diff", "--relative", "--no-renames", "--no-color", "--no-ext-diff"),
    *("--no-textconv", "--ignore-submodules", "--src-prefix=a/", "--dst-prefix=b/"),
)


def previous_change(
    project: Path, since: str, may_show: Callable[[str], bool], untracked: Iterable[tuple[str, str]]
) -> str:
    """The diff from `since`, else from HEAD, to the working tree, then the `untracked` (path, text) pairs.

    A file whose diff is binary or would pass a limit is left out whole.
    """
    try:
        # Two steps, because a suffix would become part of a revision such as ":/message".
        found = git(project, "rev-parse", "--verify", "--end-of-options", since or "HEAD").decode().strip()
        commit = git(project, "rev-parse", "--verify", f"{found}^{{commit}}").decode().strip()
    except (GitError, ValueError) as error:
        if since:
            raise UsageError(f"--since: {headline(since)!r} is not a commit in {project}") from error
        return ""
    parts = diff_between(project, may_show, commit)
    for _, (path, content) in zip(range(FILE_LIMIT), untracked, strict=False):
        if 0 < len(lines := split_lines(content)) <= LINE_LIMIT and "\0" not in content:
            header = (
                f"diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n"
            )
            parts.append(header + "".join(f"+{line}\n" for line in lines))
    # What the commits were for is told by their subjects alone.
    log = (
        git(
            project,
            "log",
            f"-{SUBJECTS}",
            "--no-show-signature",
            "--format=%h %s",
            f"{commit}..HEAD",
            "--",
            ".",
        )
        if since
        else b""
    )
    kept = say("commits_since", subjects=log.decode(errors="replace").strip()) if log else ""
    for part in parts:
        if len(kept) + len(part) <= DIFF_LIMIT:
            kept += part
    return kept


def diff_between(project: Path, may_show: Callable[[str], bool], *commits: str) -> list[str]:
    """For each file, its diff between two commits, or from one to the working tree."""
    counts = (entry.split("\t", 2) for entry in names(git(project, *DIFF, "--numstat", "-z", *commits, "--")))
    paths = [
        path
        for added, removed, path in counts
        if added.isdigit() and 0 < int(added) + int(removed) <= LINE_LIMIT and may_show(path)
    ]
    tracked = git(project, *DIFF, "--unified=3", *commits, "--", *paths[:FILE_LIMIT]) if paths else b""
    text = "\n" + tracked.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n")
    return [f"diff --git {part}\n" for part in text.split("\ndiff --git ")[1:]]

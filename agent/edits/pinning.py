"""Ways of going back to a package's old version, other than editing a file that is read-only."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from ..domain.file_names import ecosystem_of, is_lock_file, vendor_folder
from ..domain.lines import join_lines
from ..frameworks.manifests import order_of, versions_in
from ..python_env.interpreter import find_interpreter
from ..workspace.copy import Workspace
from ..workspace.vendored import vendored_among
from .patch import Patch, RuleMatch

_LISTS_OF_VENDORED = ("modules.txt", "vendor.txt", "*/.cargo-checksum.json")
"""A folder that has one is filled by a tool."""


def lowered_versions(patch: Patch) -> Iterator[RuleMatch]:
    """A lock file may still be made anew, and may follow its manifests down."""
    for step in (step for step in patch.steps if ecosystem_of(step.path)):
        before = versions_in(step.path, patch.workspace.start_of(step.path) or b"")
        after = versions_in(step.path, join_lines(step.after).encode())
        for name in sorted(before.keys() & after.keys()):
            lost = max(map(order_of, before[name] - after[name]), default=())
            now = max(map(order_of, after[name] - before[name] or after[name]))
            if now < lost and not (is_lock_file(step.path) and _is_asked_for(patch, step.path, name, now)):
                yield step.first_change._replace(code=name)


def _is_asked_for(patch: Patch, lock: str, name: str, version: tuple[int, ...]) -> bool:
    """Whether a manifest pins that very version, or is one that the user allows and the patch has changed."""
    workspace, changed = patch.workspace, {edit.path for edit in patch.edits}
    for file in workspace.files():
        if ecosystem_of(file) == ecosystem_of(lock) and not (is_lock_file(file) or vendor_folder(file)):
            asked = versions_in(file, workspace.start_of(file) or b"").get(name, ())
            # To Cargo, a bare version is a range.
            pins = [each for each in asked if each[0].isdigit() and ecosystem_of(file) != "rust"]
            if version in map(order_of, pins) or (file in changed and workspace.is_allowed(file)):
                return True
    return False


def vendored_copies(patch: Patch) -> Iterator[RuleMatch]:
    """A new vendored file, or an edit of one that a tool has put there."""
    workspace = patch.workspace
    vendored = vendored_among(workspace.original, [step.path for step in patch.steps])
    for step in (step for step in patch.steps if step.path in vendored):
        folder = vendor_folder(step.path)
        is_tools = folder and any(any((workspace.original / folder).glob(at)) for at in _LISTS_OF_VENDORED)
        if is_tools or not workspace.is_visible(step.path):
            yield step.first_change


def installed_namesake(workspace: Workspace, path: str) -> str | None:
    """The installed Python package in whose place a new file could be imported."""
    names = (
        list(_new_modules(workspace, path)) if path.endswith(".py") and not workspace.is_test(path) else []
    )
    python = find_interpreter(workspace.original, workspace.settings) if names else None
    for site in python.site_folders if python else ():
        for name in names:
            if (site / name / "__init__.py").is_file() or (site / f"{name}.py").is_file():
                return name
    return None


def _new_modules(workspace: Workspace, path: str) -> Iterator[str]:
    """What an import of a new file may begin with: outside a package, its name or a new folder's."""
    file, known = PurePosixPath(path), workspace.files()
    for each in (*reversed(file.parents[:-1]), file.with_suffix("")):
        if workspace.is_visible(f"{each}/__init__.py"):
            return
        if not any(other.startswith(f"{each}/") for other in known):
            yield each.name

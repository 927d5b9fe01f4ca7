"""Build caches of our own, which outlive a session, and the downloads that they take from the user's."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ..host.locks import has_writer
from ..host.temp import remove_tree
from .base import Suite

UNUSED_SECONDS = 14 * 24 * 3600


def builds_folder() -> Path:
    return user_cache_path("debugloop") / "builds"


def shared_cache(suite: Suite, tool: str) -> Path:
    """For what the tool itself keeps right when several of it run at once."""
    folder = builds_folder()
    if suite.sandbox.mechanism.confines:
        # What sandboxed code writes must reach neither another project nor a run outside the sandbox.
        folder = _of_project(folder, f"sandbox-{_project_key(suite)}")
    with suppress(OSError):
        if not suite.settings.wrapper:  # A wrapper sees the workspace only.
            (folder / tool).mkdir(parents=True, exist_ok=True)
            if os.access(folder / tool, os.W_OK):
                suite.sandbox.allow_writing((folder / tool).resolve())
                return (folder / tool).resolve()
    (suite.workspace.scratch / tool).mkdir(exist_ok=True)
    return suite.workspace.scratch / tool


def leased_folder(suite: Suite, cache: Path) -> Path:
    """A folder that earlier sessions of this project used, and that is ours until the workspace closes."""
    ours = suite.workspace.folder.path
    with FileLock(cache / "leases.lock"):
        for lease in cache.glob("*.lease"):
            if time.time() - lease.lstat().st_mtime > UNUSED_SECONDS and not has_writer(lease, "lock"):
                remove_tree(lease.with_suffix(""))
                lease.unlink()
        leases = (cache / f"{_project_key(suite)}-{number}.lease" for number in count())
        lease = next(each for each in leases if each.resolve() == ours or not has_writer(each, "lock"))
        lease.unlink(missing_ok=True)
        lease.symlink_to(ours)
    lease.with_suffix("").mkdir(exist_ok=True)
    return lease.with_suffix("")


def share_files(
    theirs: Path, ours: Path, *, link: Callable[[str], bool], copy: Callable[[str], bool]
) -> None:
    """Offer the user's downloads. Only files that the tool never rewrites may be linked."""
    for file in ours.rglob("*"):
        if not file.exists():
            file.unlink(missing_ok=True)  # Or the tool would download it again, through the link.
    for folder, _, names in os.walk(theirs):
        for name in names:
            source, target = Path(folder, name), ours / Path(folder).relative_to(theirs) / name
            with suppress(OSError):
                if not Path(os.path.realpath(target.parent)).is_relative_to(ours):
                    continue  # A test has put a link there.
                if link(str(source)):
                    if not target.exists():
                        target.parent.mkdir(parents=True, exist_ok=True)
                        target.symlink_to(source)
                elif copy(str(source)) and (
                    not target.exists() or target.stat().st_mtime < source.stat().st_mtime
                ):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    draft = target.with_name(f"{name}.{os.urandom(4).hex()}")
                    shutil.copy2(source, draft)
                    draft.replace(target)


def _of_project(builds: Path, name: str) -> Path:
    """Those of projects that were not tested for long are removed."""
    with suppress(OSError):
        (builds / name).mkdir(parents=True, exist_ok=True)
        (builds / name).touch()
        for other in builds.glob("sandbox-*"):
            if time.time() - other.stat().st_mtime > UNUSED_SECONDS:
                remove_tree(other)
    return builds / name


def _project_key(suite: Suite) -> str:
    return hashlib.sha256(bytes(suite.workspace.original)).hexdigest()[:16]

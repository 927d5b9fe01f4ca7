"""A private .git for the copy, so that tests which call git see the history and cannot alter it."""

import os
import shutil
from pathlib import Path

_OWN = ("HEAD", "index", "sharedindex.*", "info/sparse-checkout")
_SHARED = ("config", "packed-refs", "shallow", "info/exclude", "info/attributes", "refs", "reftable")
_OVERRIDES = f"""
[core]
\tbare = false
\tworktree = ..
\tfsmonitor = false
\thooksPath = {os.devnull}
[gc]
\tauto = 0
"""


def mirror_repository(source: Path, target: Path) -> None:
    """Copy the refs, index and settings of the git folder `source`. Its objects are borrowed, not copied."""
    pointer = source / "commondir"
    common = (source / os.fsdecode(pointer.read_bytes()).strip()).resolve() if pointer.exists() else source
    for name in ("objects/info", "refs", "info"):
        (target / name).mkdir(parents=True)
    for folder, patterns in ((common, _SHARED), (source, _OWN)):
        for path in (path for pattern in patterns for path in folder.glob(pattern)):
            copy = target / path.relative_to(folder)
            if path.is_dir():
                shutil.copytree(path, copy, ignore=shutil.ignore_patterns("*.lock"), dirs_exist_ok=True)
            else:
                shutil.copyfile(path, copy)
    (target / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    with (target / "config").open("a") as config:
        config.write(_OVERRIDES)

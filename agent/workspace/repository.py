"""A private .git for a copy, which reads the objects of the user's and holds none of its logins."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

_OWN = ("HEAD", "config.worktree", "index", "sharedindex.*", "info/sparse-checkout")
_SHARED = ("config", "packed-refs", "shallow", "info/exclude", "info/attributes", "refs", "reftable")
# CI systems leave the forge's token in these sections, in a file that they include, or in the remote's URL.
_LOGINS = re.compile(
    rb"^[ \t]*\[(?:http|credential|include).*(?:\n(?![ \t]*\[).*)*|(?:(?<=https://)|(?<=http://))[^/\s]*@",
    re.MULTILINE | re.IGNORECASE,
)
_OVERRIDES = f"""
[core]
\tbare = false
\tworktree = ..
\tfsmonitor = false
\thooksPath = {os.devnull}
[gc]
\tauto = 0
"""


def mirror_repository(source: Path, target: Path) -> list[Path]:
    """Copy the refs, index and settings of the git folder `source`. Gives the objects that it borrows."""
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
    objects = [common / "objects"]
    with suppress(OSError):
        lines = os.fsdecode((objects[0] / "info/alternates").read_bytes()).splitlines()
        objects += [(objects[0] / line).resolve() for line in lines if line and not line.startswith("#")]
    (target / "objects/info/alternates").write_bytes(b"".join(bytes(each) + b"\n" for each in objects))
    for name in ("config", "config.worktree"):  # The second wins, where the first turns it on.
        text = (target / name).read_bytes() if (target / name).exists() else b""
        (target / name).write_bytes(_LOGINS.sub(b"", text) + _OVERRIDES.encode())
    return objects

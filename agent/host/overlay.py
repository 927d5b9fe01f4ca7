"""Letting a command read a folder of the user's through our copy, which alone takes what it writes."""

import fcntl
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

_FICLONE = 0x40049409
# Mount options cannot hold every path, so each overlay is a folder of links with plain names.
_MOUNT = """
for each in "$1"/*; do
  (cd "$each" && mount -t overlay overlay -o "lowerdir=lower,upperdir=upper,workdir=work$2" upper) || exit 126
done
shift 2
exec "$@"
"""


def overlay_prefix(folders: Mapping[Path, Path], scratch: Path) -> list[str]:
    """What goes before a command so that each of ours shows the user's beneath it; empty if none can."""
    mounts = Path(mkdtemp(prefix="overlays-", dir=scratch))
    for number, (ours, theirs) in enumerate(folders.items()):
        (mounts / f"{number}/work").mkdir(parents=True)
        (mounts / f"{number}/lower").symlink_to(theirs)
        (mounts / f"{number}/upper").symlink_to(ours)
    script = ["sh", "-c", _MOUNT, "sh", str(mounts)]
    as_user = ["unshare", "--mount", "--map-current-user", "--keep-caps", *script, ",userxattr"]
    as_user += ["setpriv", "--ambient-caps", "-all", "--inh-caps", "-all"]
    prefix = as_user if os.getuid() else ["unshare", "--mount", *script, ""]
    with suppress(OSError):
        if not subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
            return prefix
    return []


def shares_blocks(file: Path, folder: Path) -> bool:
    """Whether a copy of the file in this folder would take no room."""
    with suppress(OSError), file.open("rb") as source, TemporaryFile(dir=folder) as target:
        fcntl.ioctl(target, _FICLONE, source.fileno())
        return True
    return False

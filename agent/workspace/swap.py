"""Moves staged files into place. Runs as a script in a session of its own, to outlive its parent.

Arguments come in threes: the staged file ('' to delete), its place, and a backup ('' for a new file).
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


def swap(moves: list[tuple[str, str, str]]) -> None:
    """Make every move or, if one fails, take back those made and raise its OSError."""
    folders: list[Path] = []
    made: list[tuple[str, str]] = []
    try:
        for _, place, _ in moves:
            for folder in (parent for parent in reversed(Path(place).parents) if not parent.exists()):
                folder.mkdir()
                folders.append(folder)
        for staged, place, backup in moves:
            Path(staged).replace(place) if staged else Path(place).unlink()
            made.append((place, backup))
    except OSError:
        for place, backup in made:
            if backup:
                Path(backup).replace(place)
            else:
                Path(place).unlink()
        for folder in reversed(folders):
            with suppress(OSError):
                folder.rmdir()
        raise


if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGINT, signal.SIGTERM})
    try:
        swap(list(zip(sys.argv[1::3], sys.argv[2::3], sys.argv[3::3], strict=True)))
    except OSError as error:
        sys.exit(f"{os.path.relpath(error.filename2 or error.filename)}: {error.strerror}")

"""A random key that only this user has, kept outside every project."""

import os
import secrets
from contextlib import suppress
from tempfile import NamedTemporaryFile

from platformdirs import user_state_path


def user_key() -> bytes:
    """Made on first use. OSError if there is no place to keep it."""
    file = user_state_path("debugloop") / "session.key"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        # A link gives the name to one whole key, however many runs start at once.
        with NamedTemporaryFile(dir=file.parent, buffering=0) as new, suppress(FileExistsError):
            new.write(secrets.token_bytes(32))
            os.link(new.name, file)
    return file.read_bytes()

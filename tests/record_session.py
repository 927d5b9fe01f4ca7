"""Record the session that stands for the present format version: `python tests/record_session.py`.

It comes from a real run of the loop against scripted replies. Never record a released version again.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from projects import Project
from sample_sessions import FIXTURES, LOGIN, TWO_STEP_FIX
from scripted import ScriptedServer

from debugloop.agent.files import write_atomically
from debugloop.agent.session.schema import FORMAT_VERSION
from debugloop.agent.settings import Settings
from debugloop.graphs import api


def record(destination):
    with tempfile.TemporaryDirectory() as temporary, ScriptedServer() as server:
        repo = Project.create(Path(temporary).resolve() / "shop", LOGIN).path
        server.script(*TWO_STEP_FIX)
        os.environ["OPENAI_API_KEY"] = "not-needed"
        settings = Settings(base_url=server.url, model="scripted", input_price=2, output_price=10)
        result = api.fix(repo, settings=settings, session_id="finished", ticket="SHOP-412")
        assert result.outcome == "resolved", result.reason

        neutral = {str(repo): "/shop", sys.prefix: "/shop/.venv", sys.base_prefix: "/usr"}
        folder = result.session_file.parent
        shutil.rmtree(destination, ignore_errors=True)
        for file in folder.rglob("*"):
            if file.suffix in (".json", ".jsonl", ".patch"):
                text = file.read_text()
                for here, there in neutral.items():
                    text = text.replace(here, there)
                assert tempfile.gettempdir() not in text, f"{file.name} holds a path of this machine"
                write_atomically(destination / file.relative_to(folder), text.encode())


if __name__ == "__main__":
    record(FIXTURES / str(FORMAT_VERSION))

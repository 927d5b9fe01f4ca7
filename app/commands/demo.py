"""`debugloop demo`."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import typer

from .. import options
from ..terminal import err, plain
from .fix import finish


def register(app: typer.Typer) -> None:
    app.command()(demo)


@options.setting_flags("Model", without=("consult_model",))
def demo(
    overrides: options.Overrides,
    as_json: options.Json = False,
) -> None:
    """Run the real loop on a copy of a small example project that has a bug."""
    from ...agent.host.files import shipped
    from ...graphs import api
    from ..fix_view import LiveRun

    project = Path(tempfile.mkdtemp(prefix="debugloop-demo-")).resolve() / "reviews"
    source = shipped("examples") / "reviews"
    shutil.copytree(source, project, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    # The example runs on our own interpreter, whose pytest plugins would only slow it down.
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest"
    settings = api.load_settings(project, test_cmd=command, test_timeout=30, **overrides)
    err.print(plain(f"The example project is in {project}"))
    with LiveRun() as view:
        result = api.fix(project, settings=settings, on_progress=view)
    finish(result, as_json)

"""The `debugloop` command."""

import gc
import io
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from ..agent.errors import EXIT_STATUS, DebugloopError
from .commands import doctor, evaluate, fix, locate, report, servers, session, triage
from .help import with_our_help
from .terminal import err, labelled

COMMANDS = (
    fix.fix,
    fix.reproduce,
    fix.resume,
    fix.apply,
    locate.locate,
    triage.triage,
    evaluate.eval_,
    evaluate.improve,
    evaluate.cases,
    servers.dashboard,
    report.report,
    servers.mcp,
    fix.demo,
    doctor.doctor,
)
"""Each imports what it needs when it is called, so that `--help` is quick."""
SESSION_COMMANDS = (
    session.list_,
    session.create,
    session.show,
    session.update,
    session.prune,
    session.schema,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"debugloop {version('debugloop')}")
        raise typer.Exit


def build() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )

    @app.callback()
    def debugloop(
        _: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
        ] = False,
    ) -> None:
        """Turn failing tests into a small patch that makes them pass."""

    sessions = typer.Typer(no_args_is_help=True, help="Create, list, read, update and prune sessions.")
    for group, commands in ((app, COMMANDS), (sessions, SESSION_COMMANDS)):
        for command in commands:
            group.command(command.__name__.removesuffix("_"))(command)
    app.add_typer(sessions, name="session")
    return with_our_help(app)


def main() -> None:
    # Importing the libraries makes many long-lived objects, which the collector would scan again and again.
    gc.set_threshold(500_000)
    # The tests are driven from a thread while those imports run; it should not wait 5 ms at every turn.
    sys.setswitchinterval(0.0005)
    # A cancelled CI job or a closed terminal stops a run as Ctrl-C does: saved, with no process left.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is not signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()()
    except (DebugloopError, OSError) as error:
        err.print(labelled("error", str(error), "bold red"))
        sys.exit(error.exit_status if isinstance(error, DebugloopError) else 1)
    except MemoryError:
        err.print(labelled("error", "out of memory: allow more, or give a smaller input", "bold red"))
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(EXIT_STATUS["interrupted"])
    finally:
        gc.freeze()  # Spares the collection of all those objects at exit.
